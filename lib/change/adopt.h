/* What add takes over from a set-up that someone else has made. */
#pragma once

#include "change/plan.h"

/*
 * Starts the plan's storage from its own line, from an nfs: stanza or, with --adopt, from whatever
 * mounts its path. Options that our line cannot keep are joined into @dropped.
 */
int pnr_inherit(struct pnr_plan *plan, struct pnr_text *dropped, struct pnr_error *err);
/* For an --adopt that has found no source: a warning if one was given, and else an error. */
int pnr_explain_nothing_to_adopt(struct pnr_plan *plan, struct pnr_error *err);

/*
 * Moves the dependencies among the @dropped options, and those of the units that are adopted, to
 * the plan's kept ordering.
 */
int pnr_keep_ordering(struct pnr_plan *plan, struct pnr_text *dropped, struct pnr_error *err);
