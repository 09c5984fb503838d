/* The marker on a share, which proves that every node has mounted the same data. */
#pragma once

#include "change/plan.h"
#include "host/share.h"

/*
 * Where the storage lies beneath its mount point, such as "/pve"; as a rule, "". The marker is
 * there, so that no node can mount the share at another level.
 */
const char *pnr_plan_base(const struct pnr_plan *plan);

/* Looks at the share on @path. Fails if it is silent, but not for the error in @check. */
int pnr_plan_check_share(const struct pnr_plan *plan, const char *path,
			 struct pnr_share_check *check, struct pnr_error *err);

/* Whether a share without the marker is the wrong one, when storage.cfg has @stanza. */
bool pnr_marker_is_required(const struct pnr_plan *plan, const struct pnr_stanza *stanza);
int pnr_marker_refuse(const struct pnr_plan *plan, struct pnr_error *err);

/*
 * Makes a folder that nobody has seen in the storage that is mounted on @path, and looks for it
 * under @base of the mount on @other. 1 if it shows there, 0 if not, or a negative errno.
 */
int pnr_sentinel_shows(const struct pnr_plan *plan, const char *path, const char *other,
		       const char *base);

int pnr_marker_make_at(const struct pnr_plan *plan, const char *path, struct pnr_error *err);
/* These two act on the storage's live mount. */
int pnr_marker_make(struct pnr_plan *plan, struct pnr_error *err);
int pnr_marker_remove(const struct pnr_plan *plan, pnr_deadline deadline, struct pnr_error *err);
/* Whether another add has found the marker, which proves that it sees this same share. */
bool pnr_marker_is_claimed(const struct pnr_plan *plan);
/* Removes the marker if this plan has made it, and nobody else relies on it. */
int pnr_marker_undo(struct pnr_plan *plan, struct pnr_error *err);
