/* What add wants: the request, laid over what the node and the cluster already have. */
#pragma once

#include "change/plan.h"

/* Fills in the plan's storage, and what it adopts. */
int pnr_resolve_storage(struct pnr_plan *plan, struct pnr_error *err);

/* Fills in the plan's stanza and folders. Call it again after the storage has changed. */
int pnr_resolve_stanza(struct pnr_plan *plan, struct pnr_error *err);
/* The boot wait follows the content of @own and what else needs the share, unless it was chosen. */
void pnr_resolve_boot_wait(struct pnr_plan *plan, const struct pnr_stanza *own);
/* What is_mountpoint should become for @inner, a storage within the share; NULL to leave it. */
const char *pnr_guard_for_inner(const struct pnr_plan *plan, const struct pnr_stanza *inner,
				const struct pnr_stanza *own, char buffer[PATH_MAX]);
/* Whether storage.cfg, as it was observed, differs from the desired state. */
bool pnr_stanza_changes(const struct pnr_plan *plan);
/* Gives @config with the desired stanza. It may have changed since it was observed. */
int pnr_edit_stanza(const struct pnr_plan *plan, const struct pnr_config *config,
		    struct pnr_text *ret, struct pnr_error *err);

/* Checks the request's stanza flags against a version of Proxmox VE. */
int pnr_validate_stanza_flags(const struct pnr_request *request, pnr_pve_version version,
			      struct pnr_error *err);
