/*
 * Under a delegation, the kernel keeps a file's locks to itself. Away from the mounted address it
 * refuses the server's recall, the server takes the delegation by force, and whoever held a lock
 * gets EIO. Proxmox VE's QEMU holds none, but programs in containers do.
 *
 * These use the mounts, so call them in a child that can be abandoned.
 */
#pragma once

#include "failover/group.h"

/* Opens the new file @name a few times. Fails with the code "delegations" if it was given one. */
int pnr_delegations_try(const struct pnr_group *group, const struct pnr_mount *mount,
			const char *name, struct pnr_error *err);
/* Fails with the code "delegation-held" if a process has a file open under an earlier one. */
int pnr_delegations_find_held(const struct pnr_group *group, struct pnr_error *err);
