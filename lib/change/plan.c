#include "change/plan.h"

#include "base/array.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/signals.h"
#include "cluster/report.h"
#include "node/lock.h"
#include "node/stanza.h"

#define SYSTEMD_MS 60000

struct pnr_plan pnr_plan_for(struct pnr_node *node, const struct pnr_request *request)
{
	const struct pnr_share *share = pnr_node_managed(node, request->id);

	return (struct pnr_plan){
		.ctx = node->ctx,
		.node = node,
		.request = request,
		.systemd_ms = SYSTEMD_MS,
		.now = { .share = share,
			 .line = share ? share->line : NULL,
			 .stanza = pnr_node_stanza(node, request->id) },
		.want.registering = !pnr_request_has(request, PNR_FLAG_NO_REGISTER),
		.drift = json_object_new_array(),
		.warnings = json_object_new_array(),
	};
}

void pnr_drop_plan(struct pnr_plan *plan)
{
	PNR_EACH(step, &plan->steps) {
		json_object_put(step->report);
		pnr_drop_text(&step->file.before);
		pnr_drop_text(&step->file.after);
	}
	free(plan->steps.items);
	pnr_drop_guest_locks(&plan->guest_locks);
	json_object_put(plan->drift);
	json_object_put(plan->warnings);
	json_object_put(plan->now.reports);
	pnr_drop_definitions(&plan->now.definitions);
	pnr_drop_text(&plan->want.together);
	pnr_drop_config(&plan->want.config);
	pnr_drop_activity(&plan->now.activity);
	pnr_drop_text(&plan->now.ordering);
	for (size_t i = 0; i < PNR_KEPT_SIDES; i++) {
		pnr_drop_text(&plan->now.kept_ordering[i]);
		pnr_drop_text(&plan->want.kept_ordering[i]);
	}
	free(plan->done.set_aside.items);
	pnr_drop_text(&plan->want.config_text);
	pnr_drop_text(&plan->want.folders);
	pnr_drop_text(&plan->want.differences);
	pnr_drop_text(&plan->done.fstab_before);
	pnr_drop_text(&plan->done.fstab_after);
}

/* Our own type stays unless another is asked for. */
const char *pnr_plan_type(const struct pnr_plan *plan)
{
	const char *given = pnr_request_get(plan->request, PNR_FLAG_TYPE);
	const char *present = plan->now.stanza ? plan->now.stanza->type
					       : pnr_json_string(plan->now.last_entry, "type");

	if (given && pnr_list_has("dir,nfs," PNR_PLUGIN_TYPE, given))
		return given;
	return pnr_equal(present, PNR_PLUGIN_TYPE) ? PNR_PLUGIN_TYPE : "dir";
}

bool pnr_plan_leaves_trial(const struct pnr_plan *plan)
{
	return plan->trial == PNR_TRY_NOTHING ||
	       (plan->trial == PNR_TRY_IF_USED &&
		!pnr_stanza_is_used_on(plan->want.stanza, plan->node->members.self));
}

static int observe_systemd(struct pnr_plan *plan, const char *mount_unit, struct pnr_error *err)
{
	const char *keeper = PNR_FMT(PNR_KEEPER_UNIT, plan->want.storage.id);
	pnr_deadline deadline = pnr_ctx_deadline(plan->ctx, plan->systemd_ms);
	int r = pnr_systemd_state(keeper, deadline, &plan->now.keeper, err);

	if (r == 0)
		r = pnr_systemd_wants(mount_unit, keeper, deadline, err);
	plan->now.ordering_is_loaded = r > 0;
	return r < 0 ? r : 0;
}

static int read_drop_in(const struct pnr_ctx *ctx, const char *file, struct pnr_text *ret,
			struct pnr_error *err)
{
	int r = pnr_file_read(PNR_PATH(ctx, "%s", file), PNR_UNIT_MAX_SIZE, ret);

	if (r == -EFBIG)
		return pnr_fail(err, EFBIG, PNR_E_TOO_LARGE, PNR_FMT("cannot read %s", file),
				PNR_FMT("it is larger than %d MiB", PNR_UNIT_MAX_SIZE >> 20),
				"see whether something has written into it by mistake");
	return r < 0 && r != -ENOENT ? pnr_fail_errno(err, r, PNR_FMT("cannot read %s", file)) : 0;
}

