/* Saved results: reading one back, and measuring a new one against it. */
#pragma once

#include "base/json.h"

#define PNR_DEFAULT_TOLERANCE 10

/* Its strings are made safe to print, its baseline is dropped, and it is judged again. */
int pnr_saved_parse(const struct pnr_text *text, const char *path, json_object **ret,
		    struct pnr_error *err);
int pnr_saved_load(const char *path, json_object **ret, struct pnr_error *err);

/* Fails unless @baseline ran the same jobs in the same way as @kind and @profile would. */
int pnr_baseline_check(json_object *baseline, const char *kind, const char *profile,
		       struct pnr_error *err);
/*
 * Adds the changes to @result, and fails with the code "regression" if a job lost more than
 * @tolerance percent of its IOPS and more than the noise, or has nothing credible to compare.
 * Noise proves no regression, so a change that it could hide is only marked "too_noisy".
 */
int pnr_baseline_compare(json_object *result, json_object *baseline, unsigned tolerance,
			 struct pnr_error *err);
