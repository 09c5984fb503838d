/* The ways of mounting that one benchmark measures. */
#pragma once

#include "bench/request.h"
#include "bench/target.h"

#define PNR_MAX_SETUPS 6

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

/*
 * For temporary mounts this probes the server, fills in the target's address, and chooses an NFS
 * version that no other mount of that address has: they would share its connections.
 */
int pnr_setups_plan(const struct pnr_node *node, const struct pnr_bench_request *request,
		    struct pnr_target *target, struct pnr_setups *setups, struct pnr_error *err);

/* Which of @count setups goes at @position in a round, so that none is always first or last. */
size_t pnr_setup_in_turn(size_t count, unsigned rounds, unsigned round, size_t position);
