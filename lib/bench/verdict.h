/* Conclusions that span several jobs or mounts. They are drawn from a result, and added to it. */
#pragma once

#include "base/json.h"
#include "bench/judge.h"

/* Of an item of a job's "results". */
struct pnr_spread pnr_result_spread(json_object *item);
/* The item of @array whose @key is @value, or NULL. */
json_object *pnr_result_find(json_object *array, const char *key, const char *value);
void pnr_result_warn(json_object *result, const char *code, const char *text);

/* Marks each result that ties with the job's best, and names the winner if there is only one. */
void pnr_verdict_rank(json_object *job);
/* The fewest connections that tie with the best in the most jobs. Every job must be ranked. */
void pnr_verdict_recommend(json_object *result);
