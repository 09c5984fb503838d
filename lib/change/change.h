/* The jobs that change a node. Both are safe to repeat, and docs/commands.md has their results. */
#pragma once

#include "base/ctx.h"
#include "base/json.h"
#include "change/request.h"

int pnr_add_report(const struct pnr_ctx *ctx, const struct pnr_request *request, json_object **ret,
		   struct pnr_error *err);
int pnr_remove_report(const struct pnr_ctx *ctx, const struct pnr_request *request,
		      json_object **ret, struct pnr_error *err);
/* Tries the request on this node, and publishes it in the cluster's definition. */
int pnr_publish_report(const struct pnr_ctx *ctx, const struct pnr_request *request,
		       json_object **ret, struct pnr_error *err);
