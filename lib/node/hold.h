/*
 * The hold: what a node knows about an outage of one set of connections, from the first doubt until
 * the writes from that time have been sent or discarded. Each of the storages has a copy in /run,
 * so the hold and its fence outlive any keeper.
 */
#pragma once

#include "base/file.h"
#include "base/json.h"
#include "host/disk-users.h"
#include "host/superblock.h"
#include "node/health.h"
#include "pve-config/guests.h"

#define PNR_ABANDON_COMMAND "pve-nfs-rdma abandon %s"
#define PNR_RELEASE_COMMAND "pve-nfs-rdma release %s"

/* What had a guest's disk open for writing when the path failed. */
struct pnr_writer {
	struct pnr_disk_user user;
	bool has_ended;
	bool has_stamp;
	int64_t stamp; /* of the guest's configuration on this node, while it was known to run here
			*/
	char left_for[PNR_NODE_NAME_SIZE]; /* the other node on which it has been seen, if any */
	bool is_released;		   /* on the administrator's word */
	bool is_suspect;		   /* its writes must not be sent */

	/* Not saved, as each is only worth something while it is new. */
	enum pnr_stay {
		PNR_STAY_UNASKED,
		PNR_STAY_PROVEN, /* a quorate /etc/pve shows the guest as it was */
		PNR_STAY_UNPROVEN,
	} stay;
	bool may_write; /* see pnr_superblock_may_write() */
};

/* Start from { 0 }. */
struct pnr_hold {
	enum pnr_hold_phase {
		PNR_NO_HOLD,
		PNR_HOLDING,   /* nothing has allowed the writes to be sent yet */
		PNR_SENDING,   /* the fence is down, and they have yet to finish */
		PNR_ABANDONED, /* the fence stays until the superblocks are gone */
	} phase;
	char group[80];
	pnr_deadline began;
	char fenced[256]; /* addresses, joined by commas */
	struct {
		struct pnr_held_mount {
			char id[PNR_ID_MAX + 1]; /* "" for a child file system */
			char path[PATH_MAX];
			struct pnr_superblock superblock;
		} * items;
		size_t count;
	} mounts;
	struct {
		struct pnr_writer *items;
		size_t count;
	} writers;

	bool has_writers_listed;
	bool is_sealed; /* behind the fence, no connection is established or being made */
	bool is_dead;	/* for long enough to make the storages inactive; see @silence */
	bool has_path;	/* the writes could be sent now */
	struct pnr_error silence;
	/* Each is "" if there is nothing to say. */
	char weakness[256];   /* why a guest cannot be taken over safely */
	char bystanders[256]; /* other users of RDMA that the fence stops */
	char holders[512];    /* what used the shares when they were abandoned */
};

/* Take this around each load, change and save. Returns a descriptor or a negative errno. */
int pnr_hold_lock(struct pnr_error *err);
/* Leaves @hold as it is, and returns false, if the storage has none. */
bool pnr_hold_load(const struct pnr_ctx *ctx, const char *id, struct pnr_hold *hold);
/* A copy that cannot be written is removed, as is that of a hold in the phase PNR_NO_HOLD. */
int pnr_hold_save(const struct pnr_ctx *ctx, const struct pnr_hold *hold);
void pnr_drop_hold(struct pnr_hold *hold);
/* The IDs of the storages that have a hold on this node. */
struct pnr_paths pnr_holds_list(void);
/* Whether any hold of this node wants the fence before @address. */
bool pnr_holds_fence(const char *address);

bool pnr_hold_has_suspects(const struct pnr_hold *hold);
bool pnr_hold_can_discard(const struct pnr_ctx *ctx, const struct pnr_hold *hold);
/* "VM 100", "CT 101": until the end of the enclosing block. */
#define PNR_USER_NAME(user)                                                                        \
	PNR_FMT("%s %u", (user)->kind == PNR_USER_PROCESS ? "VM" : "CT", (user)->vmid)

/*
 * PNR_FAULT_NONE unless the hold of @id keeps the storage inactive. The fault PNR_FAULT_HUNG only
 * says that the path is dead, which a check that answers refutes.
 */
struct pnr_health pnr_hold_health(const struct pnr_ctx *ctx, const char *id);
/*
 * Refuses a change of @storage while its hold waits for the administrator. If the change @mounts
 * it, so does another storage's hold whose fence is in the way.
 */
int pnr_holds_allow(const struct pnr_ctx *ctx, const struct pnr_storage *storage, bool mounts,
		    const char *what, struct pnr_error *err);

/* Whether a guest of a storage that hangs may be started on another node. These are promised. */
#define PNR_TAKEOVER_SAFE "safe"
#define PNR_TAKEOVER_NOT_YET "not-yet"
#define PNR_TAKEOVER_RESET "reset"

struct pnr_takeover {
	const char *answer;
	char advice[512];
};

struct pnr_takeover pnr_takeover_of(const struct pnr_ctx *ctx, const char *id);
/* Gives a @health with the fault PNR_FAULT_HUNG that advice as its remedy. */
void pnr_takeover_advise(const struct pnr_ctx *ctx, const char *id, struct pnr_health *health);
