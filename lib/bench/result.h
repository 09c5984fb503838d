/* A result: judging, saving and comparing it. pve-nfs-rdma-formats(5) lists its keys. */
#pragma once

#include "base/json.h"
#include "bench/judge.h"

/* Saved results are read by later versions: raise this when a key changes its meaning. */
#define PNR_BENCH_FORMAT 1
#define PNR_DEFAULT_TOLERANCE 10

/*
 * A rule of thumb for RDMA and flash: this long for a synced 4 KiB write or a read, and 16 of them
 * at once. The general grade is far more lenient: it fits hard disks too.
 */
#define PNR_REFERENCE_MS 0.5
#define PNR_REFERENCE_IOPS (16 * 1000 / PNR_REFERENCE_MS)

/* Of an item of a job's "results". */
struct pnr_spread pnr_result_spread(json_object *item);
/* The item of @array whose @key is @value, or NULL. */
json_object *pnr_result_find(json_object *array, const char *key, const char *value);
void pnr_result_warn(json_object *result, const char *code, const char *text);
/* Removes the warnings whose code starts with @prefix. */
void pnr_result_drop_warnings(json_object *result, const char *prefix);

/* Whether the warning @code applies to @item, a result of @job. */
typedef bool pnr_applies_fn(json_object *job, json_object *item, const char *code);
/* Warns with "@text (JOBS); @remedy" if it applies to any job. @remedy may be NULL. */
void pnr_result_warn_of_jobs(json_object *result, const char *code, pnr_applies_fn *applies,
			     const char *text, const char *remedy);

/* Sets "guests" in @mount. @guest_iops is what one needs, or 0 for a mostly idle one. */
void pnr_guests_estimate(json_object *result, json_object *mount, unsigned guest_iops);
/*
 * Judges the noise, compares with the reference, ranks the mounts and advises on nconnect. That
 * needs nothing but the figures, so saved results get it too, in place of what they hold.
 */
void pnr_verdicts_add(json_object *result);

/* Its strings are made safe to print, its baseline is dropped, and it is judged again. */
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
