/* Shows a benchmark's progress, and turns a signal into an orderly end. */
#pragma once

#include "bench/bench.h"

/* Gives a bar on a terminal, and otherwise a line for each step. */
pnr_bench_watch_fn *bench_progress_start(struct pnr_ctx *ctx);
void bench_progress_end(void);
