/* Names the local disk behind a mount or an fstab line, for messages. */
#pragma once

#include "host/mounts.h"

#define PNR_DISK_NAME_SIZE 256

/*
 * Describes the @source of an fstab line, such as "UUID=...", "LABEL=data" or "/dev/pve/root", as
 * "/dev/sdb1 (ext4, label data)". What cannot be found out is left out, down to @source itself.
 * Only that one device is read: a scan would open guests' volumes, and wait on dead paths.
 * The result is safe to print, and lives until the end of the enclosing block.
 */
#define PNR_DISK_OF_SOURCE(ctx, source)                                                            \
	pnr_disk_of_source(ctx, source, (char[PNR_DISK_NAME_SIZE]){ 0 })
const char *pnr_disk_of_source(const struct pnr_ctx *ctx, const char *source,
			       char buffer[PNR_DISK_NAME_SIZE]);

/* The same for a live mount; pnr_mounts_holding() finds the one behind a path. */
#define PNR_DISK_OF_MOUNT(ctx, mount) pnr_disk_of_mount(ctx, mount, (char[PNR_DISK_NAME_SIZE]){ 0 })
const char *pnr_disk_of_mount(const struct pnr_ctx *ctx, const struct pnr_mount *mount,
			      char buffer[PNR_DISK_NAME_SIZE]);