int pnr_plan_observe(struct pnr_plan *plan, struct pnr_error *err)
{
	const struct pnr_ctx *ctx = plan->ctx;
	const char *path = plan->want.storage.path;
	char unit[PNR_UNIT_NAME_SIZE], target[PATH_MAX];
	int r = pnr_mount_unit_name(path, unit, err);

	if (r < 0)
		return r;
	plan->now.mount = pnr_mounts_at(&plan->node->mounts, path);
	plan->now.link = pnr_guard_read(ctx, plan->want.storage.id, target);
	plan->now.link_is_right = pnr_equal(target, path);

	pnr_format(plan->want.ordering_file, sizeof(plan->want.ordering_file), PNR_ORDERING_PATH,
		   unit);
	r = read_drop_in(ctx, plan->want.ordering_file, &plan->now.ordering, err);
	for (enum pnr_kept_side side = 0; r == 0 && side < PNR_KEPT_SIDES; side++)
		r = read_drop_in(ctx, PNR_KEPT_ORDERING_PATH(&plan->want.storage, side),
				 &plan->now.kept_ordering[side], err);
	if (r < 0)
		return r;

	r = pnr_underlying_dir_read(ctx, path, &plan->now.underlying);
	/* Someone who may not look beneath the mount can still ask for the status. */
	if (r == -EPERM && geteuid() != 0)
		plan->now.underlying.exists = true;
	else if (r < 0)
		return pnr_fail_errno(err, r, PNR_FMT("cannot use %s as a mount point", path));
	return ctx->offline ? 0 : observe_systemd(plan, unit, err);
}

int pnr_plan_find_dependents(struct pnr_plan *plan, struct pnr_error *err)
{
	plan->now.share =
		pnr_node_expect_share(plan->node, plan->want.storage.id, plan->want.storage.path);
	if (!plan->now.share)
		return pnr_fail_memory(err);
	return pnr_node_find_dependents(plan->node, err)
		       ?: pnr_share_activity(plan->node, plan->now.share, &plan->now.activity, err);
}

const char *pnr_action_name(enum pnr_action_kind kind)
{
	static const char *const names[] = {
#define ACTION(symbol, name) name,
#include "change/actions.def"
#undef ACTION
	};

	return names[kind];
}

json_object *pnr_plan_step(struct pnr_plan *plan, const struct pnr_action *action,
			   const char *description, const char *drift)
{
	struct pnr_step *step = PNR_APPEND(&plan->steps);

	plan->steps.incomplete |= !step;
	if (!step)
		return NULL;
	*step = (struct pnr_step){ action, json_object_new_object() };
	pnr_json_set_string(step->report, "action", pnr_action_name(action->kind));
	pnr_json_set_string(step->report, "description", description);
	if (drift)
		pnr_json_append(plan->drift, pnr_json_text(drift));
	return step->report;
}

void pnr_step_diff(json_object *report, const char *file, const struct pnr_text *before,
		   const struct pnr_text *after)
{
	pnr_json_set_string(report, "file", file);
	pnr_json_set_lines(report, "before", pnr_text_string(before));
	pnr_json_set_lines(report, "after", pnr_text_string(after));
}

void pnr_plan_warn(struct pnr_plan *plan, const char *warning)
{
	pnr_json_append(plan->warnings, pnr_json_text(warning));
}

static void report_undo_failure(const struct pnr_plan *plan, const struct pnr_error *fault)
{
	pnr_log(plan->ctx, LOG_WARNING, "while undoing: %s: %s", fault->what, fault->cause);
}

static void undo(struct pnr_plan *plan)
{
	const struct pnr_ctx *limited = plan->ctx;
	struct pnr_ctx unlimited = *limited;
	struct pnr_error fault;

	unlimited.end = 0;
	plan->ctx = &unlimited;
	pnr_log(plan->ctx, LOG_INFO, "undo the steps so far");
	for (size_t i = plan->steps.begun; i-- > 0;) {
		const struct pnr_action *action =
			(plan->steps.current = &plan->steps.items[i])->action;

		if (action->undo && action->undo(plan, &fault) < 0)
			report_undo_failure(plan, &fault);
	}
	/* Only now are the files as they were. */
	if (plan->done.has_reloaded && pnr_systemd_reload(plan->ctx, &fault) < 0)
		report_undo_failure(plan, &fault);
	if (plan->done.stopped_automount[0] &&
	    pnr_systemd_start(plan->ctx, plan->done.stopped_automount, &fault) < 0)
		report_undo_failure(plan, &fault);
	plan->ctx = limited;
}

static int check_time(const struct pnr_plan *plan, struct pnr_error *err)
{
	if (!pnr_ctx_has_ended(plan->ctx))
		return 0;
	return pnr_fail(err, ETIME, PNR_E_TIMEOUT, "stopped half way", "the time ran out", "");
}

