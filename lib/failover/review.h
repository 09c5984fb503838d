/* Finds out what the verdict on a hold needs, and ends a hold that no mover looks after. */
#pragma once

#include "failover/late-writes.h"

/* All that uses the held mounts for a guest now. It reads all of /proc. */
int pnr_hold_find_users(const struct pnr_ctx *ctx, const struct pnr_hold *hold,
			struct pnr_disk_users *ret, struct pnr_error *err);
/* Appends a struct pnr_whereabouts for each writer to @ret. It waits for /etc/pve. */
int pnr_hold_locate(const struct pnr_ctx *ctx, const struct pnr_hold *hold, struct pnr_text *ret,
		    struct pnr_error *err);
/*
 * Brings the writers up to date, and judges them. @places is a result of pnr_hold_locate() that has
 * just come in, or else NULL. It never waits.
 */
enum pnr_write_verdict pnr_hold_review(const struct pnr_ctx *ctx, struct pnr_hold *hold,
				       const struct pnr_text *places);

/* When the writes would be sent, if the fence went now. */
enum pnr_outlook {
	PNR_SENT_AT_ONCE,
	PNR_PATH_SILENT,  /* not yet, and the keeper goes on looking */
	PNR_KEEPER_STOPS, /* at any time, so a guest that has ended may have left by then */
	PNR_NODE_STOPS,	  /* the same, and every guest is about to end */
};

/*
 * For when the keeper of @id stops, or has no mount to watch. Unless another keeper looks after the
 * hold, this ends it and lifts its fence, if the writes may be sent or are gone.
 */
int pnr_hold_settle(const struct pnr_ctx *ctx, const char *id, enum pnr_outlook outlook,
		    struct pnr_error *err);
