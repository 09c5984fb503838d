/* One add or remove at a time on a node. */
#pragma once

#include "base/ctx.h"
#include "base/error.h"

/* Waits until no other add or remove runs on this node. Returns a descriptor to close when done. */
int pnr_node_lock(const struct pnr_ctx *ctx, const char *id, struct pnr_error *err);
/* Whether an add or remove holds that lock for the storage @id. */
bool pnr_node_is_changing(const char *id);

/* The same lock, which also keeps the keepers of the comma-separated @ids from mounting. */
int pnr_node_lock_for_remount(const struct pnr_ctx *ctx, const char *ids, struct pnr_error *err);
bool pnr_node_is_remounting(const char *id);
