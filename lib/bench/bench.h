/* Measures a share with fio, and judges the figures. pve-nfs-rdma-formats(5) has the result. */
#pragma once

#include "base/ctx.h"
#include "base/json.h"
#include "base/storage.h"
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

static inline const char *pnr_bench_kind_name(enum pnr_bench_kind kind)
{
	return (const char *[]){ "single", "compare", "tune" }[kind];
}

/* Needs root. The calling process is in a mount namespace of its own until this returns. */
int pnr_bench_report(const struct pnr_ctx *ctx, const struct pnr_bench_request *request,
		     json_object **ret, struct pnr_error *err);
/* The storage @id as `add` wrote it on this node, or -ENOENT. */
int pnr_target_managed(const struct pnr_ctx *ctx, const char *id, struct pnr_storage *ret,
		       struct pnr_error *err);
