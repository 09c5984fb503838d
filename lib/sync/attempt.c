/* This node's attempts to follow a definition. A failure is remembered until the next boot. */
#include "sync/internal.h"

#include <sys/param.h>

#include "change/change.h"
#include "change/phases.h"
#include "node/dependents.h"
#include "node/live.h"
#include "node/lock.h"
#include "node/state-file.h"
#include "probe/probe.h"

#define REMOUNT_MS 45000
#define POLL_MS 200
#define FIRST_PAUSE_MS 10000
#define LONGEST_PAUSE_MS 300000
/* Repeating a remount that did not help would only take the storage away again and again. */
#define USELESS_PAUSE_MS (24 * 3600 * 1000)

struct remount {
	struct pnr_sync_view view;
	struct {
		struct remounted {
			const struct pnr_share *share;
			struct pnr_storage before;
			uint64_t checks; /* of its keeper, when the mount went */
		} * items;
		size_t count;
	} shares;
	struct pnr_guest_locks guest_locks;
};

static void pnr_drop_remount(struct remount *remount)
{
	pnr_drop_guest_locks(&remount->guest_locks);
	free(remount->shares.items);
	pnr_drop_sync_view(&remount->view);
}

static int gather(struct remount *remount, const char *ids, struct pnr_error *err)
{
	struct pnr_node *node = &remount->view.node;
	int r = pnr_node_find_dependents(node, err);

	PNR_EACH(item, &node->shares) {
		const struct pnr_share *share = *item;

		if (r < 0 || share->kind != PNR_MANAGED || !share->mount ||
		    !pnr_list_has(ids, share->name))
			continue;

		struct remounted *slot = PNR_APPEND(&remount->shares);

		if (!slot)
			return pnr_fail_memory(err);
		slot->share = share;
		if (pnr_live_read(node->ctx, share->name, share->mount, &slot->before, NULL) < 0)
			slot->before = share->storage;
		r = pnr_share_hold_back_guests(node->ctx, share, &remount->guest_locks, err);
	}
	return r;
}

/* Leaves @ret empty if the node cannot be read. */
static void look_again(const struct pnr_ctx *ctx, const char *id, struct pnr_standing *ret)
{
	PNR_AUTO(sync_view) struct pnr_sync_view view = { 0 };

	if (pnr_sync_view_read(ctx, &view, NULL) == 0)
		pnr_standing_find(&view, pnr_definitions_find(&view.definitions, id), ret);
}

/* The keepers go on, and mount again when the lock goes. So a kill leaves nothing to finish. */
static int unmount(const struct pnr_ctx *ctx, struct remount *remount, const char *id,
		   const char *ids, struct pnr_error *err)
{
	PNR_AUTO(close) int lock = pnr_node_lock_for_remount(ctx, ids, err);
	int r = lock < 0 ? lock
			 : pnr_sync_view_read(ctx, &remount->view, err) ?: gather(remount, ids, err);
	PNR_AUTO(standing) struct pnr_standing now = { 0 };
	struct pnr_keeper_state keeper;

	/* While sync waited for the lock, add may have remounted, or a guest have started. */
	look_again(ctx, id, &now);
	if (r == 0 && (now.action != PNR_SYNC_REMOUNT || !pnr_equal(now.together.data, ids)))
		return -EALREADY;
	PNR_EACH(item, &remount->shares)
		r = r ?: pnr_guard_withdraw(ctx, item->share->name, err)
			 ?: pnr_live_unmount(ctx, item->share->storage.path, err);
	PNR_EACH(item, &remount->shares) {
		pnr_keeper_state_load(ctx, item->share->name, &keeper);
		item->checks = keeper.checks;
	}
	return r;
}

/* 1 once all are active, and 0 until then. Fails if a keeper has failed to mount. */
static int look(const struct pnr_ctx *ctx, const struct remount *remount, struct pnr_error *err)
{
	PNR_AUTO(mounts) struct pnr_mounts mounts = { 0 };
	struct pnr_keeper_state keeper;
	bool are_back = true;

	pnr_mounts_read(ctx, &mounts, NULL);
	PNR_EACH(item, &remount->shares) {
		const struct pnr_share *share = item->share;
		bool is_mounted = pnr_mounts_at(&mounts, share->storage.path);

		pnr_keeper_state_load(ctx, share->name, &keeper);
		if (!is_mounted && keeper.health.state == PNR_UNMOUNTED &&
		    keeper.checks > item->checks)
			return pnr_fail(
				err, ENOEXEC, PNR_E_MOUNT_FAILED,
				PNR_FMT("cannot mount '%s' with its new settings", share->name),
				keeper.health.cause,
				PNR_FMT("run 'pve-nfs-rdma doctor %s' there", share->name));
		are_back &=
			is_mounted && pnr_guard_read(ctx, share->name, NULL) == PNR_GUARD_IN_PLACE;
	}
	return are_back;
}

