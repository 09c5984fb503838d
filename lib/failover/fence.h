/*
 * The fence: routing rules that make new RDMA connections to one address fail at once. Without it,
 * the kernel spends over a minute on each attempt to reconnect, and holds the lock that a move
 * needs. Connections that exist, TCP, UDP, ICMP and forwarded packets are not affected.
 */
#pragma once

#include "base/error.h"

/*
 * Returns a descriptor, or a negative errno. The fence is wanted for as long as any process holds
 * such a descriptor, so a crash cannot leave one that counts as wanted.
 */
int pnr_fence_raise(const char *address, struct pnr_error *err);
/* Removes every fence that is no longer wanted. */
int pnr_fences_sweep(struct pnr_error *err);
/* Corrects the @err of a probe that found no route to @address only because of a fence. */
void pnr_fence_explain(const char *address, struct pnr_error *err);
