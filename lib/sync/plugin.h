/* Whether Proxmox VE on this node loads our plugin. It refuses one whose API is too old for it. */
#pragma once

#include "base/ctx.h"

/* Start from { 0 }. */
struct pnr_plugin_check {
	bool loads;
	int64_t stamp;	  /* of the files that decide it */
	pnr_deadline due; /* when a refusal is checked again */
};

/* Starts Perl only if the plugin is installed, and as a rule only after one of those files has
 * changed. */
bool pnr_plugin_loads(const struct pnr_ctx *ctx, struct pnr_plugin_check *last);
