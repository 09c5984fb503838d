/* The keeper's work: getting a share mounted, and watching it. */
#pragma once

#include <sys/stat.h>
#include <time.h>

#include "node/health.h"

#define PNR_KEEPER_PAUSE_MS 2000

/* Start from { 0 }, and do not move it. */
struct pnr_keeper {
	const struct pnr_ctx *ctx;
	struct pnr_storage storage;
	struct stat fstab; /* when the storage was read from it */
	char folders[2048];
	pnr_deadline folders_due;

	struct pnr_health health;
	time_t since, last_success;
	uint64_t checks;

	/* The one check that may be under way. */
	struct pnr_task task;
	struct pnr_share_check check;
	int mount_id;
	pnr_deadline last_reply, last_progress;
	uint64_t replies, operations; /* the counts at those two moments */

	bool is_fresh;		    /* mounted by us, and not yet shown to Proxmox VE */
	pnr_deadline rdma_deadline; /* with prefer-rdma; 0 while RDMA has not failed */
};

/* Fails with the code "no-storage" if fstab has no line for @id. */
int pnr_keeper_open(const struct pnr_ctx *ctx, const char *id, struct pnr_keeper *keeper,
		    struct pnr_error *err);
/*
 * Mounts or checks once, which takes seconds at most unless it mounts. Returns when to call it
 * again.
 */
pnr_deadline pnr_keeper_step(struct pnr_keeper *keeper);
void pnr_drop_keeper(struct pnr_keeper *keeper);

/* Between keep.c, keep-mount.c and keep-watch.c. Each gives the health that it found. */
struct pnr_health pnr_keeper_mount(struct pnr_keeper *keeper);
struct pnr_health pnr_keeper_watch(struct pnr_keeper *keeper, const struct pnr_mount *mount);
/* Unmounts the share if it is idle. */
void pnr_keeper_release(struct pnr_keeper *keeper);
/* One NULL call, on a connection of its own. */
int pnr_keeper_ping(const struct pnr_keeper *keeper, const struct pnr_storage *storage,
		    char address[INET6_ADDRSTRLEN], struct pnr_error *err);
