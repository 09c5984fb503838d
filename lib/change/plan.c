#include "change/plan.h"

#include <stdarg.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/signals.h"
#include "cluster/report.h"
#include "node/lock.h"
#include "node/stanza.h"

#define SYSTEMD_MS 60000

struct pnr_plan pnr_plan_for(struct pnr_node *node, const struct pnr_request *request,
			     struct pnr_error *err)
{
	const struct pnr_share *share = pnr_node_managed(node, request->id);

	return (struct pnr_plan){
		.ctx = node->ctx,
		.node = node,
		.request = request,
		.id = request->id,
		.self = node->members.self,
		.err = err,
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
	json_object_put(plan->now.reports);
	pnr_drop_definitions(&plan->now.definitions);
	pnr_drop_activity(&plan->now.activity);
	json_object_put(plan->want.together);
	pnr_drop_config(&plan->want.config);
	pnr_drop_text(&plan->want.config_text);
	pnr_drop_text(&plan->want.folders);
	pnr_drop_text(&plan->want.differences);
	for (size_t i = 0; i < PNR_KEPT_SIDES; i++)
		pnr_drop_text(&plan->want.kept_ordering[i]);
	for (size_t i = 0; i < PNR_DROP_INS; i++) {
		pnr_drop_text(&plan->drop_ins[i].now);
		pnr_drop_text(&plan->drop_ins[i].wanted);
	}
	PNR_EACH(step, &plan->steps)
		json_object_put(step->report);
	free(plan->steps.items);
	free(plan->done.set_aside.items);
	pnr_drop_text(&plan->done.fstab_before);
	pnr_drop_text(&plan->done.fstab_after);
	pnr_drop_guest_locks(&plan->guest_locks);
	json_object_put(plan->drift);
	json_object_put(plan->warnings);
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
		!pnr_stanza_is_used_on(plan->want.stanza, plan->self));
}

static int observe_systemd(struct pnr_plan *plan, const char *mount_unit)
{
	const char *keeper = PNR_FMT(PNR_KEEPER_UNIT, plan->id);
	pnr_deadline deadline = pnr_ctx_deadline(plan->ctx, plan->systemd_ms);
	int r = pnr_systemd_state(keeper, deadline, &plan->now.keeper, plan->err);

	if (r == 0)
		r = pnr_systemd_wants(mount_unit, keeper, deadline, plan->err);
	plan->now.ordering_is_loaded = r > 0;
	return r < 0 ? r : 0;
}

static int read_drop_in(struct pnr_plan *plan, size_t index, const char *file)
{
	int r = pnr_file_read(PNR_PATH(plan->ctx, "%s", file), PNR_UNIT_MAX_SIZE,
			      &plan->drop_ins[index].now);

	PNR_COPY(plan->drop_ins[index].path, file);
	if (r == -EFBIG)
		return pnr_fail(plan->err, EFBIG, PNR_E_TOO_LARGE, PNR_FMT("cannot read %s", file),
				PNR_FMT("it is larger than %d MiB", PNR_UNIT_MAX_SIZE >> 20),
				"see whether something has written into it by mistake");
	return r < 0 && r != -ENOENT ? pnr_fail_errno(plan->err, r, PNR_FMT("cannot read %s", file))
				     : 0;
}

