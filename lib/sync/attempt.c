#include "sync/attempt.h"

#include <sys/param.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "change/change.h"
#include "node/live.h"
#include "node/lock.h"
#include "node/state-file.h"
#include "probe/probe.h"

#define FIRST_PAUSE_MS 10000
#define LONGEST_PAUSE_MS 300000
/* Repeating what succeeded and did not help would only take the storage away again and again. */
#define USELESS_PAUSE_MS (24 * 3600 * 1000)
#define REMOUNT_MS 45000
#define REMOUNT_POLL_MS 200

/* A definition that was edited by hand has the same revision, but other settings. */
static json_object *load(const struct pnr_ctx *ctx, const struct pnr_definition *definition)
{
	PNR_AUTO(json) json_object *last = pnr_state_file_load(ctx, definition->id, PNR_SYNC_STATE);
	bool applies = last &&
		       pnr_json_int(last, "revision") == pnr_definition_revision(definition) &&
		       json_object_equal(pnr_json_get(last, "settings"),
					 pnr_definition_settings(definition));

	return applies ? PNR_TAKE(last) : NULL;
}

bool pnr_attempt_has_failed(const struct pnr_ctx *ctx, const struct pnr_definition *definition,
			    struct pnr_error *why, pnr_deadline *due)
{
	PNR_AUTO(json) json_object *last = load(ctx, definition);

	*due = pnr_json_int(last, "due");
	return pnr_json_error(last, "error", why);
}

/* @why is NULL after a success. */
static void remember(const struct pnr_ctx *ctx, const struct pnr_definition *definition,
		     const struct pnr_error *why, int64_t pause)
{
	PNR_AUTO(json) json_object *state = json_object_new_object();

	if (why) {
		pnr_log(ctx, LOG_WARNING, "%s does not follow its definition: %s: %s; %s",
			definition->id, why->what, why->cause, why->remedy);
		pnr_json_set_int(state, "revision", pnr_definition_revision(definition));
		pnr_json_set(state, "settings",
			     json_object_get(pnr_definition_settings(definition)));
		pnr_json_set_int(state, "pause", pause);
		pnr_json_set_int(state, "due", pnr_deadline_in(pause));
		pnr_json_set_error(state, "error", why);
	}
	pnr_state_file_save(ctx, definition->id, PNR_SYNC_STATE, state);
}

static int clean_up(const struct pnr_ctx *ctx, const char *id, struct pnr_error *err)
{
	struct pnr_request request = { (char *)id, .values[PNR_FLAG_THIS_NODE] = "1",
				       .origin = PNR_BY_SYNC };
	PNR_AUTO(json) json_object *result = NULL;

	return pnr_remove_report(ctx, &request, &result, err);
}

/*
 * The administrator has accepted this share on another node, and nobody is here to give a flag.
 * If the kernel fails too, the probe's error is the one that tells more.
 */
static int add(const struct pnr_ctx *ctx, const char *id, struct pnr_error *err)
{
	struct pnr_request request = { (char *)id, .origin = PNR_BY_SYNC };
	PNR_AUTO(json) json_object *result = NULL;

	request.values[PNR_FLAG_NO_REGISTER] = request.values[PNR_FLAG_ACCEPT_MAPPED_ROOT] = "1";

	int r = pnr_add_report(ctx, &request, &result, err);

	if (r == 0 || !pnr_probe_may_be_wrong(err) || pnr_probe_timed_out(err))
		return r;
	request.values[PNR_FLAG_IGNORE_PROBE] = "1";
	return pnr_add_report(ctx, &request, &result, &(struct pnr_error){ 0 }) == 0 ? 0 : r;
}

static bool is_among(const struct pnr_share *share, const char *ids)
{
	return share->kind == PNR_MANAGED && pnr_list_has(ids, share->name);
}

/* While sync waited for the lock, add may have remounted the share, or a guest have started. */
static bool is_still_due(const struct pnr_ctx *ctx, const char *id, const char *ids)
{
	PNR_AUTO(sync_view) struct pnr_sync_view view = { 0 };
	PNR_AUTO(standing) struct pnr_standing standing = { 0 };

	if (pnr_sync_view_read(ctx, &view, NULL) == 0)
		pnr_standing_find(&view, pnr_definitions_find(&view.definitions, id), &standing);
	return standing.action == PNR_SYNC_REMOUNT &&
	       pnr_equal(pnr_text_string(&standing.together), ids);
}

