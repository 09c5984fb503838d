/*
 * The keeper's work: getting a share mounted, and watching it. It runs for months and must never
 * stand still, so all that may block or needs much memory is done in a child, while it goes on.
 */
#pragma once

#include <sys/stat.h>

#include "cluster/challenge.h"
#include "node/keeper-state.h"
#include "node/lost-locks.h"
#include "probe/probe.h"

#define PNR_KEEPER_PAUSE_MS 2000
/* How long one step waits for a child, or for systemd. */
#define PNR_KEEPER_WAIT_MS 1000

/* What a child finds in /etc/pve. */
struct pnr_keeper_reading {
	struct pnr_use use;
	bool needed_at_boot;
	bool is_whole;	     /* nothing was left out because /etc/pve did not answer */
	bool is_provisional; /* add or remove was at work, and writes storage.cfg last */
};

/* How the storage's data stands to the cluster's. Each reading goes on from the last one's. */
struct pnr_review {
	bool has_run;
	bool is_quorate;   /* at the last reading */
	bool has_compared; /* at any */
	bool is_undecided; /* this node may have been using other data, and cannot look yet */
	bool must_stop;	   /* a move to a copy is under way */
	char sides[720];   /* for pnr_split_health() */

	struct pnr_challenge challenge; /* our own */
	uint64_t asked_for;		/* a source, in the generation of this name: */
	char asked_in[PNR_RANDOM_NAME_SIZE];
	struct pnr_error refusal;
	pnr_deadline retry;
};

/* A child, with what it is told and what it finds. */
struct pnr_keeper_job {
	struct pnr_task task;
	pnr_deadline deadline;
	struct pnr_keeper_order {
		const struct pnr_keeper *keeper;
		bool tried_anyway; /* to mount, although the server had failed the ping */
		char new_address[INET6_ADDRSTRLEN]; /* of a server whose old one is dead */
	} order;
};

/* Start from { 0 }, and do not move it. */
struct pnr_keeper {
	const struct pnr_ctx *ctx;
	struct pnr_share share; /* without line and stanza; its mount lasts for one step */
	struct pnr_keeper_state state;
	struct stat fstab; /* when the storage was read from it */
	pnr_deadline began;
	bool holds_boot; /* the guests are waiting for us */
	bool link_is_stuck;

	struct pnr_task reader;
	struct pnr_keeper_reader_order {
		const struct pnr_keeper *keeper;
		struct pnr_keeper_reading found;
		struct pnr_review review;
	} reader_order;
	struct pnr_keeper_reading reading;
	struct pnr_review review;
	pnr_deadline last_reading, reading_due;
	uint64_t marker_changed; /* as the last check saw it */

	struct pnr_check check;
	pnr_deadline thorough_due;
	pnr_deadline ping_due; /* while the share hangs */
	struct pnr_lock_watch locks;
	struct pnr_keeper_job ping, mounting, release, mover;

	bool had_standbys;
	bool is_fresh;		    /* mounted by us, and not yet shown to Proxmox VE */
	pnr_deadline failing_since; /* 0 unless the last attempt to mount has failed */
	pnr_deadline last_forced;   /* when it last tried to mount whatever the ping said */
	pnr_deadline shutdown_due;  /* when systemd may next be asked about a shutdown */
	bool lets_go;		    /* of the share, as the guests have stopped for a shutdown */
};

/* Fails with the code "no-storage" if fstab has no line for @id. */
int pnr_keeper_open(const struct pnr_ctx *ctx, const char *id, struct pnr_keeper *keeper,
		    struct pnr_error *err);
/* Does the next piece of work, which takes a few seconds at most. Returns when to call it again. */
pnr_deadline pnr_keeper_step(struct pnr_keeper *keeper);
/* Has the next step read and check all that it otherwise does only now and then. */
void pnr_keeper_hurry(struct pnr_keeper *keeper);
void pnr_drop_keeper(struct pnr_keeper *keeper);
/* For when the keeper of @id has been stopped on purpose: restores the guard link. */
int pnr_keeper_stopped(const struct pnr_ctx *ctx, const char *id, struct pnr_error *err);
/* Removes the fences that no keeper and no hold wants. */
void pnr_keeper_sweep_fences(const struct pnr_ctx *ctx);

/* The rest is between the files of this folder. */

/* settings.c */
int pnr_keeper_follow_fstab(struct pnr_keeper *keeper, struct pnr_error *err);
void pnr_keeper_follow_pve(struct pnr_keeper *keeper);
/* Whether the guests should still wait for the share. */
bool pnr_keeper_is_awaited(const struct pnr_keeper *keeper);

/* review.c, for the reader. It may change the node's trust, and the cluster's generation. */
void pnr_keeper_review(const struct pnr_keeper *keeper, struct pnr_node *node,
		       struct pnr_review *review);

/* admit.c */
void pnr_keeper_take_over(const struct pnr_keeper *keeper);
/* Bars or unbars the link, and has @health say why. False if it is too early to tell. */
bool pnr_keeper_admit(struct pnr_keeper *keeper, struct pnr_health *health);
void pnr_keeper_forget_mount(const struct pnr_keeper *keeper);
/* Whether the share has yet to be compared with /etc/pve in this boot. */
bool pnr_keeper_awaits_quorum(const struct pnr_keeper *keeper);

/* jobs.c */
/* Starts @fn, unless the job is running, and waits a little. -ETIME while it goes on. */
int pnr_keeper_run(struct pnr_keeper *keeper, struct pnr_keeper_job *job, pnr_task_fn *fn,
		   int wait_ms, struct pnr_error *err);
bool pnr_keeper_job_runs(const struct pnr_keeper_job *job);
/* One NULL call, on a connection of its own. It waits, so it is for use in a job. */
int pnr_keeper_ping(const struct pnr_ctx *ctx, const struct pnr_storage *storage,
		    struct pnr_endpoint *ret, struct pnr_error *err);

/* failover.c */
/* Starts, checks or stops the mover, as the storage's mount and its hold require. */
void pnr_keeper_follow_paths(struct pnr_keeper *keeper);
bool pnr_keeper_has_hold(const struct pnr_keeper *keeper);
/* Puts what the hold says in place of @health. Returns whether there is a verdict now. */
bool pnr_keeper_heed_hold(const struct pnr_keeper *keeper, bool has_verdict,
			  struct pnr_health *health);
/* Lifts the fence of a keeper that has been stopped. If that would do harm, logs why, and is true.
 */
bool pnr_keeper_leave_hold(const struct pnr_ctx *ctx, const char *id);
void pnr_keeper_stop_mover(struct pnr_keeper *keeper);

/* mount.c and watch.c. These two return false while there is no new verdict in @ret. */
bool pnr_keeper_mount(struct pnr_keeper *keeper, struct pnr_health *ret);
bool pnr_keeper_watch(struct pnr_keeper *keeper, const struct pnr_mounts *mounts,
		      struct pnr_health *ret);
struct pnr_health pnr_keeper_cannot_check(const struct pnr_keeper *keeper,
					  const struct pnr_error *fault);
/* Unmounts the share if it is idle. */
void pnr_keeper_release(struct pnr_keeper *keeper);
