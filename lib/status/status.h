/* The wanted, written and live state of this node's storages. */
#pragma once

#include "base/json.h"
#include "host/mounts.h"

/*
 * Reports on the storages @ids, or on all if @count is 0, within one deadline however many of them
 * hang. pve-nfs-rdma-formats(5) has the result.
 */
int pnr_status_report(const struct pnr_ctx *ctx, const char *const ids[], size_t count,
		      json_object **ret, struct pnr_error *err);

/* Start from { ctx, ids, count }. With a @count of 0, every storage is watched. */
struct pnr_watch {
	const struct pnr_ctx *ctx;
	const char *const *ids;
	size_t count;
	struct pnr_mounts mounts; /* at the last sample */
	pnr_deadline sampled;
};

/* Gives the averages since the last call. After the first call they are null. */
int pnr_watch_sample(struct pnr_watch *watch, json_object **ret, struct pnr_error *err);

static inline void pnr_drop_watch(struct pnr_watch *watch)
{
	pnr_drop_mounts(&watch->mounts);
}
