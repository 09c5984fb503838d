/* The watch over one address: a child with a connection of its own, which calls NULL often. */
#pragma once

#include "base/task.h"
#include "failover/decide.h"
#include "host/mounts.h"
#include "probe/probe.h"

/* Start from { 0 }, and do not move it. */
struct pnr_watch {
	struct pnr_task task;
	struct pnr_watch_order {
		const struct pnr_ctx *ctx;
		const char *address;
		unsigned port;
		enum pnr_nfs_version version; /* PNR_NFS_3: it shows the server no file handle */
		_Atomic int period_ms;	      /* the parent keeps this up to date */

		/* The child keeps these up to date. */
		struct pnr_endpoint endpoint;
		_Atomic pnr_deadline answered_at, unacknowledged_since;
		_Atomic int64_t round_trip_ms;
		bool failed_at_handle;
		struct pnr_error error;
		enum pnr_reach outcome;
		_Atomic bool is_over;
	} order;
	pnr_deadline deadline; /* for the child's next word, or for starting the next child */
	bool is_resting;
	bool was_cut; /* since the last answer, and not because the server was too busy to accept */

	struct pnr_error error; /* why the address does not answer */
	char adapter[64];	/* the last that was known to lead there */
};

/* Brings the reach of @path up to date, without waiting. True if it has just begun to answer. */
bool pnr_watch_step(struct pnr_watch *watch, const struct pnr_ctx *ctx,
		    const struct pnr_mount *mount, struct pnr_server_path *path);
void pnr_drop_watch(struct pnr_watch *watch);
