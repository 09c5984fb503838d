/* Whether the writes from an outage may be sent. This reads nothing but its arguments. */
#pragma once

#include "node/hold.h"

enum pnr_write_verdict {
	PNR_SEND,
	PNR_UNDECIDED, /* a look at the processes or at /etc/pve is under way */
	PNR_HOLD_BACK,
};

/*
 * Takes note of what /etc/pve has just said about the guest of @writer. @seen is NULL if it could
 * not be read. @is_early: the hold is too young for any guest to have left and returned.
 */
void pnr_writer_note(struct pnr_writer *writer, const struct pnr_whereabouts *seen, bool is_early);
/* Whether the verdict depends on the writer's @may_write. */
bool pnr_writer_is_gone(const struct pnr_writer *writer);
/* Also sets each writer's @is_suspect. */
enum pnr_write_verdict pnr_writes_judge(struct pnr_hold *hold);
