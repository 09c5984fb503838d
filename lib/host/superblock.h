/* The kernel's side of an NFS mount: its queue of requests, and discarding that. Nothing waits. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/ctx.h"

/* It outlives its mounts for as long as a request of it is unfinished. */
struct pnr_superblock {
	dev_t device;
	uint64_t instance; /* tells it from a later one with that device number */
};

struct pnr_superblock pnr_superblock_of(const struct pnr_ctx *ctx, dev_t device);
bool pnr_superblock_exists(const struct pnr_ctx *ctx, const struct pnr_superblock *superblock);

/* A set of requests, by the kernel's 16-bit numbers for them. Start from { 0 }. */
struct pnr_requests {
	uint64_t bits[(UINT16_MAX + 1) / 64];
};

/* Whether it may still change a file on the server. True also where the kernel does not say. */
bool pnr_superblock_may_write(const struct pnr_ctx *ctx, const struct pnr_superblock *superblock);
/* Adds its unfinished requests that change a file to @set. */
void pnr_superblock_list_writes(const struct pnr_ctx *ctx, const struct pnr_superblock *superblock,
				struct pnr_requests *set);
/* Takes from @set what is not in @other. Returns whether any is left. */
bool pnr_requests_intersect(struct pnr_requests *set, const struct pnr_requests *other);

/* Linux can from 6.5 on. */
bool pnr_superblock_can_shut_down(const struct pnr_ctx *ctx, dev_t device);
/* Fails every request that it has or will have, for good. Returns 0 or a negative errno. */
int pnr_superblock_shut_down(const struct pnr_ctx *ctx, const struct pnr_superblock *superblock);
