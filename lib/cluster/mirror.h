/*
 * A stanza of our own type repeats the definition's settings, so that Proxmox VE can show and edit
 * them. An entry is such a stanza as an object: see pnr_entry_of(). No node follows the mirror.
 */
#pragma once

#include "base/json.h"

struct pnr_mirrored {
	const char *key;   /* in the stanza */
	const char *flag;  /* of add */
	const char *usual; /* the flag's value for which the key is left out */
};

/* NULL unless @key stands for a flag. The server and the export do not. */
const struct pnr_mirrored *pnr_mirrored_find(const char *key);
/* The keys that @entry needs to show @settings, with "" for those to delete. NULL if it shows them.
 */
json_object *pnr_mirror_changes(json_object *entry, json_object *settings);
/* Those among them that stand for a flag, and that @entry lacks. */
json_object *pnr_mirror_missing(json_object *entry, json_object *settings);
/* What @entry shows, checked like typed input. NULL if it is of another type, or cannot be used. */
json_object *pnr_mirror_settings(json_object *entry, const char *id);
