/* The storage types and keys of Proxmox VE 8 and 9. */
#pragma once

#include "pve-config/values.h"

/* The type that our own plugin brings. */
#define PNR_PLUGIN_TYPE "nfsrdma"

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
