/* How add and remove go by the cluster's definition of a storage, and what they note in it. */
#pragma once

#include "change/plan.h"

/* Reads the definitions. One that cannot be read or used is only warned of. */
int pnr_plan_read_definitions(struct pnr_plan *plan, struct pnr_error *err);
/* The same for remove. */
int pnr_plan_read_removal(struct pnr_plan *plan, struct pnr_error *err);
/* The same, and has add start from what the definition says for this node. */
int pnr_plan_follow(struct pnr_plan *plan, struct pnr_error *err);

/* Whether the storage @id, which shares this one's connections, is getting the same nconnect. */
bool pnr_plan_changes_along(const struct pnr_plan *plan, const char *id);
/* Whether the request asks for any of the mount's settings. */
bool pnr_request_has_settings(const struct pnr_request *request);

/* Notes in the definition how this node differs after the add or the remove. It comes last. */
void pnr_step_define(struct pnr_plan *plan);
/* Adds to the result of add what this node alone has been given. */
void pnr_plan_report_scope(const struct pnr_plan *plan, json_object *report);

/* Appends the definition of @id as it is and as @change would leave it, to show in a step. */
void pnr_plan_preview(struct pnr_plan *plan, const char *id, pnr_definition_change_fn *change,
		      struct pnr_text *before, struct pnr_text *after);
