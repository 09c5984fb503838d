/* Drift: what a plain add would do for a managed storage, short of what needs the server. */
#pragma once

#include "cluster/definition-file.h"
#include "node/verdict.h"

struct pnr_drift {
	json_object *texts;	 /* an array */
	json_object *definition; /* how the node stands to it, as status shows that */
	bool linked;		 /* the guard link is right, and in place */
	/* "running", "stopped", "stuck", or "unknown" if systemd does not answer either */
	const char *keeper;
	char command[1024]; /* that ends the drift; "" if there is none */
};

void pnr_drift_find(struct pnr_node *node, const struct pnr_definitions *definitions,
		    const struct pnr_share_verdict *verdict, struct pnr_drift *ret);

/* Of the storage @id on a node that stays out of it on purpose. Else its fault is PNR_FAULT_NONE.
 */
struct pnr_health pnr_left_out_health(const struct pnr_node *node,
				      const struct pnr_definitions *definitions, const char *id);

static inline void pnr_drop_drift(struct pnr_drift *drift)
{
	json_object_put(drift->texts);
	json_object_put(drift->definition);
}
