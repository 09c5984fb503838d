/* The formats of the values in storage.cfg. */
#pragma once

#include "pve-config/config.h"
#include "pve-config/syntax.h"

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

struct pnr_key;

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
