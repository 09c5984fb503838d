/* The bare mount point: the local folder beneath a share, whether that is mounted or not. */
#pragma once

#include <stdint.h>

#include "base/ctx.h"

struct pnr_bare {
	bool exists;
	bool writable; /* it could be made immutable, and is not */
	/* What a mount hides. A large tree is counted for a second at most. */
	uint64_t files, bytes;
};

/* These return 0 or a negative errno. Reaching beneath a mount takes root. */
int pnr_bare_read(const struct pnr_ctx *ctx, const char *path, struct pnr_bare *ret);
/* A file system without the flag is not an error. */
int pnr_bare_set_immutable(const struct pnr_ctx *ctx, const char *path, bool immutable);
