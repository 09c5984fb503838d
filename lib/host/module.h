/* The kernel's RPC-over-RDMA module. */
#pragma once

#include "base/ctx.h"
#include "base/error.h"

/* Changes nothing. Fails if rpcrdma is missing, blacklisted or a vendor's dummy. */
int pnr_module_check(const struct pnr_ctx *ctx, struct pnr_error *err);
/* Checks it, and loads it if need be. A blacklist is reported, never overridden. */
int pnr_module_load(const struct pnr_ctx *ctx, struct pnr_error *err);
