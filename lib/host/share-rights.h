/* What only an open file can tell about a share: whether root is root there, and locks work. */
#pragma once

#include "base/task.h"

enum pnr_owners {
	PNR_OWNERS_UNKNOWN,
	PNR_OWNERS_KEPT,
	PNR_OWNERS_BY_NAME, /* root is root, but this node cannot translate the server's names */
	PNR_OWNERS_MAPPED,  /* the server treats root as an ordinary user */
};

struct pnr_share_rights {
	const char *path;
	const char *base;    /* as in struct pnr_share_check */
	const char *folders; /* likewise; a file in one of them is locked if none can be made */
	bool may_write;

	bool has_written;
	enum pnr_owners owners;
	enum {
		PNR_LOCKS_UNKNOWN, /* there was no file to lock */
		PNR_LOCKS_WORK,
		PNR_LOCKS_FAIL,
	} locks;
	struct pnr_error lock_error;
};

/* Leaves no file behind, even if it is killed. After a failure, nothing is known about locks. */
int pnr_share_try_rights(struct pnr_share_rights *rights, pnr_deadline deadline,
			 struct pnr_error *err);

/* What will not work with @owners, and the cure. NULL if all will. */
const char *pnr_owners_limit(enum pnr_owners owners);
const char *pnr_owners_remedy(enum pnr_owners owners);
