/* A storage's live mount: making it, and comparing it with what is wanted. */
#pragma once

#include "base/json.h"
#include "host/mount.h"
#include "host/mounts.h"

#define PNR_MOUNT_MS 30000
#define PNR_UNMOUNT_MS 30000

/* The first address of the server, for when no probe has found one that answers. */
int pnr_live_address(const struct pnr_ctx *ctx, const struct pnr_storage *storage,
		     char ret[INET6_ADDRSTRLEN], struct pnr_error *err);
/*
 * Mounts @storage, whose server answered at @address, and reads the transport back from the kernel.
 * A mount on the wrong one is undone, and fails with the code "captured". With @plain, the mount
 * is made as Proxmox VE would make it, under the host's own name.
 */
int pnr_live_mount(const struct pnr_ctx *ctx, const struct pnr_storage *storage,
		   const char *address, bool plain, struct pnr_error *err);

/* Unmounts the share on @path, if one is there now. It waits a little for one that is busy. */
int pnr_live_unmount(const struct pnr_ctx *ctx, const char *path, struct pnr_error *err);
/* Whether @other, which may be NULL, uses the same connections as @mount. */
bool pnr_mounts_share_client(const struct pnr_mount *mount, const struct pnr_mount *other);

/* Joins into @ret, by "; ", each way in which @mount is not what @storage asks for. */
void pnr_live_differences(const struct pnr_ctx *ctx, const struct pnr_storage *storage,
			  const struct pnr_mount *mount, struct pnr_text *ret);
/* The same, but the number of connections counts only if a new mount would change that. */
void pnr_live_remount_reasons(const struct pnr_ctx *ctx, const struct pnr_mounts *mounts,
			      const struct pnr_storage *storage, const struct pnr_mount *mount,
			      struct pnr_text *ret);
/*
 * Whether @mount is as we made it, and a change of @storage only waits for the next mount. That is
 * not so once the change has failed, nor for TCP where RDMA is wanted.
 */
bool pnr_live_change_is_pending(const struct pnr_ctx *ctx, const struct pnr_storage *storage,
				const struct pnr_mount *mount);
/* The export that was asked for. Two mounts of one directory both show the first one's source. */
void pnr_live_export(const struct pnr_ctx *ctx, const char *id, const struct pnr_mount *mount,
		     char ret[PNR_EXPORT_MAX + 1]);
bool pnr_live_has_export(const struct pnr_storage *storage, const struct pnr_mount *mount);
/* Whether @mount was made from the server and the export that @storage names. */
bool pnr_live_has_source(const struct pnr_ctx *ctx, const struct pnr_storage *storage,
			 const struct pnr_mount *mount);
/* The client identity of a mount that we made, else "". */
void pnr_live_identity(const struct pnr_ctx *ctx, const char *id, const struct pnr_mount *mount,
		       char ret[PNR_IDENTITY_SIZE]);
/* Why the kernel gave @mount fewer connections than were asked for. */
enum pnr_connection_limit {
	PNR_NO_LIMIT,		/* mounting it again would help */
	PNR_LIMIT_OF_KERNEL,	/* it ignores nconnect for NFSv4 over RDMA */
	PNR_LIMIT_OF_NEIGHBOUR, /* an earlier mount of the server has set the number */
};
#define PNR_FIRST_KERNEL_WITH_NCONNECT "6.9"
enum pnr_connection_limit pnr_live_connection_limit(const struct pnr_ctx *ctx,
						    const struct pnr_mounts *mounts,
						    const struct pnr_mount *mount);

/* What would make @mount again. */
int pnr_live_read(const struct pnr_ctx *ctx, const char *id, const struct pnr_mount *mount,
		  struct pnr_storage *ret, struct pnr_error *err);
