/* The one verdict on a share, which the keeper, status, doctor, add and the guest hook all use. */
#pragma once

#include "node/check.h"

enum pnr_state {
	PNR_STARTING, /* only the keeper, before its first verdict */
	PNR_OK,
	PNR_DEGRADED,
	PNR_UNMOUNTED,
	PNR_HUNG,
	PNR_STALE,
	PNR_WRONG_EXPORT,
};

enum pnr_fault {
#define FAULT(symbol, name, state) PNR_FAULT_##symbol,
#include "node/faults.def"
#undef FAULT
	PNR_FAULT_COUNT,
};

#define PNR_READ_ONLY_REMEDY                                                                       \
	"on the server, see whether the file system has turned read-only, as it does after disk "  \
	"errors, or the export lacks write access for this node"

/* The texts are safe to print. */
struct pnr_health {
	enum pnr_state state;
	enum pnr_fault fault; /* may be a mere warning, while the state is ok */
	char cause[768];
	char remedy[512];
	char command[512];    /* what to run next, if there is such a command */
	bool could_not_check; /* the keeper, so this is no news of the share */
};

const char *pnr_state_name(enum pnr_state state);
/* "" for none. */
const char *pnr_fault_name(enum pnr_fault fault);
/* Whether guests can use the storage in this state. */
bool pnr_state_is_usable(enum pnr_state state);
/* Whether Proxmox VE must be kept away from the mount in this state. */
bool pnr_state_withdraws(enum pnr_state state);

struct pnr_health pnr_health_of(enum pnr_fault fault, const char *cause, const char *remedy,
				const char *command);
/* With the advice to run doctor. */
struct pnr_health pnr_health_unexplained(const struct pnr_share *share, enum pnr_fault fault,
					 const char *cause);
/* With the advice to have it mounted again. */
struct pnr_health pnr_health_needs_remount(const struct pnr_share *share, enum pnr_fault fault,
					   const char *cause);
/* PNR_FAULT_STARTING, which says nothing of the share, if there is no such fault. */
enum pnr_fault pnr_fault_find(const char *name, const char *state);

/* These two need no check, and give PNR_FAULT_NONE if all is well. */
struct pnr_health pnr_registration_health(const struct pnr_share *share);
struct pnr_health pnr_connections_health(const struct pnr_ctx *ctx, const struct pnr_mounts *mounts,
					 const struct pnr_share *share);

/* Whether other mounts keep @share's from getting the number of connections that it asks for. */
bool pnr_waits_for_neighbours(const struct pnr_ctx *ctx, const struct pnr_mounts *mounts,
			      const struct pnr_share *share);

/* How to make @storage's source the storage's data, until the end of the enclosing block. */
#define PNR_ACCEPT_ADVICE(storage) pnr_accept_advice(storage, (char[512]){ 0 })
const char *pnr_accept_advice(const struct pnr_storage *storage, char buffer[512]);
/* Of a storage whose nodes were found on different data. @sides, which may be "", names them. */
struct pnr_health pnr_split_health(const char *id, const char *sides);

/* The verdict on a share whose @check has answered. */
struct pnr_health pnr_health_judge(const struct pnr_mounts *mounts, const struct pnr_check *check);
