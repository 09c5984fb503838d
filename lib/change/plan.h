/* A change to one storage: what was observed, what is wanted, and the steps between the two. */
#pragma once

#include "change/request.h"
#include "cluster/definition-file.h"
#include "fstab-gen/ordering.h"
#include "host/systemd.h"
#include "host/underlying-dir.h"
#include "node/dependents.h"
#include "node/trust.h"
#include "probe/probe.h"
#include "pve-config/edit.h"
#include "pve-config/schema.h"

struct pnr_plan;

enum pnr_action_kind {
#define ACTION(symbol, name) PNR_DO_##symbol,
#include "change/actions.def"
#undef ACTION
	PNR_ACTION_COUNT,
};

const char *pnr_action_name(enum pnr_action_kind kind);

/* A phase, a check, or one direction of a step. It fails with the plan's error. */
typedef int pnr_plan_fn(struct pnr_plan *plan);

/* The drop-ins are those of enum pnr_kept_side, and then our own. */
enum {
	PNR_OWN_DROP_IN = PNR_KEPT_SIDES,
	PNR_DROP_INS
};

#define PNR_OWN_DROP_IN_NAME "the drop-in that makes guests wait for the mount"

struct pnr_drop_in {
	char path[1024];
	struct pnr_text now, wanted;
};

struct pnr_step {
	pnr_plan_fn *apply, *undo;
	json_object *report;
	const struct pnr_drop_in *drop_in; /* only of a step that writes one */
};

/* Whose settings a change is for. */
enum pnr_scope {
	PNR_FOR_THIS_NODE,  /* what differs from the cluster's becomes its exception */
	PNR_FOR_CLUSTER,    /* the nodes keep their exceptions */
	PNR_FOR_EVERY_NODE, /* they do not, in what is given */
};

/* Whether this node tries a change. If not, those that use the storage do as they follow. */
enum pnr_trial {
	PNR_TRY_HERE,
	PNR_TRY_IF_USED, /* by Proxmox VE on this node */
	PNR_TRY_NOTHING, /* which needs no lock, so it works while the node waits for a server */
};

/* What happens to the live mount. */
enum pnr_mount_action {
	PNR_LEAVE,
	PNR_MOUNT,
	PNR_REMOUNT,
	PNR_POSTPONE, /* it differs, but must not be disturbed */
};

/* What the node has now. Each pointer may be NULL. */
struct pnr_facts {
	const struct pnr_fstab_entry *line; /* ours, or the one to adopt */
	bool line_is_left_over; /* of an earlier storage of that ID, so its settings do not count */
	const struct pnr_stanza *stanza;
	const struct pnr_mount *mount;
	const struct pnr_share *share; /* for its dependents */
	struct pnr_activity activity;
	struct pnr_underlying_dir underlying;
	enum pnr_guard_state link;
	bool link_is_right;
	struct pnr_unit_state keeper;
	bool ordering_is_loaded;
	bool marked, folders_exist;
	bool is_unproven; /* the live mount shows the generation, but may be of a copy */

	struct pnr_generation generation; /* that holds */
	struct pnr_trust trust;
	bool has_trust, is_barred;

	struct pnr_definitions definitions;
	const struct pnr_definition *definition;
	json_object *reports;
	struct pnr_storage base; /* what the request is laid over; without a server if nothing */
	json_object *last_entry; /* the stanza that Proxmox VE has lost */
};

struct pnr_desired {
	enum pnr_kind kind; /* PNR_MANAGED or PNR_PVE_NFS */
	struct pnr_storage storage;
	struct pnr_storage cluster; /* the same, without this node's exception */
	pnr_settings changes;	    /* those that were given, or differ from the base */
	json_object *together;	    /* an array of the other storages that must change alike */
	bool needs_server;
	struct pnr_endpoint endpoint;
	struct pnr_text kept_ordering[PNR_KEPT_SIDES]; /* what those drop-ins must hold, at least */
	struct pnr_text config_text;
	struct pnr_config config;	 /* storage.cfg as it would be */
	const struct pnr_stanza *stanza; /* in that */
	struct pnr_text folders;
	bool adopting, registering;
	bool has_stanza; /* after the steps, storage.cfg has @stanza */
	enum pnr_mount_action mount_action;
	struct pnr_text differences; /* of the live mount */

	uint64_t proven; /* the source that has been verified, with its address */
	char proven_address[INET6_ADDRSTRLEN];
	bool starts_data;   /* the storage is new, and gets its first generation */
	bool moves_data;    /* to a share that may be a copy */
	bool forgets_trust; /* which is of another cluster, or of an earlier storage */
};

/* What the steps did, for their undoing. */
struct pnr_undo {
	struct pnr_text fstab_before, fstab_after;
	size_t existing_length; /* of the part of the mount point's path that was there */
	struct pnr_storage unmounted;
	struct {
		struct pnr_set_aside {
			const char *file;     /* NULL if nothing has happened to it */
			char other[PATH_MAX]; /* its new name, or what it led to */
			bool was_link;
		} * items;
		size_t count;
	} set_aside;
	char stopped_automount[PNR_UNIT_NAME_SIZE + sizeof("auto")];
	bool has_unmounted, has_mounted, has_marked, has_unmarked, has_reloaded;
	bool has_trusted, has_moved_data, has_registered;
	struct pnr_trust trust_before;
	struct pnr_guard_records records; /* that went with the guard link */
};

