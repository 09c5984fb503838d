/* The storage types, keys and values of Proxmox VE 8 and 9. */
#pragma once

#include "pve-config/config.h"
#include "pve-config/syntax.h"

/* The type that our own plugin brings. */
#define PNR_PLUGIN_TYPE "nfsrdma"

enum pnr_value_format {
	PNR_VALUE_TEXT,
	PNR_VALUE_BOOLEAN,
	PNR_VALUE_CHOICE,
	PNR_VALUE_LIMIT,
	PNR_VALUE_PATH,
	PNR_VALUE_SERVER,
	PNR_VALUE_ADDRESSES, /* any text to Proxmox VE, so blanks may follow its commas */
	PNR_VALUE_OPTIONS,
	PNR_VALUE_CONTENT,
	PNR_VALUE_NODES,
	PNR_VALUE_FOLDERS,
	PNR_VALUE_RETENTION,
	PNR_VALUE_BANDWIDTH,
};

struct pnr_type {
	const char *name;
	const char *required[6]; /* ends with NULL */
	const char *content;	 /* the default */
	bool shared;		 /* without saying so */
	bool mounted;		 /* by PVE, at /mnt/pve/ID unless it has a path */
	bool directory;		 /* Proxmox VE's Directory plugin, or one that is derived from it */
	bool described;		 /* pnr_keys has all of its keys, so that we may write it */
	pnr_pve_version until;	 /* the first version without it, or 0 */
};

struct pnr_key {
	const char *name;
	enum pnr_value_format format;
	const char *types;    /* the described types that have it; NULL for every type */
	const char *expected; /* completes "give it ..." */
	const char *choices;
	bool fixed; /* 'pvesm set' does not change it */
	pnr_pve_version since, until;
};

/* In the order in which PVE writes them. */
#define PNR_KEY_COUNT 26
extern const struct pnr_key pnr_keys[PNR_KEY_COUNT];

/* These two give NULL for a name that they do not know. */
const struct pnr_type *pnr_type_find(const char *name, pnr_pve_version version);
const struct pnr_key *pnr_key_find(struct pnr_span name);

bool pnr_type_is_directory(const char *name);
bool pnr_key_fits(const struct pnr_key *key, const char *type);
bool pnr_key_exists_in(const struct pnr_key *key, pnr_pve_version version);

/* Appends @value as PVE understands it in the file. False if PVE would drop the key. */
bool pnr_value_read(const struct pnr_key *key, const char *value, pnr_pve_version version,
		    struct pnr_text *ret);
/* Appends the file's spelling of what someone typed: "1" for "yes", no blanks after commas. */
void pnr_value_respell(const struct pnr_key *key, const char *typed, struct pnr_text *ret);
/* Whether two results of pnr_value_read(), either of which may be NULL, mean the same. */
bool pnr_value_same(const struct pnr_key *key, const char *a, const char *b);

bool pnr_node_name_is_valid(struct pnr_span name);

/* Whether the list @content has @type, or a part of it, as vm-vol is of images. */
bool pnr_content_allows(const char *content, const char *type);
/* The first content type in @value that @version lacks, and the version that brought it; or NULL.
 */
const char *pnr_content_too_new(const char *value, pnr_pve_version version, pnr_pve_version *since);
