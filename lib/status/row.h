/* One storage in the result of status. */
#pragma once

#include "base/json.h"
#include "node/health.h"
#include "node/node.h"

struct pnr_row {
	const char *id;
	const struct pnr_fstab_entry *line; /* NULL if add has not run on this node */
	struct pnr_storage storage;
	struct pnr_error line_error; /* with an empty code if the line could be read */
	const struct pnr_mount *mount;

	struct pnr_task task;
	struct pnr_share_check check;
	bool answered;
	/* While the check waited in vain: */
	bool is_queued;	     /* this mount got other work done */
	bool server_replies; /* its connections, which other mounts may share, carried replies */
};

json_object *pnr_row_report(const struct pnr_node *node, const struct pnr_row *row);
/* Adds what the kernel says of an NFS mount. A NULL @mount gives the same members, empty. */
void pnr_mount_report(const struct pnr_ctx *ctx, const struct pnr_mount *mount,
		      json_object *report);
