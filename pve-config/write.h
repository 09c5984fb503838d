/* Changing a file in /etc/pve as Proxmox VE does: under a lock for the cluster, and in one step. */
#pragma once

#include <signal.h>

#include "base/ctx.h"
#include "base/error.h"

/* There is one writer at a time, so one name does, and the next writer clears a dead one's. */
#define PNR_TEMP_SUFFIX ".tmp.pve-nfs-rdma"

/* Start from { ctx, name, file }. */
struct pnr_cluster_lock {
	const struct pnr_ctx *ctx;
	const char *name;
	const char *file; /* that it protects */
	bool is_held;
	pnr_deadline taken;
	sigset_t signals; /* the mask to restore */
};

/* Signals stay blocked until it is dropped, so that none leaves the lock behind. */
int pnr_cluster_lock(struct pnr_cluster_lock *lock, struct pnr_error *err);
void pnr_drop_cluster_lock(struct pnr_cluster_lock *lock);
/* Waits until nobody holds it in an image, without taking it. */
int pnr_cluster_lock_await(const struct pnr_cluster_lock *lock, struct pnr_error *err);
/* pnr_pmxcfs_write() on the lock's file, unless the lock may have been lost. */
int pnr_cluster_write(const struct pnr_cluster_lock *lock, const struct pnr_text *text,
		      struct pnr_error *err);

/* Replaces a file that nobody else is writing, or deletes it if @text is NULL. */
int pnr_pmxcfs_write(const struct pnr_ctx *ctx, const char *file, const struct pnr_text *text,
		     struct pnr_error *err);
