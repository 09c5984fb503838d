/* What add, set and remove know of the storage's data, and write into its marker directory. */
#pragma once

#include "change/plan.h"
#include "node/marker.h"

/*
 * Where the storage lies beneath its mount point, such as "/pve"; as a rule, "". The marker is
 * there, so that no node can mount the share at another level.
 */
const char *pnr_plan_base(const struct pnr_plan *plan);
/* The marker as the mount on @path shows it, until the end of the enclosing block. */
#define PNR_PLAN_MARKER(plan, path)                                                                \
	(&(struct pnr_marker){ path, pnr_plan_base(plan), (plan)->want.storage.id })
#define PNR_SHARE_DEADLINE(plan) pnr_ctx_deadline((plan)->ctx, PNR_SHARE_MS)

/* Reads this node's trust, and the generation that holds. */
int pnr_plan_read_generation(struct pnr_plan *plan, struct pnr_error *err);
/* Looks at the share on @path. Fails if it is silent, but not for the error in @check. */
int pnr_plan_check_share(const struct pnr_plan *plan, const char *path,
			 struct pnr_share_check *check, struct pnr_error *err);
/* Whether the live mount is one of the storage's data, and so can vouch for another source. */
bool pnr_plan_holds_data(const struct pnr_plan *plan);

/* Whether a share without the marker is the wrong one, even if there is no generation. */
bool pnr_marker_is_required(const struct pnr_plan *plan);
/* Whether the share that gave the answer @check lacks what the storage's data must show. */
bool pnr_plan_misses_data(const struct pnr_plan *plan, const struct pnr_share_check *check);
/* Whether that is no fault, because the storage starts with this command. */
bool pnr_plan_starts_data(const struct pnr_plan *plan, const struct pnr_share_check *check);
int pnr_marker_refuse(const struct pnr_plan *plan, const struct pnr_share_check *check,
		      struct pnr_error *err);

/* Whether a sentinel that is made through @path shows under @base of the mount on @other. */
int pnr_sentinel_shows(const struct pnr_plan *plan, const char *path, const char *other,
		       const char *base);

/* Notes that the plan's @proven source shows its generation. */
void pnr_plan_trust(struct pnr_plan *plan);
int pnr_plan_undo_trust(struct pnr_plan *plan, struct pnr_error *err);

/* These act on the live mount of a new storage. The generation comes once nothing can fail. */
int pnr_marker_make(struct pnr_plan *plan, struct pnr_error *err);
int pnr_marker_undo(struct pnr_plan *plan, struct pnr_error *err);
/* Fails with "wrong-share" if another node has been quicker, and with other data. */
int pnr_plan_start_generation(struct pnr_plan *plan, struct pnr_error *err);
/* A generation for the share at @address, to follow all that the cluster has had. */
struct pnr_generation pnr_plan_next_generation(struct pnr_plan *plan, const char *address);
/* pnr_generation_start() through @path, which also takes up a quicker node's if it shows. */
int pnr_plan_put_generation(struct pnr_plan *plan, const char *path, struct pnr_generation *next,
			    struct pnr_error *err);
