/* What uses a share for a guest on this node, and whether that still runs. No share is touched. */
#pragma once

#include "host/mounts.h"

struct pnr_disk_user {
	enum pnr_user_kind {
		PNR_USER_PROCESS,   /* a VM's, or any that has a guest's disk open */
		PNR_USER_LOOP,	    /* a loop device over a guest's disk */
		PNR_USER_CONTAINER, /* with such a device, or a bind mount of the share */
	} kind;
	unsigned vmid;
	unsigned number;   /* of the process or the loop device */
	uint64_t instance; /* tells it from a later one with that number */
	dev_t device;	   /* of the share */
	bool writes;
};

/* Start from { 0 }. */
struct pnr_disk_users {
	struct pnr_disk_user *items;
	size_t count;
};

/* Appends those of @mounts, once for each device. It reads all of /proc. 0 or -ENOMEM. */
int pnr_disk_users_find(const struct pnr_ctx *ctx, const struct pnr_mounts *mounts,
			struct pnr_disk_users *ret);
/* Appends every VM and container, whatever it uses, and without a device. That is quick. */
int pnr_guests_find_running(const struct pnr_ctx *ctx, struct pnr_disk_users *ret);
void pnr_drop_disk_users(struct pnr_disk_users *users);

bool pnr_disk_user_equal(const struct pnr_disk_user *a, const struct pnr_disk_user *b);
/* A process that has been killed does not, even while the kernel keeps it for its writes. */
bool pnr_disk_user_runs(const struct pnr_ctx *ctx, const struct pnr_disk_user *user);
/* Neither of these waits for the effect. They return 0 or a negative errno. */
int pnr_disk_user_freeze(const struct pnr_ctx *ctx, const struct pnr_disk_user *user);
int pnr_disk_user_end(const struct pnr_ctx *ctx, const struct pnr_disk_user *user);
