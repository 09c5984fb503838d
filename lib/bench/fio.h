/* Starts and stops fio on the files of a scratch folder, and reads what it reports. */
#pragma once

#include "base/program.h"
#include "bench/profile.h"

struct pnr_flow {
	double iops, bytes_per_second;
	uint64_t bytes;
};

struct pnr_figures {
	struct pnr_flow read, write, total;
	double mean_ms, p95_ms, p99_ms, max_ms; /* from submission to completion */
};

/* Also the check that it is installed. */
int pnr_fio_version(const struct pnr_ctx *ctx, char *buffer, size_t size, struct pnr_error *err);

/* With a @runtime of 0, fio passes once over the @size bytes, writing fresh random data. */
int pnr_fio_start(const struct pnr_ctx *ctx, const struct pnr_workload *workload,
		  const char *folder, uint64_t size, unsigned runtime, struct pnr_program *fio,
		  struct pnr_error *err);
/* Kills it, and waits for its requests in flight, which keep the files open. */
void pnr_fio_stop(struct pnr_program *fio, pnr_deadline deadline);
/* Reads fio's JSON for one group of threads, with lat_percentiles and unified_rw_reporting=both. */
int pnr_figures_parse(const struct pnr_text *output, struct pnr_figures *ret,
		      struct pnr_error *err);
