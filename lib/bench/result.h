/* What writers and readers of a result share. pve-nfs-rdma-formats(5) lists its keys. */
#pragma once

#include "base/json.h"
#include "bench/judge.h"

/* Saved results are read by later versions: raise this when a key changes its meaning. */
#define PNR_BENCH_FORMAT 1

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
