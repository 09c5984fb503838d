/* Who depends on a share. A share that nobody on this node uses is idle, and may be remounted. */
#pragma once

#include "base/json.h"
#include "node/node.h"

/* Reads the guests and jobs, and completes the dependents of every share, unless it has. */
int pnr_node_find_dependents(struct pnr_node *node, struct pnr_error *err);

/* Joins into @ret, by ", ", the guests that this node starts at boot and that need @share. */
void pnr_share_boot_guests(const struct pnr_node *node, const struct pnr_share *share,
			   struct pnr_text *ret);
bool pnr_share_has_boot_guests(const struct pnr_node *node, const struct pnr_share *share);
/* Whether there are such guests, or may be some later because it holds guest disks. */
bool pnr_share_is_needed_at_boot(const struct pnr_node *node, const struct pnr_share *share);

/* Whether @guest belongs to this node. */
bool pnr_guest_is_local(const struct pnr_node *node, const struct pnr_guest *guest);

/* Likewise, the guests of @share that belong to the node @name, or that are at work here. */
void pnr_share_guests_on(const struct pnr_share *share, const char *name, struct pnr_text *ret);
void pnr_share_active_guests(const struct pnr_node *node, const struct pnr_share *share,
			     struct pnr_text *ret);

/* What uses a share on this node now, each joined by ", ". Start from { 0 }. */
struct pnr_activity {
	struct pnr_text guests;	 /* running, or locked on this node */
	struct pnr_text holders; /* see pnr_holders_find() */
};

/* This reads all of /proc. */
int pnr_share_activity(const struct pnr_node *node, const struct pnr_share *share,
		       struct pnr_activity *ret, struct pnr_error *err);
void pnr_drop_activity(struct pnr_activity *activity);
bool pnr_is_idle(const struct pnr_activity *activity);
/* The guests if there are any, since they are what holds the mount; else the holders. */
const char *pnr_activity_text(const struct pnr_activity *activity);
/* The same guests, as an array of VMIDs. */
json_object *pnr_share_active_vmids(const struct pnr_node *node, const struct pnr_share *share);

/* Start from { 0 }. */
struct pnr_guest_locks {
	int *items;
	size_t count;
};

/*
 * Until @locks is dropped, a guest of @share that is started waits for its lock. One may have
 * started just before, so look again whether the share is idle.
 */
int pnr_share_hold_back_guests(const struct pnr_ctx *ctx, const struct pnr_share *share,
			       struct pnr_guest_locks *locks, struct pnr_error *err);
void pnr_drop_guest_locks(struct pnr_guest_locks *locks);
