/* Puts a stanza into storage.cfg, rewrites lines of one, or takes one out. */
#pragma once

#include "pve-config/changes.h"

/*
 * Appends the whole file after @edit. The file goes on ending as it did, with an empty line, a
 * line feed or neither, so that removing a stanza undoes adding it.
 */
void pnr_splice(const struct pnr_config *config, const struct pnr_edit *edit,
		const struct pnr_changes *changes, struct pnr_text *out);
