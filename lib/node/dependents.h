/* Who uses a storage. A share that nobody on this node uses is idle, and may be remounted. */
#pragma once

#include "base/json.h"
#include "node/node.h"
#include "pve-config/guests.h"

/* Start from { 0 }. */
struct pnr_dependents {
	struct pnr_guests guests; /* of the whole cluster, running or not */
	/* Each joined by ", ". */
	struct pnr_text active_guests; /* running or locked on this node */
	struct pnr_text holders;       /* see pnr_holders_find() */
};

int pnr_dependents_find(const struct pnr_node *node, const char *id, const char *path,
			struct pnr_dependents *dependents, struct pnr_error *err);
void pnr_drop_dependents(struct pnr_dependents *dependents);

bool pnr_dependents_idle(const struct pnr_dependents *dependents);
/* The active guests if there are any, since they are what holds the mount; else the holders. */
const char *pnr_dependents_text(const struct pnr_dependents *dependents);
/* The active guests, as an array of VMIDs. */
json_object *pnr_dependents_vmids(const struct pnr_node *node,
				  const struct pnr_dependents *dependents);

/* "VM 100" or "CT 101", until the end of the enclosing block. */
#define PNR_GUEST_NAME(guest) PNR_FMT("%s %u", (guest)->container ? "CT" : "VM", (guest)->vmid)
