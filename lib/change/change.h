/* The jobs that change a storage. All are safe to repeat, and pve-nfs-rdma-formats(5) has their
 * results.
 */
#pragma once

#include "change/plan.h"

/* Checks the request's stanza flags against a version of Proxmox VE. */
int pnr_validate_stanza_flags(const struct pnr_request *request, pnr_pve_version version,
			      struct pnr_error *err);

int pnr_add_report(const struct pnr_ctx *ctx, const struct pnr_request *request, json_object **ret,
		   struct pnr_error *err);
/* The same, but what is given holds for every node. The others have yet to follow. */
int pnr_add_for_every_node(const struct pnr_ctx *ctx, const struct pnr_request *request,
			   enum pnr_trial trial, json_object **ret, struct pnr_error *err);
/* Tries the request on this node, and publishes it. Every node has yet to follow. */
int pnr_set_start(const struct pnr_ctx *ctx, const struct pnr_request *request,
		  enum pnr_trial trial, json_object **ret, struct pnr_error *err);

int pnr_remove_report(const struct pnr_ctx *ctx, const struct pnr_request *request,
		      json_object **ret, struct pnr_error *err);
/* For the whole cluster. The nodes that still have the storage clean up by themselves. */
int pnr_remove_for_cluster(const struct pnr_ctx *ctx, const struct pnr_request *request,
			   json_object **ret, struct pnr_error *err);
/* That clean-up. It fails with "no-definition" if it is no longer due. */
int pnr_clean_up(const struct pnr_ctx *ctx, const char *id, struct pnr_error *err);
