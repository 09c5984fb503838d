/* doctor --report: one archive with all that a bug report needs. */
#pragma once

#include "base/ctx.h"
#include "base/json.h"

/* @findings is the result of doctor. */
int bug_report_write(const struct pnr_ctx *ctx, const char *file, json_object *findings,
		     struct pnr_error *err);
