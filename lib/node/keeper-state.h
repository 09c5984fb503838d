/* What a storage's keeper has last seen. It saves this every few seconds. */
#pragma once

#include "base/json.h"
#include "node/health.h"

struct pnr_keeper_state {
	struct pnr_health health;
	char finding[768]; /* its cause, before the keeper added why it could not act on it */
	int64_t since, last_success; /* in seconds of the calendar; 0 if there is none */
	int64_t outage_began;	     /* likewise, of one that is not over */
	uint64_t checks;
	bool stopped; /* on purpose */

	/* Only saved. With these, our plugin answers Proxmox VE without touching the share. */
	uint64_t size, used, available; /* in bytes */
	bool folders_exist;

	/* Only when loaded. */
	int64_t age;	 /* in seconds; -1 if there is no file */
	bool is_current; /* the keeper is at work, so @health holds */
};

void pnr_keeper_state_load(const struct pnr_ctx *ctx, const char *id, struct pnr_keeper_state *ret);
/* For a keeper that systemd says is running. */
static inline bool pnr_keeper_is_stuck(const struct pnr_keeper_state *state)
{
	return !state->is_current && !state->stopped && state->age >= 0;
}

void pnr_keeper_state_save(const struct pnr_ctx *ctx, const char *id,
			   const struct pnr_keeper_state *state);

/* The length of an outage from PNR_OUTAGE_STATE, and who waited: until the end of the block. */
#define PNR_OUTAGE_TEXT(outage) pnr_outage_text(outage, (char[1024]){ 0 })
const char *pnr_outage_text(json_object *outage, char buffer[1024]);
