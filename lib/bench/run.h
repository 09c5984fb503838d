/* One benchmark, from its plan to its samples. Private to this folder and its tests. */
#pragma once

#include <time.h>

#include "bench/judge.h"
#include "bench/setup.h"
#include "host/route.h"

struct pnr_run {
	const struct pnr_ctx *ctx;
	struct pnr_bench_request request;
	struct pnr_target target;
	struct pnr_setups setups;
	struct pnr_route route;
	char fio_version[32];
	time_t started;
	struct pnr_sample *samples;
};

/* The samples of one job on one setup: one for each round. */
static inline struct pnr_sample *pnr_run_samples(const struct pnr_run *run, size_t setup,
						 size_t job)
{
	return &run->samples[(setup * run->request.profile->count + job) * run->request.repeat];
}

/* Fills in the samples. However it ends, it leaves no file, mount or process. */
int pnr_run_measure(struct pnr_run *run, struct pnr_error *err);
