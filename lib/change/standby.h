/* What add and set do about standbys. */
#pragma once

#include "change/plan.h"

/* A new storage takes the standbys of those that it shares its connections with. */
int pnr_resolve_standby(struct pnr_plan *plan, struct pnr_error *err);
void pnr_warn_of_standbys(struct pnr_plan *plan);

/* If the plan brings standbys or changes what they lead to, proves them on the mount at @path. */
int pnr_plan_prove_standbys(struct pnr_plan *plan, const char *path, struct pnr_error *err);
/* The same as a step, on the storage's own mount. */
void pnr_step_standbys(struct pnr_plan *plan);

/* For remove. */
void pnr_step_remove_proof(struct pnr_plan *plan);
