/* What add and set must see to for a stanza of our plugin's type. */
#pragma once

#include "change/plan.h"

/* Refuses a change to or from that type which would lose the stanza, or share what is not shared.
 */
int pnr_validate_type(struct pnr_plan *plan, struct pnr_error *err);
/*
 * Whether Proxmox VE asks for a storage that this node is not to use, as it is disabled or meant
 * for others. Its server may be out of reach from here, so the nodes that use it will try it.
 */
bool pnr_plan_is_for_others(const struct pnr_plan *plan);
