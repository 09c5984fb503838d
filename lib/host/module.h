/* The kernel's RPC-over-RDMA module. */
#pragma once

#include "base/ctx.h"
#include "base/error.h"

/* Changes nothing. Fails if rpcrdma is missing, blacklisted or a vendor's dummy. */
int pnr_module_check(const struct pnr_ctx *ctx, struct pnr_error *err);
/* For a module that passed that and is not loaded: fails if it is known not to load. */
int pnr_module_check_loadable(const struct pnr_ctx *ctx, struct pnr_error *err);
/*
 * Checks it, and loads it if need be. A blacklist is reported, never overridden; but a working
 * module that is loaded already is enough, whatever would happen at the next boot.
 */
int pnr_module_load(const struct pnr_ctx *ctx, struct pnr_error *err);

/* Whether any module, by its @name with underscores, is loaded or shows itself as built in. */
bool pnr_module_is_loaded(const struct pnr_ctx *ctx, const char *name);
/* Whether modprobe.d or the kernel's command line keeps the module @name from loading. */
bool pnr_module_is_blacklisted(const struct pnr_ctx *ctx, const char *name);

/* The kernel's release, as under /lib/modules, until the end of the enclosing block. */
#define PNR_KERNEL_RELEASE(ctx) pnr_kernel_release(ctx, (char[65]){ 0 })
const char *pnr_kernel_release(const struct pnr_ctx *ctx, char buffer[65]);