static int await_keepers(const struct pnr_ctx *ctx, const struct remount *remount,
			 struct pnr_error *err)
{
	pnr_deadline deadline = pnr_ctx_deadline(ctx, REMOUNT_MS);
	int r;

	while ((r = look(ctx, remount, err)) == 0 && !pnr_expired(deadline))
		pnr_sleep_until(pnr_deadline_in(POLL_MS));
	return MIN(r, 0);
}

/* Returns whether it has mounted any. The keepers then let these mounts in like any other. */
static bool mount_as_before(const struct pnr_ctx *ctx, const struct remount *remount,
			    const char *ids)
{
	PNR_AUTO(close) int lock = pnr_node_lock_for_remount(ctx, ids, NULL);
	bool has_mounted = false;

	PNR_EACH(item, &remount->shares) {
		PNR_AUTO(mounts) struct pnr_mounts mounts = { 0 };

		if (lock >= 0 && !pnr_guard_is_barred(ctx, item->share->name) &&
		    pnr_mounts_read(ctx, &mounts, NULL) == 0 &&
		    !pnr_mounts_at(&mounts, item->before.path) &&
		    pnr_guard_withdraw(ctx, item->share->name, NULL) == 0)
			has_mounted |=
				pnr_live_mount(ctx, &item->before, item->share->mount->address,
					       false, NULL) == 0;
	}
	return has_mounted;
}

/*
 * Remounts the comma-separated @ids, which share their connections, for the definition @id.
 * -EALREADY if that is no longer due, and -ENOEXEC if only the old settings could be mounted.
 */
static int remount_shares(const struct pnr_ctx *ctx, const char *id, const char *ids,
			  struct pnr_error *err)
{
	PNR_AUTO(remount) struct remount remount = { 0 };
	int r = unmount(ctx, &remount, id, ids, err);

	if (r == -EALREADY)
		return r;

	int mounted = await_keepers(ctx, &remount, r < 0 ? NULL : err);

	if (r < 0 || mounted == 0)
		return r;
	if (!mount_as_before(ctx, &remount, ids))
		return -EIO;
	await_keepers(ctx, &remount, NULL);
	return -ENOEXEC;
}

/* A definition that was edited by hand has the same revision, but other settings. */
static json_object *version_of(const struct pnr_definition *definition)
{
	json_object *version = pnr_settings_json(&definition->mount, PNR_ALL_SETTINGS);

	pnr_json_set_int(version, "revision", definition->revision);
	return version;
}

static json_object *load(const struct pnr_ctx *ctx, const struct pnr_definition *definition)
{
	PNR_AUTO(json) json_object *last = pnr_state_file_load(ctx, definition->id, PNR_SYNC_STATE);
	PNR_AUTO(json) json_object *version = last ? version_of(definition) : NULL;

	return json_object_equal(pnr_json_get(last, "definition"), version) ? PNR_TAKE(last) : NULL;
}

bool pnr_attempt_has_failed(const struct pnr_ctx *ctx, const struct pnr_definition *definition,
			    struct pnr_error *why, pnr_deadline *due)
{
	PNR_AUTO(json) json_object *last = load(ctx, definition);

	*due = pnr_json_int(last, "due");
	return pnr_json_error(last, "error", why);
}

void pnr_attempt_forget_outdated(const struct pnr_ctx *ctx, const struct pnr_definition *definition)
{
	PNR_AUTO(json) json_object *last = load(ctx, definition);

	if (!last)
		pnr_state_file_remove(ctx, definition->id, PNR_SYNC_STATE);
}