int pnr_plan_observe(struct pnr_plan *plan)
{
	const struct pnr_ctx *ctx = plan->ctx;
	const char *path = plan->want.storage.path;
	char unit[PNR_UNIT_NAME_SIZE], target[PATH_MAX];
	int r = pnr_mount_unit_name(path, unit, plan->err);

	if (r < 0)
		return r;
	plan->now.mount = pnr_mounts_at(&plan->node->mounts, path);
	plan->now.link = pnr_guard_read(ctx, plan->id, target);
	plan->now.link_is_right = pnr_equal(target, path);

	r = read_drop_in(plan, PNR_OWN_DROP_IN, PNR_FMT(PNR_ORDERING_PATH, unit));
	for (enum pnr_kept_side side = 0; r == 0 && side < PNR_KEPT_SIDES; side++)
		r = read_drop_in(plan, side, PNR_KEPT_ORDERING_PATH(&plan->want.storage, side));
	if (r < 0)
		return r;

	r = pnr_underlying_dir_read(ctx, path, &plan->now.underlying);
	/* Someone who may not look beneath the mount can still ask for the status. */
	if (r == -EPERM && geteuid() != 0)
		plan->now.underlying.exists = true;
	else if (r < 0)
		return pnr_fail_errno(plan->err, r,
				      PNR_FMT("cannot use %s as a mount point", path));
	return ctx->offline ? 0 : observe_systemd(plan, unit);
}

