/*
 * Comparing and combining the settings of mounts. The cluster's files hold them as an object with
 * "source" and a member for each mount flag, whose values are what one would type.
 */
#pragma once

#include "base/json.h"
#include "fstab-gen/settings.h"

/* A set of settings. It has a bit for the source, and one for each row of settings.def. */
typedef unsigned pnr_settings;

#define PNR_SETTING_SOURCE 1U
#define PNR_SETTING_AT(row) (2U << (row))
#define PNR_SETTING(constant) PNR_SETTING_AT(PNR_SET_##constant)
#define PNR_ALL_SETTINGS (PNR_SETTING_AT(PNR_SET_COUNT) - 1)
/* Those that release 0.2.0 does not know. It refuses a file that has one. */
#define PNR_LATER_SETTINGS (PNR_ALL_SETTINGS & ~(PNR_SETTING_AT(PNR_SET_STANDBY + 1) - 1))

/* The name of the first of them. */
const char *pnr_settings_name(pnr_settings settings);
/* 0 if there is none of that @name. */
pnr_settings pnr_settings_named(const char *name);

pnr_settings pnr_storage_diff(const struct pnr_storage *a, const struct pnr_storage *b);
/* The same, without what @want leaves to each node. */
pnr_settings pnr_storage_departures(const struct pnr_storage *have, const struct pnr_storage *want);
/* The departures as text, or NULL: "nconnect is 2, not 4; options is noatime, not empty". */
json_object *pnr_storage_describe(const struct pnr_storage *have, const struct pnr_storage *want);
/* Gives @storage those settings of @other. Both have a source. */
void pnr_storage_take(struct pnr_storage *storage, const struct pnr_storage *other,
		      pnr_settings settings);

/* All of them, less the later ones that have their default. */
pnr_settings pnr_settings_needed(const struct pnr_storage *storage);
/* For PNR_ALL_SETTINGS it gives those that are needed. */
json_object *pnr_settings_json(const struct pnr_storage *storage, pnr_settings settings);
/* Checks them as it would typed input. */
int pnr_settings_read(json_object *json, const char *id, struct pnr_storage *ret,
		      struct pnr_error *err);

/*
 * A stanza of our own type repeats the definition's settings, so that Proxmox VE can show and edit
 * them. An entry is such a stanza as an object: see pnr_entry_of(). No node follows the mirror.
 */
struct pnr_mirrored {
	const char *key;   /* in the stanza */
	const char *flag;  /* of add */
	const char *usual; /* the flag's value for which the key is left out */
};

/* NULL unless @key stands for a flag. The server and the export do not. */
const struct pnr_mirrored *pnr_mirrored_find(const char *key);
/*
 * The keys that @entry needs to show @mount, with "" for those to delete. NULL if it shows that, or
 * if @mount is empty.
 */
json_object *pnr_mirror_changes(json_object *entry, const struct pnr_storage *mount);
/* Those among them that stand for a flag, and that @entry lacks. */
json_object *pnr_mirror_missing(json_object *entry, const struct pnr_storage *mount);
/* What @entry shows, checked like typed input. False if of another type, or unusable. */
bool pnr_mirror_read(json_object *entry, const char *id, struct pnr_storage *ret);