/* @why is NULL after a success. */
static void remember(const struct pnr_ctx *ctx, const struct pnr_definition *definition,
		     const struct pnr_error *why, int64_t pause)
{
	PNR_AUTO(json) json_object *state = json_object_new_object();

	if (why) {
		pnr_log(ctx, LOG_WARNING, "%s does not follow its definition: %s: %s; %s",
			definition->id, why->what, why->cause, why->remedy);
		pnr_json_set(state, "definition", version_of(definition));
		pnr_json_set_int(state, "pause", pause);
		pnr_json_set_int(state, "due", pnr_deadline_in(pause));
		pnr_json_set_error(state, "error", why);
	}
	pnr_state_file_save(ctx, definition->id, PNR_SYNC_STATE, state);
}

static int check_due(struct pnr_plan *plan)
{
	const struct pnr_definition *definition = plan->now.definition;

	if (definition->state == PNR_DEFINED &&
	    pnr_definition_exception(definition, plan->self)->part == PNR_FOLLOWS)
		return 0;
	return pnr_fail_outdated(plan);
}

/* Where there is a mount, or a keeper to make one, only the files are written. */
static int spare_mount(struct pnr_plan *plan)
{
	if (!plan->now.line || !(plan->now.mount || plan->now.keeper.running))
		return pnr_examine_mount(plan);
	plan->want.mount_action = PNR_POSTPONE;
	plan->now.marked = plan->now.folders_exist = true;
	return 0;
}

/*
 * The administrator has accepted this share on another node, and nobody is here to give a flag.
 * If the kernel fails too, the probe's error is the one that tells more.
 */
static int add(const struct pnr_ctx *ctx, const char *id, struct pnr_error *err)
{
	static pnr_plan_fn *const phases[] = { check_due,    pnr_find_base, pnr_propose,
					       spare_mount,  pnr_converge,  pnr_plan_apply,
					       pnr_remember, NULL };
	const struct pnr_recipe recipe = { phases, .converges = true };
	struct pnr_request request = { (char *)id };

	request.values[PNR_FLAG_NO_REGISTER] = request.values[PNR_FLAG_ACCEPT_MAPPED_ROOT] = "1";

	int r = pnr_plan_run(ctx, &request, &recipe, NULL, err);

	if (r == 0 || !pnr_probe_may_be_wrong(err) || pnr_probe_timed_out(r))
		return r;
	request.values[PNR_FLAG_IGNORE_PROBE] = "1";
	return pnr_plan_run(ctx, &request, &recipe, NULL, &(struct pnr_error){ 0 }) == 0 ? 0 : r;
}

/* Fails if the node still needs the @action that it has just taken. */
static int check_outcome(const struct pnr_ctx *ctx, const char *id, enum pnr_sync_action action,
			 struct pnr_error *err)
{
	PNR_AUTO(standing) struct pnr_standing standing = { 0 };

	look_again(ctx, id, &standing);
	if (standing.action != action)
		return 0;
	return pnr_fail(err, EINVAL, PNR_E_NODE_DIFFERS, "the node cannot match the definition",
			pnr_text_string(&standing.detail),
			PNR_FMT("run 'pve-nfs-rdma doctor %s' there", id));
}

void pnr_attempt(const struct pnr_ctx *ctx, const struct pnr_definition *definition,
		 const struct pnr_standing *standing)
{
	PNR_AUTO(json) json_object *last = load(ctx, definition);
	int64_t pause = MIN(MAX(2 * pnr_json_int(last, "pause"), FIRST_PAUSE_MS), LONGEST_PAUSE_MS);
	bool remounts = standing->action == PNR_SYNC_REMOUNT;
	const char *id = definition->id;
	struct pnr_error fault;
	int r;

	pnr_log(ctx, LOG_INFO, "%s must follow its definition: %s", id,
		pnr_text_string(&standing->detail));
	if (remounts)
		r = remount_shares(ctx, id, pnr_text_string(&standing->together), &fault);
	else
		r = (standing->action == PNR_SYNC_ADD ? add : pnr_clean_up)(ctx, id, &fault);
	if (remounts && r == -EALREADY)
		return;

	bool is_useless = r == -ENOEXEC ||
			  (r == 0 && (r = check_outcome(ctx, id, standing->action, &fault)) < 0);

	if (remounts && is_useless)
		pause = USELESS_PAUSE_MS;
	remember(ctx, definition, r < 0 ? &fault : NULL, pause);
}
