/* A storage's live mount: making it, and comparing it with what is wanted. */
#pragma once

#include "base/json.h"
#include "host/mount.h"
#include "host/mounts.h"

#define PNR_MOUNT_MS 30000
#define PNR_UNMOUNT_MS 30000

/* @storage on @transport. A port that was meant for the other transport is left behind. */
struct pnr_storage pnr_storage_over(const struct pnr_storage *storage,
				    enum pnr_transport transport);
bool pnr_storage_is_read_only(const struct pnr_storage *storage);
/* Whether two hosts are the same name, or the same address however it is spelled. */
bool pnr_same_host(const char *a, const char *b);

/*
 * Mounts @storage, whose server answered at @address, and reads the transport back from the kernel.
 * A mount on the wrong one is undone, and fails with the code "captured". With @plain, the mount
 * is made as Proxmox VE would make it, under the host's own name.
 */
int pnr_live_mount(const struct pnr_ctx *ctx, const struct pnr_storage *storage,
		   const char *address, bool plain, struct pnr_error *err);

/* Joins into @ret, by "; ", each way in which @mount is not what @storage asks for. */
void pnr_live_differences(const struct pnr_ctx *ctx, const struct pnr_storage *storage,
			  const struct pnr_mount *mount, struct pnr_text *ret);
bool pnr_live_has_export(const struct pnr_storage *storage, const struct pnr_mount *mount);
/* The client identity of a mount that we made, else "". */
void pnr_live_identity(const struct pnr_ctx *ctx, const char *id, const struct pnr_mount *mount,
		       char ret[PNR_IDENTITY_SIZE]);
/* What would make @mount again. */
int pnr_live_read(const struct pnr_ctx *ctx, const char *id, const struct pnr_mount *mount,
		  struct pnr_storage *ret, struct pnr_error *err);
