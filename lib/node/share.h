/* One NFS mount point of this node: where it is written down, what is mounted, and who needs it. */
#pragma once

#include "fstab-gen/fstab.h"
#include "host/mounts.h"
#include "node/guard.h"
#include "node/units.h"
#include "pve-config/config.h"
#include "pve-config/guests.h"

enum pnr_kind {
	PNR_MANAGED,	/* it has our fstab line, or at least our stanza */
	PNR_HAND_MADE,	/* someone else's fstab line or mount unit */
	PNR_PVE_NFS,	/* Proxmox VE's own type nfs */
	PNR_MOUNT_ONLY, /* mounted by hand */
};

/* What Proxmox VE makes of a managed storage on this node. */
enum pnr_registration {
	PNR_REGISTRATION_UNKNOWN, /* /etc/pve cannot be read, or may be out of date */
	PNR_REGISTERED,
	PNR_NEVER_REGISTERED, /* add --no-register */
	PNR_REMOVED,
	PNR_DISABLED,
	PNR_OTHER_NODES,
};

/* How Proxmox VE uses a share. It holds no pointer, so a child can read it for the keeper. */
struct pnr_use {
	enum pnr_registration registration;
	char base[PNR_BASE_SIZE];
	char folders[4096]; /* of every storage on it: relative, and joined by commas */
	struct pnr_add_flags {
		bool adopt, all_nodes, no_register;
	} add_flags;	   /* see PNR_ADD_COMMAND() */
	bool id_is_taken;  /* by a storage of Proxmox VE that lies elsewhere */
	bool lacks_plugin; /* it has our own type, which Proxmox VE does not know here */
	bool holds_guests;
	bool needs_writing; /* for guest disks or backups */
};

/* All that would miss a share. Only @storages is known before pnr_node_find_dependents(). */
struct pnr_dependents {
	struct {
		const struct pnr_stanza **items;
		size_t count;
	} storages; /* those with their directory on it, other than its own */
	struct {
		struct pnr_dependent_guest {
			const struct pnr_guest *guest;
			bool needs_it; /* to start on this node */
		} * items;
		size_t count;
	} guests; /* of the whole cluster, running or not */
	/* Each joined by ", ". */
	struct pnr_text jobs; /* backups and mappings that name a path or another storage */
	struct pnr_text jobs_by_id;
	struct pnr_text folders; /* of storages that lie elsewhere, and lead here through a link */
	struct pnr_text lines;	 /* of fstab, that mount something from it or beneath it */
};

struct pnr_share {
	enum pnr_kind kind;
	const char *name;	    /* the ID of its storage, or else its path */
	struct pnr_storage storage; /* the ID is "" unless it is managed */
	struct pnr_error error;	    /* has a code if only the ID and the path could be read */
	const char *options;	    /* as they are written */
	/* Each may be NULL. */
	const struct pnr_fstab_entry *line;
	const struct pnr_unit *unit; /* in place of a line */
	const struct pnr_stanza *stanza;
	const struct pnr_mount *mount; /* the topmost, which need not be NFS */
	struct pnr_use use;
	struct pnr_dependents dependents;
};

/* "active", "removed" and so on; NULL if it is not known. */
const char *pnr_registration_name(enum pnr_registration registration);
/* Whether Proxmox VE once used the storage on this node, and has been told not to. */
bool pnr_registration_has_ended(enum pnr_registration registration);

/* As it is mounted, or else as it would be. Such a share has no marker, and needs none. */
bool pnr_share_is_read_only(const struct pnr_share *share);
/* Where the marker lies in a managed @share. Returns whether this node has ever seen it. */
bool pnr_share_marker_base(const struct pnr_ctx *ctx, const struct pnr_share *share,
			   char ret[PNR_BASE_SIZE]);

/* The add that brings @share in order, until the end of the enclosing block. */
#define PNR_ADD_COMMAND(share) pnr_share_add_command(share, (char[1024]){ 0 })
const char *pnr_share_add_command(const struct pnr_share *share, char buffer[1024]);
#define PNR_REMOVE_COMMAND(share) PNR_FMT("pve-nfs-rdma remove %s --this-node", (share)->name)
/* Whether @own, or another storage on @share, has any of the comma-separated content @types. */
bool pnr_share_holds(const struct pnr_share *share, const struct pnr_stanza *own,
		     const char *types);
/* Whether @inner, a storage on @share, has no guard, or one that the keeper cannot withdraw. */
bool pnr_share_must_guard(const struct pnr_share *share, const struct pnr_stanza *inner);
