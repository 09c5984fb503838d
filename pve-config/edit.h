/* Changes to storage.cfg: text in and text out, with every other byte kept. */
#pragma once

#include "pve-config/config.h"

struct pnr_setting {
	const char *key;
	const char *value; /* as typed on a command line; NULL or "" deletes the key */
};

/* What one stanza shall become. Keys that are not named stay as they are. */
struct pnr_edit {
	const char *id;
	/*
	 * "dir", "nfs" or ours; NULL removes the stanza. A new type converts it: the keys which
	 * that type lacks are dropped, and the path, content and sharing that the old one implied
	 * are kept.
	 */
	const char *type;
	const struct pnr_setting *settings;
	size_t count;
};

/* Checks a value as PVE would. Fails with PNR_E_USAGE, or "pve-too-old" for a key newer than it. */
int pnr_setting_check(const char *type, const struct pnr_setting *setting, pnr_pve_version version,
		      struct pnr_error *err);
/* The same, and gives it as pnr_stanza_get() would: empty for a key that is to be deleted. */
int pnr_setting_read(const char *type, const struct pnr_setting *setting, pnr_pve_version version,
		     struct pnr_text *ret, struct pnr_error *err);

/*
 * Gives the whole file after @edit, checked by parsing it again. A value that already means the
 * same is not rewritten, so the result equals the input when nothing changes.
 */
int pnr_config_edit(const struct pnr_config *config, const struct pnr_edit *edit,
		    struct pnr_text *ret, struct pnr_error *err);

/*
 * Fails with "fixed-key" if @edit changes what 'pvesm set' would not, such as the path or
 * snapshot-as-volume-chain. pnr_config_edit() itself allows that.
 */
int pnr_edit_check_fixed(const struct pnr_config *config, const struct pnr_edit *edit,
			 struct pnr_error *err);

/* Appends the stanza as it stands in the file, or nothing if it is not there. */
void pnr_config_stanza_text(const struct pnr_config *config, const char *id, struct pnr_text *text);
