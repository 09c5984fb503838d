/* The wanted, written and live state of this node's storages. */
#pragma once

#include "base/ctx.h"
#include "base/json.h"

/*
 * Reports on the storages @ids, or on all if @count is 0, within one deadline however many of them
 * hang. pve-nfs-rdma-formats(5) has the result.
 */
int pnr_status_report(const struct pnr_ctx *ctx, const char *const ids[], size_t count,
		      json_object **ret, struct pnr_error *err);
