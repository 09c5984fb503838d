/* What add refuses, each time with the remedy. */
#pragma once

#include "change/plan.h"

/* A mount point that is taken, or unsafe. This comes before anything looks at that path. */
int pnr_validate_path(struct pnr_plan *plan, struct pnr_error *err);
/* Settings that would put data at risk. */
int pnr_validate_settings(struct pnr_plan *plan, struct pnr_error *err);
/* Fails at a name in --nodes that is known to be no member's. */
int pnr_check_node_names(const struct pnr_plan *plan, struct pnr_error *err);
/* Options that cannot work. Those that only do harm are warned of, when they are written. */
int pnr_validate_line(struct pnr_plan *plan, struct pnr_error *err);
/* Whether the kernel would give @other and the plan's storage one set of connections. */
bool pnr_plan_shares_client(const struct pnr_plan *plan, const struct pnr_storage *other);
/* An nconnect that the kernel would ignore. One that was left out becomes the neighbours'. */
int pnr_resolve_nconnect(struct pnr_plan *plan, struct pnr_error *err);

/* Whether @other would keep guest disks in the same folder, were it on the same share. */
bool pnr_shares_disk_folder(const struct pnr_plan *plan, const struct pnr_stanza *other);
int pnr_refuse_disk_folder(const struct pnr_plan *plan, const struct pnr_stanza *other,
			   struct pnr_error *err);

/* validate-source.c */
/* Refuses the share that gave the answer @check, unless it is the storage's data or may become so.
 */
int pnr_validate_source(struct pnr_plan *plan, const struct pnr_share_check *check,
			struct pnr_error *err);

/* validate-type.c */
int pnr_validate_type(struct pnr_plan *plan, struct pnr_error *err);

/* validate-rights.c */
/* Refuses content that needs locks or owners which the share, mounted at @path, does not give. */
int pnr_validate_rights(struct pnr_plan *plan, const char *path, struct pnr_error *err);
/* Whether the stanza gains such content. */
bool pnr_asks_more_of_server(const struct pnr_plan *plan);
