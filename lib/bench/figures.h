/* What fio reports about one job. */
#pragma once

#include <stdint.h>

#include "base/error.h"

struct pnr_flow {
	double iops, bytes_per_second;
	uint64_t bytes;
};

struct pnr_figures {
	struct pnr_flow read, write, total;
	double mean_ms, p95_ms, p99_ms, max_ms; /* from submission to completion */
};

/* Reads fio's JSON for one group of threads, with lat_percentiles and unified_rw_reporting=both. */
int pnr_figures_parse(const struct pnr_text *output, struct pnr_figures *ret,
		      struct pnr_error *err);
