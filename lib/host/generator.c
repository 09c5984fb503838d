#include "host/generator.h"

#include <errno.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "config.h"

#define PROGRAM PNR_LIBEXECDIR "/generator"

void pnr_generator_link(const struct pnr_ctx *ctx)
{
	if (access(PNR_PATH(ctx, PROGRAM), X_OK) < 0)
		return;

	int r = pnr_make_folders(PNR_PATH(ctx, PNR_GENERATOR_DIRECTORY));

	if (r == 0 && symlink(PROGRAM, PNR_LPATH(ctx, PNR_GENERATOR_LINK)) < 0 && errno != EEXIST)
		r = -errno;
	if (r < 0)
		pnr_log(ctx, LOG_WARNING,
			"cannot make " PNR_GENERATOR_LINK ": %s; a hung share can stall systemd",
			strerror(-r));
}
