/* What a benchmark is asked to do. */
#pragma once

#include "bench/profile.h"

#define PNR_BENCH_MAX_REPEAT 20
#define PNR_BENCH_MAX_RUNTIME 86400

enum pnr_bench_kind {
	PNR_BENCH_SINGLE,  /* the target as it is */
	PNR_BENCH_COMPARE, /* RDMA, TCP, and TCP with nconnect */
	PNR_BENCH_TUNE,	   /* rising nconnect */
};

struct pnr_bench_progress {
	const char *step;
	unsigned number, steps; /* from 1 */
	double fraction;	/* of the whole time */
	unsigned seconds_left;
};

/* Called several times a second. Returning false ends the run, which then cleans up. */
typedef bool pnr_bench_watch_fn(const struct pnr_bench_progress *progress);

struct pnr_bench_request {
	enum pnr_bench_kind kind;
	const char *target; /* a storage's ID, a path, or SERVER:/EXPORT */
	const struct pnr_profile *profile;
	unsigned runtime; /* seconds per job */
	unsigned repeat;
	uint64_t size; /* of all files together; at least PNR_BENCH_MIN_SIZE */

	/* The rest is optional. These three describe temporary mounts. */
	const char *options, *transport;
	unsigned nconnect;

	uint64_t server_memory;
	unsigned guest_iops; /* that one guest needs */
	bool force;	     /* even if guests use the share */
	pnr_bench_watch_fn *watch;
};

/* "single", "compare" or "tune". */
const char *pnr_bench_kind_name(enum pnr_bench_kind kind);
