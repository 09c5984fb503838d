/* Between the files of this directory. */
#pragma once

#include "base/array.h"
#include "base/cleanup.h"
#include "change/phases.h"
#include "node/live.h"
#include "node/marker.h"
#include "node/stanza.h"

/* adopt.c */
/*
 * Starts the plan's storage from its own line, from an nfs: stanza or, with --adopt, from whatever
 * mounts its path. Options that our line cannot keep are joined into @dropped.
 */
int pnr_inherit(struct pnr_plan *plan, struct pnr_text *dropped);
/* For an --adopt that has found no source: a warning if one was given, and else an error. */
int pnr_explain_nothing_to_adopt(struct pnr_plan *plan);
/* Moves the dependencies among @dropped, and those of adopted units, to the kept ordering. */
int pnr_keep_ordering(struct pnr_plan *plan, struct pnr_text *dropped);

/* stanza.c */
/* Fills in the plan's stanza and folders. Call it again after the storage has changed. */
int pnr_resolve_stanza(struct pnr_plan *plan);
/* The boot wait follows the content of @own and what else needs the share, unless it was chosen. */
void pnr_resolve_boot_wait(struct pnr_plan *plan, const struct pnr_stanza *own);
/* What is_mountpoint should become for @inner, a storage within the share; NULL to leave it. */
const char *pnr_guard_for_inner(const struct pnr_plan *plan, const struct pnr_stanza *inner,
				const struct pnr_stanza *own, char buffer[PATH_MAX]);
/* Whether storage.cfg, as it was observed, differs from the desired state. */
bool pnr_stanza_changes(const struct pnr_plan *plan);
/* Drops the stanza, also one that another node has put there since the plan was made. */
int pnr_unregister(struct pnr_plan *plan);
void pnr_step_unregister(struct pnr_plan *plan);

/* validate-path.c */
/* A mount point that is taken, or unsafe. This comes before anything looks at that path. */
int pnr_validate_path(struct pnr_plan *plan);

/* validate-settings.c */
/* Settings that would put data at risk. */
int pnr_validate_settings(struct pnr_plan *plan);
/* Fails at a name in --nodes that is known to be no member's. */
int pnr_check_node_names(const struct pnr_plan *plan, struct pnr_error *err);
/* Options that cannot work. Those that only do harm are warned of, when they are written. */
int pnr_validate_line(struct pnr_plan *plan);
/* Whether @other would keep guest disks in the same folder, were it on the same share. */
bool pnr_shares_disk_folder(const struct pnr_plan *plan, const struct pnr_stanza *other);
int pnr_refuse_disk_folder(const struct pnr_plan *plan, const struct pnr_stanza *other);

/* types.c */
int pnr_validate_type(struct pnr_plan *plan);
/* Plans Proxmox VE's own type. */
int pnr_add_pve_nfs(struct pnr_plan *plan);

/* ask-server.c */
/* Settles the version, the transport and whether the share is read-only. */
int pnr_ask_server(struct pnr_plan *plan);

/* connections.c */
/* An nconnect that the kernel would ignore. One that was left out becomes the neighbours'. */
int pnr_resolve_nconnect(struct pnr_plan *plan);
/* A new storage takes the standbys of its neighbours. */
int pnr_resolve_standby(struct pnr_plan *plan);
/* Finds those that must change along. */
int pnr_find_neighbours(struct pnr_plan *plan);
void pnr_warn_of_standbys(struct pnr_plan *plan);
/* If the plan brings standbys or changes what they lead to, proves them on the mount at @path. */
int pnr_plan_prove_standbys(struct pnr_plan *plan, const char *path);
/* The same as a step, on the storage's own mount. */
void pnr_step_standbys(struct pnr_plan *plan);

/* marker.c */
/*
 * Where the storage lies beneath its mount point, such as "/pve"; as a rule, "". The marker is
 * there, so that no node can mount the share at another level.
 */
const char *pnr_plan_base(const struct pnr_plan *plan);
/* The marker as the mount on @path shows it, until the end of the enclosing block. */
#define PNR_PLAN_MARKER(plan, path) (&(struct pnr_marker){ path, pnr_plan_base(plan), (plan)->id })
#define PNR_SHARE_DEADLINE(plan) pnr_ctx_deadline((plan)->ctx, PNR_SHARE_MS)
/* Reads this node's trust, and the generation that holds. */
int pnr_plan_read_generation(struct pnr_plan *plan);
/* Looks at the share on @path. Fails if it is silent, but not for the error in @check. */
int pnr_plan_check_share(const struct pnr_plan *plan, const char *path,
			 struct pnr_share_check *check);
