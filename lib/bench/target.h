/* Finds the share that a storage's ID, a path or SERVER:/EXPORT stands for. */
#pragma once

#include "base/standby.h"
#include "node/node.h"

struct pnr_target {
	char path[PATH_MAX]; /* resolved; "" for SERVER:/EXPORT */
	/* The server, and the folder on it. For a path, also how that is mounted now. */
	struct pnr_storage share;
	char address[INET6_ADDRSTRLEN]; /* for SERVER:/EXPORT, "" until it has been probed */
	struct pnr_address_list
		proven; /* for a storage: the other addresses that its keeper has proven */
};

/* Refuses a path that is not on NFS, and names the disk that it is on. */
int pnr_target_find(const struct pnr_node *node, const char *name, struct pnr_target *ret,
		    struct pnr_error *err);
/* The storage @id as `add` wrote it on this node, or -ENOENT. */
int pnr_target_managed(const struct pnr_ctx *ctx, const char *id, struct pnr_storage *ret,
		       struct pnr_error *err);

/* The mount point that keeps a temporary mount of @target from using @version, or NULL. */
const char *pnr_target_version_user(const struct pnr_node *node, const struct pnr_target *target,
				    enum pnr_nfs_version version);
