/*
 * The fence: routing rules that make new RDMA connections to one address fail at once. That keeps
 * the kernel's queue of writes on this node. It also spares a move the wait for an attempt to
 * reconnect, which lasts over a minute. Connections that exist, those that bind a source address,
 * TCP, UDP, ICMP, forwarded packets and a bond's monitor are not affected.
 */
#pragma once

#include "base/ctx.h"
#include "base/error.h"

/*
 * Returns a descriptor, or a negative errno. The fence is wanted for as long as any process holds
 * such a descriptor, or a hold names the address.
 */
int pnr_fence_raise(const struct pnr_ctx *ctx, const char *address, struct pnr_error *err);
/* Removes every fence that is no longer wanted. */
int pnr_fences_sweep(struct pnr_error *err);
