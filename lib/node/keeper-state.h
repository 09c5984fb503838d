/* What a storage's keeper has last seen. It saves this every few seconds. */
#pragma once

#include "node/health.h"

struct pnr_keeper_state {
	struct pnr_health health;
	int64_t since, last_success; /* in seconds of the calendar; 0 if there is none */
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
