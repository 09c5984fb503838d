/* Read-only checks of this node, its servers and its configuration. */
#pragma once

#include "base/ctx.h"
#include "base/json.h"

/*
 * Gives {ok, checks: [{id, subject, state, seen, remedy}]}, in the order in which the checks depend
 * on each other. A state is "ok", "warning", "failed" or "skipped"; only "failed" clears ok.
 *
 * @target is a storage's ID, a mount point, SERVER or SERVER:/EXPORT; NULL stands for everything.
 * A check that fails is no failure of this call.
 */
int pnr_doctor_report(const struct pnr_ctx *ctx, const char *target, json_object **ret,
		      struct pnr_error *err);

/* The first check of @report that failed, or else the first warning, or else NULL. */
json_object *pnr_doctor_first_cause(json_object *report);
