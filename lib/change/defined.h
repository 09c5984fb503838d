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
/* The settings that the definition will have, as a new object. */
json_object *pnr_plan_cluster_settings(const struct pnr_plan *plan);
/* Those that the node @name has reported for the storage @id, or NULL. */
json_object *pnr_plan_reported_settings(const struct pnr_plan *plan, const char *name,
					const char *id);
/* Defining a storage changes no node, so each keeps what it has, but for the @changes. */
void pnr_plan_define_as_found(const struct pnr_plan *plan, struct pnr_definition *definition,
			      json_object *settings, json_object *changes);

/* Notes in the definition how this node differs after the add or the remove. It comes last. */
void pnr_step_define(struct pnr_plan *plan);
/* Tells the cluster that a definition which was untried has worked on this node. */
void pnr_step_end_trial(struct pnr_plan *plan);
/* Adds to the result of add what this node alone has been given. */
void pnr_plan_report_scope(const struct pnr_plan *plan, json_object *report);

/* Appends the definition of @id as it is and as @change would leave it, to show in a step. */
void pnr_plan_preview(struct pnr_plan *plan, const char *id, pnr_definition_change_fn *change,
		      struct pnr_text *before, struct pnr_text *after);
