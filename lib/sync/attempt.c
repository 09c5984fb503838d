#include "sync/attempt.h"

#include <sys/param.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "change/change.h"
#include "change/phases.h"
#include "node/state-file.h"
#include "probe/probe.h"
#include "sync/remount.h"

#define FIRST_PAUSE_MS 10000
#define LONGEST_PAUSE_MS 300000
/* Repeating a remount that did not help would only take the storage away again and again. */
#define USELESS_PAUSE_MS (24 * 3600 * 1000)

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

static int check_due(struct pnr_plan *plan, struct pnr_error *err)
{
	const struct pnr_definition *definition = plan->now.definition;

	if (definition->state == PNR_DEFINED &&
	    pnr_definition_exception(definition, plan->node->members.self)->part == PNR_FOLLOWS)
		return 0;
	return pnr_fail_outdated(plan, err);
}

/* Where there is a mount, or a keeper to make one, only the files are written. */
static int spare_mount(struct pnr_plan *plan, struct pnr_error *err)
{
	if (!plan->now.line || !(plan->now.mount || plan->now.keeper.running))
		return pnr_examine_mount(plan, err);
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
	static pnr_phase_fn *const phases[] = { check_due,    pnr_find_base, pnr_propose,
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

	int r = remounts ? pnr_sync_remount(ctx, definition->id,
					    pnr_text_string(&standing->together), &fault)
			 : (standing->action == PNR_SYNC_ADD ? add : pnr_clean_up)(
				   ctx, definition->id, &fault);

	if (remounts && r == -EALREADY)
		return;

	bool is_useless =
		r == -ENOEXEC ||
		(r == 0 && (r = check_outcome(ctx, definition, standing->action, &fault)) < 0);

	if (remounts && is_useless)
		pause = USELESS_PAUSE_MS;
	remember(ctx, definition, r < 0 ? &fault : NULL, pause);
}
