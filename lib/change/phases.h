/*
 * The one way to change a storage: propose proves a change, publish stores it in the definition,
 * and converge makes this node match it. Those two only append steps, which pnr_plan_apply() takes.
 * add, set, the plugin and the sync service are each a list of these phases.
 */
#pragma once

#include "change/plan.h"

/* propose.c */
/* Finds the settings that the request is laid over. Without this phase, there are none. */
pnr_phase_fn pnr_find_base;
/* Every refusal is here, so that no caller can miss one. It changes nothing. */
pnr_phase_fn pnr_propose;

/* ask-server.c */
/* Settles the version, the transport and whether the share is read-only. */
pnr_phase_fn pnr_ask_server;

/* converge.c */
/* Decides what happens to the live mount. Without this phase, the caller does. */
pnr_phase_fn pnr_examine_mount;
pnr_phase_fn pnr_converge;
/* The steps of that alone, which status shows as drift. */
void pnr_converge_steps(struct pnr_plan *plan);
/* After the steps: notes what the keeper would note soon. An outage or a removal may come sooner.
 */
pnr_phase_fn pnr_remember;

/* set.c */
/* In the place of converge, for a node that follows the definition later like any other. */
pnr_phase_fn pnr_try;

/* steps-stanza.c */
pnr_phase_fn pnr_register;
/* In its place, while Proxmox VE holds the lock of storage.cfg and writes the stanza itself. */
pnr_phase_fn pnr_prepare_for_stanza;

/* publish.c */
pnr_phase_fn pnr_publish;
/* The definition as that would leave it. */
struct pnr_definition pnr_plan_draft(const struct pnr_plan *plan);
/* Fails if the storage has been removed since the plan has read its @definition. */
int pnr_check_not_removed(const struct pnr_plan *plan, const struct pnr_definition *definition,
			  struct pnr_error *err);
/* For sync, when a command has changed the definition while it waited for the node's lock. */
int pnr_fail_outdated(const struct pnr_plan *plan, struct pnr_error *err);
/* For a change of this node alone, which holds although it could not be published. */
void pnr_warn_unpublished(struct pnr_plan *plan, const struct pnr_error *fault);
/* Appends @definition in lines, to show in a step. */
void pnr_definition_show(const struct pnr_definition *definition, struct pnr_text *text);
