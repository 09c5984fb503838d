/*
 * The one place where a benchmark sees the share: a mount in a private namespace. No other process
 * sees it, and it cannot outlive ours. It follows no symbolic link and opens no device, so a server
 * cannot steer fio's writes onto this node.
 */
#pragma once

#include "bench/run.h"

/* The folder on the share that holds fio's files, which are named 0, 1, 2 and so on. */
struct pnr_scratch {
	char name[128]; /* the same for each run of this node, so one can clear up after another */
	char path[256];
	uint64_t size;
	bool made; /* or may have been */
};

/* Start from { 0 }. */
struct pnr_private_mount {
	const struct pnr_ctx *ctx;
	int lock, home_namespace, home_folder;
	const struct pnr_setup *mounted;
	unsigned other_clients; /* of the server, before our mount */
	struct pnr_scratch scratch;
	struct pnr_setup *first; /* which has made that */
};

/*
 * Mounts @first, checks that @size bytes fit, and makes the folder with its sparse files. One
 * benchmark at a time can do that.
 */
int pnr_private_mount_enter(const struct pnr_ctx *ctx, struct pnr_setup *first, uint64_t size,
			    struct pnr_private_mount *private_mount, struct pnr_error *err);
/* Replaces the current mount, and records in @setup what the kernel made of it. */
int pnr_private_mount_replace(struct pnr_private_mount *private_mount, struct pnr_setup *setup,
			      struct pnr_error *err);
/* Only the numbers in @ret stay valid. */
int pnr_private_mount_observe(const struct pnr_private_mount *private_mount, struct pnr_mount *ret,
			      struct pnr_error *err);
/* Removes the folder, unmounts, and returns to the caller's namespace. */
void pnr_drop_private_mount(struct pnr_private_mount *private_mount);
