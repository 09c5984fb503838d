/*
 * The one place where a benchmark sees the share: a mount in a private namespace. No other process
 * sees it, and it cannot outlive ours. It follows no symbolic link and opens no device, so a server
 * cannot steer fio's writes onto this node.
 */
#pragma once

#include "bench/setup.h"

#define PNR_PRIVATE_MOUNT "/run/pve-nfs-rdma-bench"

/* Start from { 0 }. */
struct pnr_private_mount {
	const struct pnr_ctx *ctx;
	int lock, home_namespace, home_folder;
	const struct pnr_setup *mounted;
	unsigned other_clients; /* of the server, before our mount */
};

/* One benchmark at a time can hold the private mount. */
int pnr_private_mount_enter(const struct pnr_ctx *ctx, struct pnr_private_mount *private_mount,
			    struct pnr_error *err);
/* Replaces the current mount, and records in @setup what the kernel made of it. */
int pnr_private_mount_replace(struct pnr_private_mount *private_mount, struct pnr_setup *setup,
			      struct pnr_error *err);
int pnr_private_mount_counters(const struct pnr_private_mount *private_mount,
			       struct pnr_mount_counters *ret, struct pnr_error *err);
/* Unmounts, and returns to the caller's namespace. */
void pnr_drop_private_mount(struct pnr_private_mount *private_mount);
