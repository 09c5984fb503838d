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
	pnr_deadline end;    /* of every wait and of all work but undoing; 0 if there is none */
	pnr_log_fn *log;
	void *log_data;
};

/* The message is escaped. */
PNR_PRINTF(3) void pnr_log(const struct pnr_ctx *ctx, int priority, const char *format, ...);
/* The end of a wait that starts now: after the caller's timeout, or else @default_ms. */
pnr_deadline pnr_ctx_deadline(const struct pnr_ctx *ctx, unsigned default_ms);

static inline bool pnr_ctx_has_ended(const struct pnr_ctx *ctx)
{
	return ctx->end && pnr_expired(ctx->end);
}

static inline void pnr_drop_ctx(struct pnr_ctx **ctx)
{
	pnr_ctx_free(*ctx);
}
