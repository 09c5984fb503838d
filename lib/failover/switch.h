/* The command 'switch': a move on request, which the storage's keeper makes. */
#pragma once

#include "base/ctx.h"
#include "base/json.h"

/* In place of an address, this leaves the choice to the keeper again. */
#define PNR_SWITCH_AUTO "auto"

/* With @restarted, a server that has restarted since its address in use failed is accepted. */
int pnr_switch_report(const struct pnr_ctx *ctx, const char *id, const char *address,
		      bool restarted, json_object **ret, struct pnr_error *err);
