/* The health of shares as a command sees it: a check of its own, and what their keepers know. */
#pragma once

#include "node/keeper-state.h"
#include "node/node.h"

/* Start from { share }, and do not move it. */
struct pnr_share_verdict {
	const struct pnr_share *share;
	struct pnr_check check; /* its result is 0 only if the share has answered */
	struct pnr_keeper_state keeper;
	struct pnr_health health;
};

/* Checks @count shares at once, within one @deadline however many of them hang. */
void pnr_shares_check(const struct pnr_node *node, struct pnr_share_verdict *verdicts, size_t count,
		      pnr_deadline deadline);
