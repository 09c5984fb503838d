/* The two ways in which an administrator ends a hold. Each acts on all storages that share it. */
#pragma once

#include "base/ctx.h"
#include "base/json.h"

/*
 * Stops this node's guests on the connections of @id, discards their queue, and unmounts. The
 * keepers mount again once the kernel has let go. Fails unless the path is dead or writes are held
 * back. @ret is also set if it fails after it has begun; running it again then finishes the job.
 */
int pnr_abandon(const struct pnr_ctx *ctx, const char *id, bool dry_run, json_object **ret,
		struct pnr_error *err);
/* Has the writes sent that are held back, as nobody has used those disks. */
int pnr_release(const struct pnr_ctx *ctx, const char *id, json_object **ret,
		struct pnr_error *err);
