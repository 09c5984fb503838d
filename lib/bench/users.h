/* The guests that a benchmark would slow down. */
#pragma once

#include "bench/target.h"

/*
 * Fails if a guest runs on this node from the target's share, through whichever mount or storage.
 * Guests of other nodes earn a warning, since this node cannot see whether they run.
 */
int pnr_users_check(struct pnr_node *node, const struct pnr_target *target, struct pnr_error *err);
