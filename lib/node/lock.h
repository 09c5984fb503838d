/* One add or remove at a time on a node. */
#pragma once

#include "base/ctx.h"
#include "base/error.h"

/* Waits until no other add or remove runs on this node. Returns a descriptor to close when done. */
int pnr_node_lock(const struct pnr_ctx *ctx, const char *id, struct pnr_error *err);
/* Whether an add or remove holds that lock for the storage @id. */
bool pnr_node_is_changing(const char *id);
