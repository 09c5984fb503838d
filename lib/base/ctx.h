/* What every call shares: the root folder, the log and the timeout. */
#pragma once

#include <limits.h>
#include <syslog.h>

#include "base/deadline.h"
#include "base/text.h"
#include "pve-nfs-rdma.h"

struct pnr_ctx {
	char root[PATH_MAX]; /* "" for this node, else a resolved folder */
	bool offline;	     /* a root was given: touch no server, mount or systemd */
	unsigned timeout_ms; /* 0: each wait has its own default */
	pnr_log_fn *log;
	void *log_data;
};

/*
 * Formats an absolute path under the root, into a buffer that lives until the end of the enclosing
 * block. It is one byte longer than the kernel accepts, so a path that was cut names no file.
 */
#define PNR_PATH(ctx, ...) pnr_ctx_path(ctx, (char[PATH_MAX + 1]){ 0 }, __VA_ARGS__)
PNR_PRINTF(3) char *pnr_ctx_path(const struct pnr_ctx *ctx, char *buffer, const char *format, ...);

/* The message is escaped. */
PNR_PRINTF(3) void pnr_log(const struct pnr_ctx *ctx, int priority, const char *format, ...);
/* The end of a wait that starts now: after the caller's timeout, or else @default_ms. */
pnr_deadline pnr_ctx_deadline(const struct pnr_ctx *ctx, unsigned default_ms);

static inline void pnr_drop_ctx(struct pnr_ctx **ctx)
{
	pnr_ctx_free(*ctx);
}
