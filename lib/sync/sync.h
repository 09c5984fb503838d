/* The work of pve-nfs-rdma-sync: follow the cluster's definitions, and report on this node. */
#pragma once

#include "base/ctx.h"
#include "base/error.h"

#define PNR_SYNC_UNIT "pve-nfs-rdma-sync.service"

/* Start from { ctx }. */
struct pnr_sync {
	const struct pnr_ctx *ctx;
	bool holds_boot;	    /* no guest starts before we let go */
	pnr_deadline boot_deadline; /* when we do so at the latest */
	pnr_deadline report_debt;   /* when the reports so far will have been paid for */
	uint64_t members;	    /* a hash of the names, when their reports were last pruned */
	uint64_t config; /* a hash of storage.cfg, when the keepers were last told of it */
	struct pnr_plugin_check {
		bool loads;	  /* Proxmox VE on this node loads our plugin */
		int64_t stamp;	  /* of the files that decide it */
		pnr_deadline due; /* when a refusal is checked again */
	} plugin;
};

/*
 * One round. Returns 1 if the node has done what it can, and 0 if it waits for a keeper's first
 * verdict. Fails if /etc/pve cannot be used: -EROFS without quorum, and -ENOENT if there is none.
 */
int pnr_sync_round(struct pnr_sync *sync, struct pnr_error *err);
/* Tells the cluster that this node's report is no longer kept up to date. */
int pnr_sync_stopped(const struct pnr_ctx *ctx, struct pnr_error *err);
