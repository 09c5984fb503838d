#include "node/plugin.h"

#include <unistd.h>

#include "base/cleanup.h"
#include "node/state-file.h"

#define THE_NODE ""

void pnr_plugin_note(const struct pnr_ctx *ctx, bool loads)
{
	PNR_AUTO(json) json_object *empty = json_object_new_object();

	if (loads)
		pnr_state_file_remove(ctx, THE_NODE, PNR_NO_PLUGIN_STATE);
	else
		pnr_state_file_save(ctx, THE_NODE, PNR_NO_PLUGIN_STATE, empty);
}

bool pnr_plugin_is_missing(const struct pnr_ctx *ctx)
{
	return !ctx->offline && (access(PNR_PLUGIN_FILE, F_OK) < 0 ||
				 pnr_state_file_age(ctx, THE_NODE, PNR_NO_PLUGIN_STATE) >= 0);
}
