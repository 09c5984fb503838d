#include "base/ctx.h"

#include <errno.h>
#include <stdarg.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/escape.h"

int pnr_ctx_new(const char *root, struct pnr_ctx **ret)
{
	PNR_AUTO(ctx) struct pnr_ctx *ctx = calloc(1, sizeof(*ctx));
	struct stat status;

	if (!ctx)
		return -ENOMEM;
	if (root) {
		if (!realpath(root, ctx->root) || stat(ctx->root, &status) < 0)
			return -errno;
		if (!S_ISDIR(status.st_mode))
			return -ENOTDIR;
		if (pnr_equal(ctx->root, "/"))
			ctx->root[0] = '\0';
		ctx->offline = true;
	}
	*ret = PNR_TAKE(ctx);
	return 0;
}

void pnr_ctx_free(struct pnr_ctx *ctx)
{
	free(ctx);
}

void pnr_ctx_set_log(struct pnr_ctx *ctx, pnr_log_fn *fn, void *data)
{
	ctx->log = fn;
	ctx->log_data = data;
}

void pnr_ctx_set_timeout(struct pnr_ctx *ctx, unsigned milliseconds)
{
	ctx->timeout_ms = milliseconds;
}

void pnr_log(const struct pnr_ctx *ctx, int priority, const char *format, ...)
{
	char message[2048], safe[2048];
	va_list args;

	if (!ctx->log)
		return;
	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	ctx->log(ctx->log_data, priority, pnr_escape(safe, sizeof(safe), message));
}

pnr_deadline pnr_ctx_deadline(const struct pnr_ctx *ctx, unsigned default_ms)
{
	pnr_deadline deadline = pnr_deadline_in(ctx->timeout_ms ? ctx->timeout_ms : default_ms);

	return ctx->end && ctx->end < deadline ? ctx->end : deadline;
}
