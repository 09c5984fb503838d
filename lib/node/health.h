/* The states of a storage, as the keeper and status both judge them. */
#pragma once

#include "host/mounts.h"
#include "host/share.h"

enum pnr_state {
	PNR_STARTING, /* only the keeper, before its first verdict */
	PNR_OK,
	PNR_DEGRADED,
	PNR_UNMOUNTED,
	PNR_HUNG,
	PNR_STALE,
	PNR_WRONG_EXPORT,
};

struct pnr_health {
	enum pnr_state state;
	char cause[768]; /* may also hold a warning while the state is ok */
};

const char *pnr_state_name(enum pnr_state state);
/* Whether guests can use the storage in this state. */
bool pnr_state_is_usable(enum pnr_state state);
/* Whether Proxmox VE must be kept away from the mount in this state. */
bool pnr_state_withdraws(enum pnr_state state);

struct pnr_health pnr_health_of(enum pnr_state state, const char *cause);
/* The verdict on a mount that has answered @check. */
struct pnr_health pnr_health_judge(const struct pnr_ctx *ctx, const struct pnr_storage *storage,
				   const struct pnr_mount *mount,
				   const struct pnr_share_check *check);
