/* One benchmark, from its plan to its samples. Private to this folder and its tests. */
#pragma once

#include <time.h>

#include "base/standby.h"
#include "bench/bench.h"
#include "bench/judge.h"
#include "host/route.h"
#include "node/node.h"

#define PNR_MAX_SETUPS 6

/* The share that a storage's ID, a path or SERVER:/EXPORT stands for. */
struct pnr_target {
	char path[PATH_MAX]; /* resolved; "" for SERVER:/EXPORT */
	/* The server, and the folder on it. For a path, also how that is mounted now. */
	struct pnr_storage share;
	char address[INET6_ADDRSTRLEN]; /* for SERVER:/EXPORT, "" until it has been probed */
	struct pnr_address_list proven; /* a storage's other addresses that its keeper has proven */
};

/* One way of mounting it. */
struct pnr_setup {
	char name[24];			       /* "rdma", "tcp-8" */
	struct pnr_storage storage;	       /* what is asked for */
	const char *live_path;		       /* NULL for a temporary mount */
	const struct pnr_address_list *spread; /* further addresses for its connections, or NULL */

	/* What the kernel made of it, once it has been mounted. */
	enum pnr_transport transport;
	enum pnr_nfs_version version;
	unsigned connections;
	bool pnfs;
	bool skipped; /* it would only repeat another setup: the kernel ignored nconnect */
};

struct pnr_setups {
	struct pnr_setup items[PNR_MAX_SETUPS];
	size_t count;
	char without_rdma[512]; /* why RDMA was left out, where that is allowed */
};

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

/* Refuses a path that is not on NFS, and names the disk that it is on. @ret starts from { 0 }. */
int pnr_target_find(const struct pnr_node *node, const char *name, struct pnr_target *ret,
		    struct pnr_error *err);
/*
 * Fails if a guest runs on this node from the target's share, through whichever mount or storage.
 * Guests of other nodes earn a warning, since this node cannot see whether they run.
 */
int pnr_target_check_users(struct pnr_node *node, const struct pnr_target *target,
			   struct pnr_error *err);

/*
 * For temporary mounts this probes the server, fills in the target's address, and chooses an NFS
 * version that no other mount of that address has: they would share its connections.
 */
int pnr_setups_plan(const struct pnr_node *node, struct pnr_run *run, struct pnr_error *err);
/* Which of @count setups goes at @position in a round, so that none is always first or last. */
size_t pnr_setup_in_turn(size_t count, unsigned rounds, unsigned round, size_t position);

/* Turns a finished run into its result. */
json_object *pnr_run_describe(const struct pnr_run *run);
