/* --accept-share: a share becomes the storage's data. If it may be a copy, that is a move. */
#pragma once

#include "change/plan.h"
#include "cluster/challenge.h"

/* Whether this node's keeper is there to answer a challenge. */
bool pnr_plan_keeper_answers(const struct pnr_plan *plan);
/* Fails if a guest uses the storage on this node or, if it @asks_others, on any that is online. */
int pnr_plan_refuse_guests(struct pnr_plan *plan, bool asks_others, struct pnr_error *err);
/* Refuses a move before any node has stopped. @tally is of a challenge just made, or NULL. */
int pnr_plan_check_move(struct pnr_plan *plan, const struct pnr_tally *tally,
			struct pnr_error *err);
/* Gives the share on @path, which pnr_validate_source() has passed, the marker and generation. */
int pnr_plan_accept(struct pnr_plan *plan, const char *path, struct pnr_error *err);
/* Notes in the generation that its data has the new source, which the trial has proven. */
int pnr_plan_record_source(const struct pnr_plan *plan, struct pnr_error *err);
void pnr_warn_of_untried_source(struct pnr_plan *plan);
