/* The mounts that share one set of connections. A move takes all of them along. */
#pragma once

#include "node/node.h"

#define PNR_GROUP_MAX 64

/* Start from { 0 }, and do not move it. */
struct pnr_group {
	struct pnr_node node; /* with fstab and the mounts */
	const struct pnr_mount *mount;
	const struct pnr_storage *storage;

	/* The kernel accepts the server's callbacks only from the address that it mounted. */
	char mounted_address[INET6_ADDRSTRLEN];
	char name[80]; /* the same for each of the mounts, and fit for a file name */

	struct pnr_group_mount {
		const struct pnr_mount *mount;
		const struct pnr_storage *storage; /* NULL for a child file system */
		char export[PNR_EXPORT_MAX + 1];
	} * items;
	size_t count;

	/* Each has a code if it forbids every move. */
	struct pnr_error unfit;	   /* the mount is not of a kind that can move */
	struct pnr_error stranger; /* a mount that is no storage shares the connections */
};

/* The group of the mount on @path. A @storage that is not NULL counts in place of its fstab line.
 */
int pnr_group_read(const struct pnr_ctx *ctx, const char *path, const struct pnr_storage *storage,
		   struct pnr_group *ret, struct pnr_error *err);
void pnr_drop_group(struct pnr_group *group);

/* Fails with the code "cannot-move" unless each of the mounts may use @address. */
int pnr_group_allows(const struct pnr_group *group, const char *address, struct pnr_error *err);
/* Changes when a mount joins or leaves, or gets other addresses. */
uint64_t pnr_group_signature(const struct pnr_group *group);

/* Whether one of its storages asks for that. */
bool pnr_group_spreads(const struct pnr_group *group);

/* Takes the lock of whoever looks after the group of that name. A descriptor, or a negative errno.
 */
int pnr_group_lead(const char *group, bool waits);
