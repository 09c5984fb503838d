/* What add wants: the request, laid over what the node and the cluster already have. */
#pragma once

#include "change/plan.h"

/* Fills in the plan's storage, and what it adopts. */
int pnr_wish_storage(struct pnr_plan *plan, struct pnr_error *err);

/* Fills in the plan's stanza and folders. Call it again after the storage has changed. */
int pnr_wish_stanza(struct pnr_plan *plan, struct pnr_error *err);
/* Whether storage.cfg, as it was observed, differs from the wish. */
bool pnr_wish_changes(const struct pnr_plan *plan);
/* Gives @config with the wished stanza. It may have changed since it was observed. */
int pnr_wish_edit(const struct pnr_plan *plan, const struct pnr_config *config,
		  struct pnr_text *ret, struct pnr_error *err);

/* Checks the request's stanza flags against a version of Proxmox VE. */
int pnr_wish_check_flags(const struct pnr_request *request, pnr_pve_version version,
			 struct pnr_error *err);
