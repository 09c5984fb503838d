/* Turns a finished run into its result. */
#pragma once

#include "base/json.h"
#include "bench/run.h"

json_object *pnr_run_describe(const struct pnr_run *run);
