/*
 * The steps that plans are made of. Each function appends its step, and those that return a bool do
 * so only if the node needs it, for adding or for removing as the plan says.
 */
#pragma once

#include "change/plan.h"

/* steps-files.c */
bool pnr_step_mount_point(struct pnr_plan *plan);
bool pnr_fstab_changes(const struct pnr_plan *plan);
bool pnr_step_fstab(struct pnr_plan *plan);
bool pnr_step_link(struct pnr_plan *plan);

/* steps-units.c */
bool pnr_step_ordering(struct pnr_plan *plan);
/* Sets aside the mount and automount units for the path. It leaves the live mount alone. */
bool pnr_step_units(struct pnr_plan *plan);

/* steps-mount.c */
void pnr_step_reload(struct pnr_plan *plan, const char *drift);
void pnr_step_stop_keeper(struct pnr_plan *plan);
void pnr_step_start_keeper(struct pnr_plan *plan);
void pnr_step_unmount(struct pnr_plan *plan);
void pnr_step_mount(struct pnr_plan *plan);

/* steps-share.c */
void pnr_step_verify(struct pnr_plan *plan);
/* Mounts and verifies in a scratch folder, where the storage's own mount point is not free. */
void pnr_step_trial(struct pnr_plan *plan);
/* Not a step: mounts @storage there for a moment, and sets its version to what the kernel chose. */
int pnr_trial_mount(const struct pnr_plan *plan, struct pnr_storage *storage,
		    struct pnr_error *err);
void pnr_step_folders(struct pnr_plan *plan);
void pnr_step_mark(struct pnr_plan *plan);
void pnr_step_unmark(struct pnr_plan *plan);

/* steps-stanza.c */
/* Drops the stanza, also one that another node has put there since the plan was made. */
pnr_phase_fn pnr_unregister;
void pnr_step_unregister(struct pnr_plan *plan);
