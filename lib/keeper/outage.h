/* What is done once at the start of an outage, and once at its end. */
#pragma once

#include "keeper/keeper.h"

/* Start from { 0 }, and do not move it. */
struct pnr_outage {
	struct pnr_keeper_job children, guests;
	bool has_begun; /* as far as this process knows */
};

/* Call this after each of the keeper's steps. */
void pnr_outage_follow(struct pnr_outage *outage, struct pnr_keeper *keeper);
