/* Mounting idle shares again, so that they get the settings in their fstab lines. */
#pragma once

#include "sync/standing.h"

/*
 * Remounts the comma-separated @ids, which share their connections, for the definition @id.
 * -EALREADY if that is no longer due, and -ENOEXEC if only the old settings could be mounted.
 */
int pnr_sync_remount(const struct pnr_ctx *ctx, const char *id, const char *ids,
		     struct pnr_error *err);