static void clear_temp_files(const struct pnr_plan *plan)
{
	const struct pnr_ctx *ctx = plan->ctx;

	pnr_file_clear_temp(PNR_PATH(ctx, "%s", plan->node->fstab.path));
	pnr_file_clear_temp(PNR_LPATH(ctx, "%s", plan->want.ordering_file));
	for (enum pnr_kept_side side = 0; side < PNR_KEPT_SIDES; side++)
		pnr_file_clear_temp(
			PNR_LPATH(ctx, "%s", PNR_KEPT_ORDERING_PATH(&plan->want.storage, side)));
	if (ctx->offline)
		pnr_file_clear_temp(PNR_PATH(ctx, PNR_CONFIG_PATH));
}

int pnr_plan_apply(struct pnr_plan *plan, struct pnr_error *err)
{
	int r = 0;

	if (plan->steps.incomplete)
		return pnr_fail_memory(err);
	if (pnr_request_has(plan->request, PNR_FLAG_DRY_RUN))
		return 0;
	if (plan->trial != PNR_TRY_NOTHING)
		clear_temp_files(plan);

	PNR_AUTO(signals) struct pnr_signals signals = pnr_signals_hold();

	while (r >= 0 && plan->steps.begun < plan->steps.count &&
	       (r = pnr_signals_check(&signals, err) ?: check_time(plan, err)) == 0) {
		const struct pnr_step *step = &plan->steps.items[plan->steps.begun++];

		plan->steps.current = step;
		pnr_log(plan->ctx, LOG_INFO, "%s", pnr_json_string(step->report, "description"));
		r = step->action->apply(plan, err);
	}
	if (r < 0)
		undo(plan);
	return r < 0 ? r : 0;
}

json_object *pnr_plan_report(struct pnr_plan *plan)
{
	json_object *report = json_object_new_object();

	pnr_json_set_string(report, "id", plan->want.storage.id);
	pnr_json_set_bool(report, "changed", plan->steps.count > 0);
	pnr_json_set_bool(report, "dry_run", pnr_request_has(plan->request, PNR_FLAG_DRY_RUN));

	json_object *steps = pnr_json_set(report, "steps", json_object_new_array());

	PNR_EACH(step, &plan->steps)
		pnr_json_append(steps, json_object_get(step->report));
	pnr_json_set(report, "warnings", json_object_get(plan->warnings));
	return report;
}

int pnr_plan_go_through(struct pnr_plan *plan, pnr_phase_fn *const phases[], struct pnr_error *err)
{
	int r = 0;

	for (; r == 0 && *phases; phases++)
		r = (*phases)(plan, err);
	return r;
}

/* A node can still change itself while these cannot be used. */
static int read_cluster(struct pnr_plan *plan, struct pnr_error *err)
{
	struct pnr_error fault = { 0 };
	int r = pnr_definitions_read(plan->node, &plan->now.definitions, &fault);

	if (r == 0 && plan->node->has_config)
		r = pnr_reports_read(plan->node, &plan->now.reports, &fault);
	if (r < 0 && plan->scope != PNR_FOR_THIS_NODE)
		return pnr_pass_on(err, r, &fault);
	plan->now.definition = pnr_definitions_find(&plan->now.definitions, plan->request->id);
	if (plan->now.definition->state == PNR_DAMAGED)
		fault = plan->now.definition->error;
	if (fault.code[0])
		pnr_plan_warn(plan, PNR_FMT("%s: %s; %s", fault.what, fault.cause, fault.remedy));
	return 0;
}

int pnr_plan_run(const struct pnr_ctx *ctx, const struct pnr_request *request,
		 const struct pnr_recipe *recipe, json_object **ret, struct pnr_error *err)
{
	bool locks =
		!pnr_request_has(request, PNR_FLAG_DRY_RUN) && recipe->trial != PNR_TRY_NOTHING;
	PNR_AUTO(close) int lock = locks ? pnr_node_lock(ctx, request->id, err) : -1;
	PNR_AUTO(node) struct pnr_node node = { 0 };
	int r = locks && lock < 0 ? lock : pnr_node_read(ctx, PNR_READ_USUAL, &node, err);

	if (r < 0)
		return r;

	PNR_AUTO(plan) struct pnr_plan plan = pnr_plan_for(&node, request);

	plan.scope = recipe->scope;
	plan.trial = recipe->trial;
	plan.converges = recipe->converges;
	r = read_cluster(&plan, err) ?: pnr_plan_go_through(&plan, recipe->phases, err);
	if (r == 0 && ret)
		*ret = recipe->result(&plan);
	return r;
}
