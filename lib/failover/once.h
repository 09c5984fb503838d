/* A proof or a move that add makes itself, while the address in use answers. */
#pragma once

#include "base/ctx.h"
#include "base/storage.h"

/*
 * Proves every address of @storage against the mount on its path. @warning gets a code if they
 * pass, but something on this node stands in the way of a move for now.
 */
int pnr_standbys_prove(const struct pnr_ctx *ctx, const struct pnr_storage *storage,
		       struct pnr_error *warning, struct pnr_error *err);
/* Fails unless it is safe to move the mount of @storage to the address of its server. */
int pnr_move_prove(const struct pnr_ctx *ctx, const struct pnr_storage *storage,
		   struct pnr_error *err);
/* Proves that, and makes the move. */
int pnr_move_live(const struct pnr_ctx *ctx, const struct pnr_storage *storage,
		  struct pnr_error *err);
