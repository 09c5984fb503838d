/* The scan: what servers export, and how this node can reach it. */
#pragma once

#include "base/ctx.h"
#include "base/json.h"

#define PNR_SCAN_MAX_SERVERS 64

struct pnr_scan_options {
	bool only_rdma;		      /* list only what works over RDMA */
	bool names_only;	      /* be content with MOUNT's list, where there is one */
	unsigned rdma_port, tcp_port; /* 0: the usual one */
};

/*
 * Scans all @servers at once, under one deadline; pve-nfs-rdma-formats(5) describes the result.
 * @options may be NULL. A server that fails is part of the result, whose "ok" is then false and
 * whose "error" says why. This itself fails only for bad usage, or for lack of memory.
 */
int pnr_scan_report(const struct pnr_ctx *ctx, const char *const servers[], size_t count,
		    const struct pnr_scan_options *options, json_object **ret,
		    struct pnr_error *err);
