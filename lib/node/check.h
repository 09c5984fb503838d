/*
 * A check of a mounted share while it runs. It may queue behind guests' I/O for long, so its delay
 * alone proves nothing. The kernel's count of replies tells a queue from silence.
 */
#pragma once

#include "node/trust.h"

/* Start from { 0 }, and do not move it. */
struct pnr_check {
	struct pnr_task task;
	struct pnr_resting_child {
		struct pnr_task task;
		char folders[sizeof(((struct pnr_use *)NULL)->folders)], base[PNR_BASE_SIZE];
	} resting; /* between checks that are not thorough, with what it knows of the share */
	struct pnr_check_job {
		const struct pnr_ctx *ctx;
		const struct pnr_share *share;
		struct pnr_share_check found;
		char twin[PNR_ID_MAX + 1]; /* a storage with another export of this directory */
	} job;
	char base[PNR_BASE_SIZE];
	bool had_marker;	/* read before the check, as the marker may be made while it runs */
	struct pnr_trust trust; /* likewise */

	int result;		/* 0 once it has answered, and -ETIME until then */
	struct pnr_error error; /* with any other result, why there is no answer */

	int mount_id;
	pnr_deadline began, last_reply, last_progress;
	uint64_t replies, operations; /* the counts at the latter two moments */
};

/* A check that is not @thorough keeps the details of the last one. @share must outlive it. */
void pnr_check_start(struct pnr_check *check, const struct pnr_ctx *ctx,
		     const struct pnr_share *share, bool thorough);
/* Returns the result. After -ETIME one may wait again. */
int pnr_check_wait(struct pnr_check *check, pnr_deadline deadline);
bool pnr_check_is_running(const struct pnr_check *check);
/* Of the mount that has answered. Before Linux 6.8 a new mount may get the last one's ID. */
void pnr_check_identity(const struct pnr_check *check, char ret[PNR_MOUNT_NAME_SIZE]);
void pnr_drop_check(struct pnr_check *check);

/* Takes note of the counters of @mount, which was read just now and may be NULL. */
void pnr_check_count(struct pnr_check *check, const struct pnr_mount *mount);

enum pnr_delay {
	PNR_NOT_ASKED,	   /* this node has not even got as far as the question */
	PNR_QUEUED,	   /* the mount gets other work done */
	PNR_BEHIND_OTHERS, /* its connections carry replies, maybe only for other mounts */
	PNR_NO_REPLY,
	PNR_QUIET,   /* no reply for so long that a new connection should be tried */
	PNR_STALLED, /* nothing done for so long that Proxmox VE is about to block */
};

/* What a check that has not answered is waiting for. */
enum pnr_delay pnr_check_delay(const struct pnr_check *check);
