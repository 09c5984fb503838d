/* Conclusions that span several jobs or mounts. They are drawn from a result, and added to it. */
#pragma once

#include "base/json.h"

/* Marks each result that ties with the job's best, and names the winner if there is only one. */
void pnr_verdict_rank(json_object *job);
/* The fewest connections that tie with the best in the most jobs. Every job must be ranked. */
void pnr_verdict_recommend(json_object *result);
