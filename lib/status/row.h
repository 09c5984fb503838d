/* One storage in the result of status. */
#pragma once

#include "cluster/definition-file.h"
#include "node/verdict.h"

/* The node's dependents must have been found, unless the storage is ok. */
json_object *pnr_row_report(struct pnr_node *node, const struct pnr_definitions *definitions,
			    const struct pnr_share_verdict *verdict);
/* Adds what the kernel says of an NFS mount. A NULL @mount gives the same members, empty. */
void pnr_mount_report(const struct pnr_ctx *ctx, const struct pnr_mount *mount,
		      json_object *report);
