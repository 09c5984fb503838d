/*
 * The mover: a keeper's child that watches the addresses of a storage, holds its writes back while
 * they are silent, and moves its connections. Where storages share connections, one mover works for
 * all of them, and the others wait.
 */
#pragma once

#include <sys/stat.h>

#include "base/json.h"
#include "base/worker.h"
#include "failover/connections.h"
#include "failover/proof.h"
#include "failover/review.h"
#include "failover/watch.h"

/* Runs until it is killed, or the share is no longer mounted. Call it in a child. */
int pnr_mover_run(const struct pnr_ctx *ctx, const struct pnr_storage *storage,
		  struct pnr_error *err);

/* The rest is between the mover's files. */

/* What the next mover must know after a crash or an upgrade. It is stored as it is. */
struct pnr_mover_memory {
	char format[32];
	struct pnr_reference reference;
	char pinned[INET_ADDRSTRLEN];
	pnr_deadline failed_at; /* when it last moved for a failure */
	int64_t return_ms;
	uint64_t moves;
	struct pnr_move_record {
		char from[INET_ADDRSTRLEN], to[INET_ADDRSTRLEN];
		enum pnr_move_reason reason;
		pnr_deadline began, ended;
		int64_t time; /* in seconds of the calendar */
	} last_move;
};

struct pnr_mover {
	const struct pnr_ctx *ctx;
	const char *path; /* the mount point */
	int leader_lock;  /* its file holds the memory */
	struct pnr_mover_memory memory;

	struct pnr_group *group;
	uint64_t signature;
	pnr_deadline changed_at; /* when the signature last did */
	int mount_table;	 /* open, to learn of changes */
	struct stat fstab;	 /* when the group was read */
	struct pnr_connections connections;
	struct pnr_error obstacle;	    /* has a code if the connections cannot be found */
	pnr_deadline group_due;		    /* 0 while the situation is known to be out of date */
	uint64_t replies[PNR_NCONNECT_MAX]; /* the kernel's counts when they were last read */
	bool is_listening;		    /* it reads them at each step */

	struct pnr_situation situation;
	struct pnr_mover_path { /* one for each of the situation's */
		struct pnr_watch watch;
		struct pnr_error
			refusal;	/* of the last proof or move; has no code after a success */
		pnr_deadline passed_at; /* 0 if it has been down or refuted since */
		bool was_judged;
		bool has_passed; /* on the watcher's present connection, and so on this server */
		bool was_silent; /* when the kernel's counts were last read */
		uint64_t calls;	 /* of the kernel's, that were answered on this path */
		uint64_t calls_before; /* at the reading of the group before the last */
		int fence;
	} paths[PNR_PATHS_MAX];

	struct pnr_mover_hold {
		struct pnr_hold record;
		enum pnr_write_verdict verdict;
		pnr_deadline silent_at; /* when the path in use was last known to be */
		bool has_moved;		/* since the last step */
		struct pnr_worker child;
		pnr_deadline child_deadline;
		struct pnr_text places; /* the last result of pnr_hold_locate() */
		pnr_deadline places_at;
		struct pnr_move severing;
		struct pnr_requests unsent; /* the writes from before the fence came down */
		uint64_t false_alarms;
		struct pnr_disk_users guests[2]; /* that ran at the last look, and the one before */
		pnr_deadline guests_due;
	} hold;

	struct pnr_task prover;
	struct pnr_proof proof;
	pnr_deadline proof_deadline;

	struct pnr_move move;
	struct pnr_move_record moving;
	pnr_deadline moving_since;
	bool moves_main;

	struct pnr_switch_request {
		char token[32], address[INET_ADDRSTRLEN];
		bool accepts_restart;
		pnr_deadline deadline;
		bool is_examined, has_changed; /* so far */
	} request;			       /* without a token if there is none */
	json_object *answer;

	json_object *report;
	pnr_deadline report_due;
};

/* mover-paths.c */
/* The index of @address in the situation, or PNR_NO_PATH. */
int pnr_mover_find(const struct pnr_mover *mover, const char *address);
/* Brings the situation up to date. Fails once the mount is gone. */
int pnr_mover_observe(struct pnr_mover *mover, struct pnr_error *err);
static inline bool pnr_mover_is_moving(const struct pnr_mover *mover)
{
	return mover->move.targets[0][0];
}
/* Whether an address in use is late while another answers, so that a move may be near. */
bool pnr_mover_is_alert(const struct pnr_mover *mover);
/* Fails unless the connections may go to @address, as far as that needs no proof. */
int pnr_mover_allows(const struct pnr_mover *mover, const char *address, struct pnr_error *err);

/* mover-hold.c */
void pnr_mover_recall_hold(struct pnr_mover *mover);
int pnr_mover_fail_abandoned(struct pnr_error *err);
/*
 * Begins, follows and ends the hold, sets the fences, and leaves the verdict on the writes. With
 * @may_move, a move away from a failed path is near or under way. Fails once it is abandoned.
 */
int pnr_mover_hold(struct pnr_mover *mover, bool may_move, struct pnr_error *err);

/* mover-report.c */
void pnr_mover_recall(struct pnr_mover *mover);
void pnr_mover_remember(const struct pnr_mover *mover);
void pnr_mover_report(struct pnr_mover *mover);
struct pnr_error pnr_mover_why_down(const struct pnr_mover *mover, size_t index);

/* mover-request.c */
void pnr_mover_serve(struct pnr_mover *mover);
/* Answers the request, if it is for @address, or "" for "auto". @fault is NULL after a success. */
void pnr_mover_answer(struct pnr_mover *mover, const char *address, const struct pnr_error *fault);
