/* The mark on a share, which proves that every node has mounted the same data. */
#pragma once

#include "host/share.h"
#include "storage/plan.h"

/* Looks at the share on @path. Fails if it is silent, but not for the error in @look. */
int pnr_plan_look(const struct pnr_plan *plan, const char *path, struct pnr_look *look,
		  struct pnr_error *err);

/* Whether a share without the mark is the wrong one, when storage.cfg has @stanza. */
bool pnr_mark_is_required(const struct pnr_plan *plan, const struct pnr_stanza *stanza);
int pnr_mark_refuse(const struct pnr_plan *plan, struct pnr_error *err);

/* These two act on the storage's live mount. */
int pnr_mark_make(struct pnr_plan *plan, struct pnr_error *err);
int pnr_mark_remove(const struct pnr_plan *plan, pnr_deadline deadline, struct pnr_error *err);
/* Removes the mark if this plan has made it. */
int pnr_mark_undo(struct pnr_plan *plan, struct pnr_error *err);
