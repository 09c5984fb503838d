/* The cluster's storages on all nodes, from /etc/pve. pve-nfs-rdma-formats(5) has the results. */
#pragma once

#include "base/ctx.h"
#include "base/json.h"
#include "change/request.h"

/* For the storages @ids, or for all if @count is 0. */
int pnr_list_report(const struct pnr_ctx *ctx, const char *const ids[], size_t count,
		    json_object **ret, struct pnr_error *err);

#define PNR_SET_WAIT_SECONDS 60

/* Publishes a change, and waits up to @seconds for the nodes to say what they have made of it. */
int pnr_set_report(const struct pnr_ctx *ctx, const struct pnr_request *request, unsigned seconds,
		   json_object **ret, struct pnr_error *err);
