/* The underlying directory: the local folder beneath a share, whether that is mounted or not. */
#pragma once

#include <stdint.h>

#include "base/ctx.h"

struct pnr_underlying_dir {
	bool exists;
	bool writable; /* it could be made immutable, and is not */
	/* What a mount hides. A large tree is counted for a second at most. */
	uint64_t files, bytes;
};

/* These return 0 or a negative errno. Reaching beneath a mount takes root. */
int pnr_underlying_dir_read(const struct pnr_ctx *ctx, const char *path,
			    struct pnr_underlying_dir *ret);
/* A file system without the flag is not an error. */
int pnr_underlying_dir_protect(const struct pnr_ctx *ctx, const char *path, bool immutable);
