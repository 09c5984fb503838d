/* What keeps a mount in use on this node. Nothing here touches the share. */
#pragma once

#include "host/mounts.h"

/*
 * Joins into @ret, by ", ", the processes, loop devices and swap files that have something open on
 * @mount, what is mounted on or over it, and its bind mounts in any namespace. Copies of the mount
 * point do not count, nor do the mount points in the comma-separated @siblings, which may share its
 * device.
 */
void pnr_holders_find(const struct pnr_ctx *ctx, const struct pnr_mounts *mounts,
		      const struct pnr_mount *mount, const char *siblings, struct pnr_text *ret);
