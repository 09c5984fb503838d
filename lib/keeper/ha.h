/* The keeper's part in giving HA guests to other nodes: when to try, and what to answer. */
#pragma once

#include "ha/handover.h"
#include "keeper/keeper.h"
#include "node/marker.h"

/* Start from { 0 }, and do not move it. */
struct pnr_ha_watch {
	struct pnr_task task;
	struct pnr_handover handover;
	pnr_deadline deadline, retry;
};

/*
 * For after each step of the keeper. It may end the boot wait. Returns whether there is @news,
 * which names the guests that have been stopped or sent away.
 */
bool pnr_ha_follow(struct pnr_ha_watch *watch, struct pnr_keeper *keeper, struct pnr_text *news);
/* Whether a guest could run on this node's mount, which holds the storage's data. It writes. */
bool pnr_ha_can_host(const struct pnr_keeper *keeper, const struct pnr_share *share,
		     const struct pnr_marker *marker);