/* Whether the live mount is one of the storage's data, and so can vouch for another source. */
bool pnr_plan_holds_data(const struct pnr_plan *plan);
/* Whether a share without the marker is the wrong one, even if there is no generation. */
bool pnr_marker_is_required(const struct pnr_plan *plan);
/* Whether the share that gave the answer @check lacks what the storage's data must show. */
bool pnr_plan_misses_data(const struct pnr_plan *plan, const struct pnr_share_check *check);
/* Whether that is no fault, because the storage starts with this command. */
bool pnr_plan_starts_data(const struct pnr_plan *plan, const struct pnr_share_check *check);
int pnr_marker_refuse(const struct pnr_plan *plan, const struct pnr_share_check *check);
/* Whether a sentinel that is made through @path shows under @base of the mount on @other. */
int pnr_sentinel_shows(const struct pnr_plan *plan, const char *path, const char *other,
		       const char *base);
/* Notes that the plan's @proven source shows its generation. */
void pnr_plan_trust(struct pnr_plan *plan);
int pnr_plan_undo_trust(struct pnr_plan *plan);
/* These act on the live mount of a new storage. The generation comes once nothing can fail. */
int pnr_marker_make(struct pnr_plan *plan);
int pnr_marker_undo(struct pnr_plan *plan);
/* Fails with "wrong-share" if another node has been quicker, and with other data. */
int pnr_plan_start_generation(struct pnr_plan *plan);
/* Both the marker and the generation. */
int pnr_marker_start(struct pnr_plan *plan);
/* A generation for the share at @address, to follow all that the cluster has had. */
struct pnr_generation pnr_plan_next_generation(struct pnr_plan *plan, const char *address);
/* pnr_generation_start() through @path, which also takes up a quicker node's if it shows. */
int pnr_plan_put_generation(struct pnr_plan *plan, const char *path, struct pnr_generation *next);

/* source.c */
/* Refuses the share that gave that answer, unless it is the storage's data or may become so. */
int pnr_validate_source(struct pnr_plan *plan, const struct pnr_share_check *check);
/* Gives the share on @path, which has passed that, the marker and the generation. */
int pnr_plan_accept(struct pnr_plan *plan, const char *path);

/* publish.c */
/* The definition as the plan would leave it. */
struct pnr_definition pnr_plan_draft(const struct pnr_plan *plan);
/* Appends the definition of @id in lines, as it is and as @change would leave it. */
void pnr_plan_preview(const struct pnr_plan *plan, const char *id, pnr_definition_change_fn *change,
		      struct pnr_text *before, struct pnr_text *after);
/* Fails if the storage has been removed since the plan has read its @definition. */
int pnr_check_not_removed(const struct pnr_plan *plan, const struct pnr_definition *definition,
			  struct pnr_error *err);
/* For a change of this node alone, which holds although publishing it has just failed. */
void pnr_warn_unpublished(struct pnr_plan *plan);

/* converge.c */
/* The steps of pnr_converge() alone, which status shows as drift. */
void pnr_converge_steps(struct pnr_plan *plan);

/* add.c */
/* Adds the warnings for what the plan leaves to the administrator. */
void pnr_add_warnings(struct pnr_plan *plan);

/* steps-files.c: each appends its step only if the node needs it, for adding or for removing. */
void pnr_step_mount_point(struct pnr_plan *plan);
bool pnr_fstab_changes(const struct pnr_plan *plan);
void pnr_step_fstab(struct pnr_plan *plan);
void pnr_step_link(struct pnr_plan *plan);
void pnr_step_ordering(struct pnr_plan *plan);
/* Sets aside the mount and automount units for the path. It leaves the live mount alone. */
void pnr_step_units(struct pnr_plan *plan);

/* steps-mount.c */
void pnr_step_reload(struct pnr_plan *plan);
void pnr_step_stop_keeper(struct pnr_plan *plan);
void pnr_step_start_keeper(struct pnr_plan *plan);
void pnr_step_unmount(struct pnr_plan *plan);
void pnr_step_mount(struct pnr_plan *plan);

/* steps-share.c */
/* Whether the stanza gains content that needs locks or owners. */
bool pnr_asks_more_of_server(const struct pnr_plan *plan);
void pnr_step_verify(struct pnr_plan *plan);
/* Mounts and verifies in a scratch folder, where the storage's own mount point is not free. */
void pnr_step_trial(struct pnr_plan *plan);
/* Not a step: mounts @storage there for a moment, and sets its version to what the kernel chose. */
int pnr_trial_mount(const struct pnr_plan *plan, struct pnr_storage *storage,
		    struct pnr_error *err);
void pnr_step_folders(struct pnr_plan *plan);
void pnr_step_mark(struct pnr_plan *plan);
