/*
 * When a server has dropped this node's locks, the programs that held them get EIO on those files
 * until they open them again. The kernel says so only in its log, and does not say to whom.
 */
#pragma once

#include "node/health.h"

/* Start from { 0 }. */
struct pnr_lock_watch {
	bool is_open;
	int log;
};

/* Whether the kernel has logged such a loss for @mount since the last call. It never waits. */
bool pnr_locks_were_lost(struct pnr_lock_watch *watch, const struct pnr_ctx *ctx,
			 const struct pnr_mounts *mounts, const struct pnr_mount *mount);
/* Notes who holds a lock on @share now. It reads all of /proc, so it is for use in a child. */
void pnr_lost_locks_note(const struct pnr_ctx *ctx, const struct pnr_mounts *mounts,
			 const struct pnr_share *share);
/* PNR_FAULT_NONE once none of those has its file locked any more. */
struct pnr_health pnr_lost_locks_health(const struct pnr_ctx *ctx, const struct pnr_share *share);
