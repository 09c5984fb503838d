/*
 * The one way to change a storage: propose proves a change, publish stores it in the definition,
 * and converge makes this node match it. Those two only append steps, which pnr_plan_apply() takes.
 * add, set, the plugin and the sync service are each a list of these phases.
 */
#pragma once

#include "change/plan.h"

/* Finds the settings that the request is laid over. Without this phase, there are none. */
pnr_plan_fn pnr_find_base;
/* Every refusal is here, so that no caller can miss one. It changes nothing. */
pnr_plan_fn pnr_propose;
/* Decides what happens to the live mount. Without this phase, the caller does. */
pnr_plan_fn pnr_examine_mount;
pnr_plan_fn pnr_converge;
/* In the place of converge, for a node that follows the definition later like any other. */
pnr_plan_fn pnr_try;
pnr_plan_fn pnr_register;
/* In its place, while Proxmox VE holds the lock of storage.cfg and writes the stanza itself. */
pnr_plan_fn pnr_prepare_for_stanza;
pnr_plan_fn pnr_publish;
/* After the steps: notes what the keeper would note soon. An outage or a removal may be sooner. */
pnr_plan_fn pnr_remember;

/* For sync, when a command has changed the definition while it waited for the node's lock. */
int pnr_fail_outdated(const struct pnr_plan *plan);
/* The result of add, and the part of it that tells what is mounted on @path now. */
json_object *pnr_add_result(struct pnr_plan *plan);
void pnr_add_describe_mount(const struct pnr_ctx *ctx, const char *path, json_object *report);
