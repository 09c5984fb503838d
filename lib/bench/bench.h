/* Measures a share with fio, and judges the figures. pve-nfs-rdma-formats(5) has the result. */
#pragma once

#include "base/ctx.h"
#include "base/json.h"
#include "bench/request.h"

/* Needs root. The calling process is in a mount namespace of its own until this returns. */
int pnr_bench_report(const struct pnr_ctx *ctx, const struct pnr_bench_request *request,
		     json_object **ret, struct pnr_error *err);