/* The keepers go on, and mount again when the lock goes. So a kill leaves nothing to finish. */
static int unmount_together(const struct pnr_node *node, const char *id, const char *ids,
			    struct pnr_error *err)
{
	PNR_AUTO(close) int lock = pnr_node_lock_for_remount(node->ctx, ids, err);
	int r = lock < 0 ? lock : 0;

	if (r == 0 && !is_still_due(node->ctx, id, ids))
		return -EALREADY;
	PNR_EACH(share, &node->shares)
		if (r == 0 && is_among(*share, ids))
			r = pnr_guard_withdraw(node->ctx, (*share)->name, err)
				    ?: pnr_live_unmount(node->ctx, (*share)->storage.path, err);
	return r;
}

static bool are_back(const struct pnr_node *node, const char *ids)
{
	PNR_AUTO(mounts) struct pnr_mounts mounts = { 0 };

	pnr_mounts_read(node->ctx, &mounts, NULL);
	PNR_EACH(share, &node->shares)
		if (is_among(*share, ids) &&
		    (!pnr_mounts_at(&mounts, (*share)->storage.path) ||
		     pnr_guard_read(node->ctx, (*share)->name, NULL) != PNR_GUARD_IN_PLACE))
			return false;
	return true;
}

static int remount(const struct pnr_ctx *ctx, const char *id, const char *ids,
		   struct pnr_error *err)
{
	PNR_AUTO(node) struct pnr_node node = { 0 };
	int r = pnr_node_read(ctx, PNR_READ_FSTAB, &node, err)
			?: unmount_together(&node, id, ids, err);

	for (pnr_deadline deadline = pnr_deadline_in(REMOUNT_MS);
	     r != -EALREADY && !are_back(&node, ids) && !pnr_expired(deadline);)
		pnr_sleep_until(pnr_deadline_in(REMOUNT_POLL_MS));
	return r;
}

/* Fails if the node still needs the @action that it has just taken. */
static int check_outcome(const struct pnr_ctx *ctx, const struct pnr_definition *before,
			 enum pnr_sync_action action, struct pnr_error *err)
{
	PNR_AUTO(sync_view) struct pnr_sync_view view = { 0 };
	PNR_AUTO(standing) struct pnr_standing standing = { 0 };

	if (pnr_sync_view_read(ctx, &view, NULL) == 0)
		pnr_standing_find(&view, pnr_definitions_find(&view.definitions, before->id),
				  &standing);
	if (standing.action != action)
		return 0;
	return pnr_fail(err, EINVAL, PNR_E_NODE_DIFFERS, "the node cannot match the definition",
			pnr_text_string(&standing.detail),
			PNR_FMT("run 'pve-nfs-rdma doctor %s' there", before->id));
}

void pnr_attempt(const struct pnr_ctx *ctx, const struct pnr_definition *definition,
		 const struct pnr_standing *standing)
{
	PNR_AUTO(json) json_object *last = load(ctx, definition);
	int64_t pause = MIN(MAX(2 * pnr_json_int(last, "pause"), FIRST_PAUSE_MS), LONGEST_PAUSE_MS);
	bool remounts = standing->action == PNR_SYNC_REMOUNT;
	struct pnr_error fault;

	pnr_log(ctx, LOG_INFO, "%s must follow its definition: %s", definition->id,
		pnr_text_string(&standing->detail));

	int r = remounts
			? remount(ctx, definition->id, pnr_text_string(&standing->together), &fault)
			: (standing->action == PNR_SYNC_ADD ? add : clean_up)(ctx, definition->id,
									      &fault);

	if (remounts && r == -EALREADY)
		return;
	if (r == 0 && (r = check_outcome(ctx, definition, standing->action, &fault)) < 0 &&
	    remounts)
		pause = USELESS_PAUSE_MS;
	remember(ctx, definition, r < 0 ? &fault : NULL, pause);
}