/* Make it with pnr_plan_for(). */
struct pnr_plan {
	const struct pnr_ctx *ctx;
	struct pnr_node *node;
	const struct pnr_request *request;
	const char *id, *self; /* of the storage, and the name of this node */
	struct pnr_error *err; /* never NULL; it means something only after a failure */
	enum pnr_scope scope;
	enum pnr_trial trial;
	bool converges; /* the steps give this node the storage */
	bool removing;
	unsigned systemd_ms; /* for a question to systemd */

	struct pnr_facts now;
	struct pnr_desired want;
	struct pnr_drop_in drop_ins[PNR_DROP_INS];
	struct {
		struct pnr_step *items;
		size_t count;
		size_t begun;
		const struct pnr_step *current; /* that is being taken, or taken back */
		bool incomplete;		/* for lack of memory */
	} steps;
	struct pnr_undo done;
	struct pnr_guest_locks guest_locks; /* from when the storage is taken away */
	json_object *drift, *warnings;	    /* arrays of text */
};

struct pnr_plan pnr_plan_for(struct pnr_node *node, const struct pnr_request *request,
			     struct pnr_error *err);
void pnr_drop_plan(struct pnr_plan *plan);

/* The first part of a refusal. */
#define PNR_PLAN_WHAT(plan)                                                                        \
	PNR_FMT("cannot %s the storage '%s'",                                                      \
		(plan)->removing    ? "remove"                                                     \
		: (plan)->converges ? "add"                                                        \
				    : "change",                                                    \
		(plan)->id)

static inline int pnr_plan_refuse(const struct pnr_plan *plan, int errnum, enum pnr_code code,
				  const char *cause, const char *remedy)
{
	return pnr_fail(plan->err, errnum, code, PNR_PLAN_WHAT(plan), cause, remedy);
}

static inline bool pnr_plan_has(const struct pnr_plan *plan, enum pnr_flag flag)
{
	return pnr_request_has(plan->request, flag);
}

static inline bool pnr_plan_is_read_only(const struct pnr_plan *plan)
{
	return pnr_storage_is_read_only(&plan->want.storage);
}

/* The type of the desired stanza. */
const char *pnr_plan_type(const struct pnr_plan *plan);

static inline bool pnr_plan_is_for_plugin(const struct pnr_plan *plan)
{
	return pnr_equal(pnr_plan_type(plan), PNR_PLUGIN_TYPE);
}

static inline bool pnr_plan_mounts(const struct pnr_plan *plan)
{
	return plan->want.mount_action == PNR_MOUNT || plan->want.mount_action == PNR_REMOUNT;
}

/* Whether the server may be out of reach from here, so that other nodes must try the change. */
bool pnr_plan_leaves_trial(const struct pnr_plan *plan);

/* Those that also hold for the storages which share this one's connections. */
static inline pnr_settings pnr_plan_shared_changes(const struct pnr_plan *plan)
{
	pnr_settings shared = PNR_SETTING(NCONNECT) | PNR_SETTING(STANDBY) | PNR_SETTING(SPREAD);

	return plan->scope == PNR_FOR_CLUSTER ? plan->want.changes & shared : 0;
}

/* What the caller decides. The last three start the plan's members of those names. */
struct pnr_recipe {
	pnr_plan_fn *const *phases; /* up to a NULL */
	json_object *(*result)(struct pnr_plan *plan);
	enum pnr_scope scope;
	enum pnr_trial trial;
	bool converges;
};

/* Locks the node, reads it and the cluster's files, and follows @recipe. */
int pnr_plan_run(const struct pnr_ctx *ctx, const struct pnr_request *request,
		 const struct pnr_recipe *recipe, json_object **ret, struct pnr_error *err);
int pnr_plan_go_through(struct pnr_plan *plan, pnr_plan_fn *const phases[]);

/* Looks at what the node has for the storage's ID and path, short of the share itself. */
int pnr_plan_observe(struct pnr_plan *plan);
/* Finds who depends on the share, and who is using it. */
int pnr_plan_find_dependents(struct pnr_plan *plan);

/* NULL without memory. @undo is optional, and is also called after its own @apply has failed. */
PNR_PRINTF(5)
struct pnr_step *pnr_plan_step(struct pnr_plan *plan, enum pnr_action_kind kind, pnr_plan_fn *apply,
			       pnr_plan_fn *undo, const char *description, ...);
/* @before and @after hold only our own lines, as others' can hold passwords. */
void pnr_step_diff(struct pnr_step *step, const char *file, const struct pnr_text *before,
		   const struct pnr_text *after);
/* Notes why a step is needed, for status to show. */
void pnr_plan_drift(struct pnr_plan *plan, const char *text);
PNR_PRINTF(2) void pnr_plan_warn(struct pnr_plan *plan, const char *format, ...);

/*
 * Unless this is a dry run, takes the steps that are new since the last call. After a failure or a
 * signal, takes all of them back.
 */
int pnr_plan_apply(struct pnr_plan *plan);
/* The members that the results of add and remove share. */
json_object *pnr_plan_report(struct pnr_plan *plan);
