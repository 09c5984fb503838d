/* Bounds a shutdown that a silent server would hold up. */
#pragma once

#include "base/ctx.h"

/*
 * Returns once the share of @id is gone, or no longer needs the network. If its server stays
 * silent, it fails all that waits for it first. Unless the node shuts down, it does nothing.
 */
void pnr_shutdown_watch(const struct pnr_ctx *ctx, const char *id);
