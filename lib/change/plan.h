/* A change to one storage: what was observed, what is wanted, and the steps between the two. */
#pragma once

#include "change/request.h"
#include "host/systemd.h"
#include "host/underlying-dir.h"
#include "node/dependents.h"
#include "node/guard.h"
#include "probe/probe.h"
#include "pve-config/edit.h"

#define PNR_SHARE_MS 15000 /* for each use of a mounted share */

struct pnr_plan;

struct pnr_action {
	const char *name;
	int (*apply)(struct pnr_plan *plan, struct pnr_error *err);
	/* Optional. It is also called after its own apply() has failed. */
	int (*undo)(struct pnr_plan *plan, struct pnr_error *err);
};

struct pnr_step {
	const struct pnr_action *action;
	json_object *report;
};

/* What happens to the live mount. */
enum pnr_mount_action {
	PNR_LEAVE,
	PNR_MOUNT,
	PNR_REMOUNT,
	PNR_POSTPONE, /* it differs, but must not be disturbed */
};

/* Make it with pnr_plan_for(). */
struct pnr_plan {
	const struct pnr_ctx *ctx;
	const struct pnr_node *node;
	const struct pnr_request *request;
	bool removing;

	/* What the node has now. Each pointer may be NULL. */
	const struct pnr_fstab_entry *line; /* ours, or the one to adopt */
	const struct pnr_stanza *stanza;
	const struct pnr_mount *mount;
	struct pnr_text ordering;
	struct pnr_underlying_dir underlying;
	enum pnr_guard_state link;
	bool link_is_right;
	struct pnr_unit_state keeper;
	bool ordering_is_loaded;
	bool marked, folders_exist;
	struct pnr_dependents dependents;

	/* What is wanted. */
	struct pnr_storage storage;
	struct pnr_endpoint endpoint;
	char ordering_file[PATH_MAX];
	const char *type; /* of the stanza */
	struct pnr_text desired_text;
	struct pnr_config desired_config;	 /* storage.cfg as it would be */
	const struct pnr_stanza *desired_stanza; /* the stanza in that */
	struct pnr_text folders;
	bool adopting;
	bool registering;
	enum pnr_mount_action mount_action;
	struct pnr_text differences; /* of the live mount */

	struct {
		struct pnr_step *items;
		size_t count;
		size_t begun;
		bool incomplete; /* for lack of memory */
	} steps;
	json_object *drift, *warnings; /* arrays of text */

	/* What the steps did, for their undoing. */
	struct pnr_text fstab_before, fstab_after;
	size_t existing_length; /* of the part of the mount point's path that was there */
	struct pnr_storage unmounted;
	bool has_unmounted, has_mounted, has_marked, has_unmarked, has_reloaded;
};

struct pnr_plan pnr_plan_for(const struct pnr_node *node, const struct pnr_request *request);
void pnr_drop_plan(struct pnr_plan *plan);

/* Looks at what the node has for the storage's ID and path, short of the share itself. */
int pnr_plan_observe(struct pnr_plan *plan, struct pnr_error *err);

/* Appends a step, and returns its report. @drift, which may be NULL, is why it is needed. */
json_object *pnr_plan_step(struct pnr_plan *plan, const struct pnr_action *action,
			   const char *description, const char *drift);
/* @before and @after hold only our own lines, as others' can hold passwords. */
void pnr_step_diff(json_object *report, const char *file, const struct pnr_text *before,
		   const struct pnr_text *after);
void pnr_plan_warn(struct pnr_plan *plan, const char *warning);

/*
 * Unless this is a dry run, takes the steps that are new since the last call. After a failure or a
 * signal, takes all of them back.
 */
int pnr_plan_apply(struct pnr_plan *plan, struct pnr_error *err);
/* The members that the results of add and remove share. */
json_object *pnr_plan_report(const struct pnr_plan *plan);
