/* The workloads. Their names and shapes are part of saved results. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

/* Every job spreads over the same files, and none shares a file between two of its threads. */
#define PNR_BENCH_FILES 16
#define PNR_BENCH_MIN_SIZE ((uint64_t)PNR_BENCH_FILES << 20)

#define PNR_MAX_WORKLOADS 27
/* The percentage of a typical guest's requests that are reads. */
#define PNR_GUEST_READS 70

enum pnr_access {
	PNR_RANDOM,
	PNR_SEQUENTIAL,
	PNR_SYNCED, /* sequential, with fdatasync after each write */
};

/* What a job's figures are judged for. */
enum pnr_purpose {
	PNR_UNGRADED,
	PNR_READ_GRADE,
	PNR_WRITE_GRADE,
	PNR_LATENCY_GRADE,
	PNR_GUEST_ESTIMATE,
};

struct pnr_workload {
	const char *name;
	enum pnr_access access;
	unsigned read_percent, block_kib, threads, depth;
	enum pnr_purpose purpose;
};

struct pnr_profile {
	const char *name;
	const struct pnr_workload *const *items;
	size_t count;
	unsigned runtime; /* the defaults */
	uint64_t size;
};

/* A part of a profile. It points into itself. */
struct pnr_selection {
	struct pnr_profile profile;
	const struct pnr_workload *items[PNR_MAX_WORKLOADS];
};

extern const struct pnr_profile pnr_tune_profile;

/* "quick", "vm" or "matrix"; else NULL. */
const struct pnr_profile *pnr_profile_find(const char *name);
/* The job of that name in any profile, or NULL. */
const struct pnr_workload *pnr_workload_find(const char *name);
/* The jobs of @profile that @names lists, joined by commas. */
int pnr_profile_select(const struct pnr_profile *profile, const char *names,
		       struct pnr_selection *ret, struct pnr_error *err);
/* "random 70/30 4k 8x16", until the end of the enclosing block. */
#define PNR_WORKLOAD_SHAPE(workload) pnr_workload_shape(workload, (char[64]){ 0 })
const char *pnr_workload_shape(const struct pnr_workload *workload, char buffer[64]);