int pnr_plan_find_dependents(struct pnr_plan *plan)
{
	plan->now.share = pnr_node_expect_share(plan->node, plan->id, plan->want.storage.path);
	if (!plan->now.share)
		return pnr_fail_memory(plan->err);
	return pnr_node_find_dependents(plan->node, plan->err)
		       ?: pnr_share_activity(plan->node, plan->now.share, &plan->now.activity,
					     plan->err);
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

__attribute__((format(printf, 1, 0))) static json_object *sentence(const char *format, va_list args)
{
	char text[1024];

	vsnprintf(text, sizeof(text), format, args);
	return pnr_json_text(text);
}

struct pnr_step *pnr_plan_step(struct pnr_plan *plan, enum pnr_action_kind kind, pnr_plan_fn *apply,
			       pnr_plan_fn *undo, const char *description, ...)
{
	struct pnr_step *step = PNR_APPEND(&plan->steps);
	va_list args;

	plan->steps.incomplete |= !step;
	if (!step)
		return NULL;
	*step = (struct pnr_step){ apply, undo, json_object_new_object() };
	pnr_json_set_string(step->report, "action", pnr_action_name(kind));
	va_start(args, description);
	pnr_json_set(step->report, "description", sentence(description, args));
	va_end(args);
	return step;
}

void pnr_step_diff(struct pnr_step *step, const char *file, const struct pnr_text *before,
		   const struct pnr_text *after)
{
	json_object *report = step ? step->report : NULL;

	pnr_json_set_string(report, "file", file);
	pnr_json_set_lines(report, "before", pnr_text_string(before));
	pnr_json_set_lines(report, "after", pnr_text_string(after));
}

void pnr_plan_drift(struct pnr_plan *plan, const char *text)
{
	pnr_json_append(plan->drift, pnr_json_text(text));
}

void pnr_plan_warn(struct pnr_plan *plan, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	pnr_json_append(plan->warnings, sentence(format, args));
	va_end(args);
}

static void check_undone(const struct pnr_plan *plan, int r)
{
	if (r < 0)
		pnr_log(plan->ctx, LOG_WARNING, "while undoing: %s: %s", plan->err->what,
			plan->err->cause);
}

static void undo_steps(struct pnr_plan *plan)
{
	const struct pnr_error reason = *plan->err;
	const struct pnr_ctx *limited = plan->ctx;
	struct pnr_ctx unlimited = *limited;

	unlimited.end = 0;
	plan->ctx = &unlimited;
	pnr_log(plan->ctx, LOG_INFO, "undo the steps so far");
	for (size_t i = plan->steps.begun; i-- > 0;) {
		plan->steps.current = &plan->steps.items[i];
		if (plan->steps.current->undo)
			check_undone(plan, plan->steps.current->undo(plan));
	}
	/* Only now are the files as they were. */
	if (plan->done.has_reloaded)
		check_undone(plan, pnr_systemd_reload(plan->ctx, plan->err));
	if (plan->done.stopped_automount[0])
		check_undone(plan,
			     pnr_systemd_start(plan->ctx, plan->done.stopped_automount, plan->err));
	plan->ctx = limited;
	*plan->err = reason;
}

static int check_time(const struct pnr_plan *plan)
{
	if (!pnr_ctx_has_ended(plan->ctx))
		return 0;
	return pnr_fail(plan->err, ETIME, PNR_E_TIMEOUT, "stopped half way", "the time ran out",
			"");
}

static void clear_temp_files(const struct pnr_plan *plan)
{
	const struct pnr_ctx *ctx = plan->ctx;

	pnr_file_clear_temp(PNR_PATH(ctx, "%s", plan->node->fstab.path));
	for (size_t i = 0; i < PNR_DROP_INS; i++)
		pnr_file_clear_temp(PNR_LPATH(ctx, "%s", plan->drop_ins[i].path));
	if (ctx->offline)
		pnr_file_clear_temp(PNR_PATH(ctx, PNR_CONFIG_PATH));
}

int pnr_plan_apply(struct pnr_plan *plan)
{
	int r = 0;

	if (plan->steps.incomplete)
		return pnr_fail_memory(plan->err);
	if (pnr_plan_has(plan, PNR_FLAG_DRY_RUN))
		return 0;
	if (plan->trial != PNR_TRY_NOTHING)
		clear_temp_files(plan);

	PNR_AUTO(signals) struct pnr_signals signals = pnr_signals_hold();

	while (r >= 0 && plan->steps.begun < plan->steps.count &&
	       (r = pnr_signals_check(&signals, plan->err) ?: check_time(plan)) == 0) {
		const struct pnr_step *step = &plan->steps.items[plan->steps.begun++];

		plan->steps.current = step;
		pnr_log(plan->ctx, LOG_INFO, "%s", pnr_json_string(step->report, "description"));
		r = step->apply(plan);
	}
	if (r < 0)
		undo_steps(plan);
	return r < 0 ? r : 0;
}

json_object *pnr_plan_report(struct pnr_plan *plan)
{
	json_object *report = json_object_new_object();

	pnr_json_set_string(report, "id", plan->id);
	pnr_json_set_bool(report, "changed", plan->steps.count > 0);
	pnr_json_set_bool(report, "dry_run", pnr_plan_has(plan, PNR_FLAG_DRY_RUN));

	json_object *steps = pnr_json_set(report, "steps", json_object_new_array());

	PNR_EACH(step, &plan->steps)
		pnr_json_append(steps, json_object_get(step->report));
	pnr_json_set(report, "warnings", json_object_get(plan->warnings));
	return report;
}

int pnr_plan_go_through(struct pnr_plan *plan, pnr_plan_fn *const phases[])
{
	int r = 0;

	for (; r == 0 && *phases; phases++)
		r = (*phases)(plan);
	return r;
}

/* A node can still change itself while these cannot be used. */
static int read_cluster(struct pnr_plan *plan)
{
	struct pnr_error fault = { 0 };
	int r = pnr_definitions_read(plan->node, &plan->now.definitions, &fault);

	if (r == 0 && plan->node->has_config)
		r = pnr_reports_read(plan->node, &plan->now.reports, &fault);
	if (r < 0 && plan->scope != PNR_FOR_THIS_NODE)
		return pnr_pass_on(plan->err, r, &fault);
	plan->now.definition = pnr_definitions_find(&plan->now.definitions, plan->id);
	if (plan->now.definition->state == PNR_DAMAGED)
		fault = plan->now.definition->error;
	if (fault.code[0])
		pnr_plan_warn(plan, "%s: %s; %s", fault.what, fault.cause, fault.remedy);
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

	struct pnr_error fault = { 0 };
	PNR_AUTO(plan) struct pnr_plan plan = pnr_plan_for(&node, request, &fault);

	plan.scope = recipe->scope;
	plan.trial = recipe->trial;
	plan.converges = recipe->converges;
	r = read_cluster(&plan) ?: pnr_plan_go_through(&plan, recipe->phases);
	if (r == 0 && ret)
		*ret = recipe->result(&plan);
	return r < 0 ? pnr_pass_on(err, r, &fault) : r;
}
