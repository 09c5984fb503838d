/* Files that last until the next boot. Each is a hint: everything works without it. */
#pragma once

#include "base/ctx.h"
#include "base/json.h"

#define PNR_RUNTIME_FOLDER "/run/pve-nfs-rdma"

#define PNR_MOUNT_STATE "mount"		/* how the share was mounted */
#define PNR_KEEPER_STATE "keeper"	/* what the keeper last saw */
#define PNR_OUTAGE_STATE "outage"	/* the last outage */
#define PNR_WAITING_STATE "waiting"	/* the guests that ran at its start */
#define PNR_LOCKS_STATE "locks"		/* who has lost locks */
#define PNR_SYNC_STATE "sync"		/* why it could not follow its definition */
#define PNR_FAILOVER_STATE "failover"	/* what its addresses are doing */
#define PNR_HOLD_STATE "hold"		/* no hint: see hold.h. It outlives its storage */
#define PNR_HANDOVER_STATE "handover"	/* what has become of the HA guests, and why */
#define PNR_SWITCH_STATE "switch"	/* a request to move it */
#define PNR_EDIT_STATE "edit"		/* Proxmox VE may have deleted keys unseen by our plugin */
#define PNR_TRUST_STATE "trust"		/* which data it may use */
#define PNR_BARRED_STATE "barred"	/* its link must stay away */
#define PNR_NEWS_STATE "news"		/* its keeper should read /etc/pve now */
#define PNR_NO_PLUGIN_STATE "no-plugin" /* of the node: Proxmox VE does not load our plugin */

/* NULL if there is none. */
json_object *pnr_state_file_load(const struct pnr_ctx *ctx, const char *id, const char *kind);
int pnr_state_file_save(const struct pnr_ctx *ctx, const char *id, const char *kind,
			json_object *state);
/* The seconds since it was saved, or -1. */
int64_t pnr_state_file_age(const struct pnr_ctx *ctx, const char *id, const char *kind);
/* Returns whether there was one. */
bool pnr_state_file_remove(const struct pnr_ctx *ctx, const char *id, const char *kind);
void pnr_state_files_remove(const struct pnr_ctx *ctx, const char *id);

/*
 * Whether the storage has failed to follow its definition. That needs no /etc/pve, because the
 * sync service forgets a failure as soon as it sees another definition.
 */
bool pnr_sync_has_failed(const struct pnr_ctx *ctx, const char *id, struct pnr_error *why);

/* Opens a file for flock(), which only root can take. Returns a descriptor or a negative errno. */
int pnr_runtime_lock_open(const char *name);
bool pnr_runtime_lock_exists(const char *name);
