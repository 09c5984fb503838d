/* Keeps storage.cfg and the definitions in step. docs/plugin.md says why our own type needs that.
 */
#pragma once

#include "sync/standing.h"

/*
 * Puts back each erased stanza of our own type, and has the others show their definition's
 * settings. Returns whether it has changed anything; @err may be set either way.
 */
bool pnr_entries_mend(const struct pnr_sync_view *view, struct pnr_error *err);
/* Copies each stanza that has changed into its definition. */
void pnr_entries_keep(const struct pnr_sync_view *view);
