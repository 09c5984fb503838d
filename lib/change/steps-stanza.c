/* The steps that change storage.cfg. Other nodes act on it at once, so they are never undone. */
#include "base/array.h"
#include "base/cleanup.h"
#include "base/program.h"
#include "change/desired.h"
#include "change/marker.h"
#include "change/phases.h"
#include "change/steps.h"
#include "node/plugin.h"
#include "node/stanza.h"
#include "pve-config/file.h"

#define PVESM "/usr/sbin/pvesm"
#define PVESM_MS 70000

/* The cluster's lock is held, so this must not touch the share. */
static int edit_under_lock(const struct pnr_config *config, void *data, struct pnr_text *ret,
			   struct pnr_error *err)
{
	struct pnr_plan *plan = data;
	PNR_AUTO(definition) struct pnr_definition definition = { 0 };

	/* A removal is noted before its stanza is dropped, for which it needs this lock. */
	if (!plan->ctx->offline &&
	    pnr_definition_read(plan->ctx, plan->request->id, &definition, NULL) == 0 &&
	    pnr_check_not_removed(plan, &definition, err) < 0)
		return -ENOENT;
	/* Another node has been quicker, and a generation that looked left over may be its. */
	if (plan->want.starts_data &&
	    pnr_stanza_is_ours(pnr_config_find(config, plan->want.storage.id)))
		plan->now.generation = (struct pnr_generation){ 0 };
	return pnr_edit_stanza(plan, config, ret, err);
}

/*
 * A write can fail after it has taken effect, and another node can be quicker. Undoing the other
 * steps would then leave the node at odds with the cluster.
 */
static bool is_done(const struct pnr_plan *plan)
{
	PNR_AUTO(text) struct pnr_text text = { 0 };
	PNR_AUTO(text) struct pnr_text desired_config = { 0 };
	PNR_AUTO(config) struct pnr_config config = { 0 };

	if (pnr_config_load(plan->ctx, &text, &config, NULL) < 0)
		return false;
	if (plan->removing)
		return !pnr_config_find(&config, plan->want.storage.id);
	return pnr_edit_stanza(plan, &config, &desired_config, NULL) == 0 &&
	       pnr_text_equal(&desired_config, &text);
}

static int update(struct pnr_plan *plan, pnr_config_change_fn *change, void *data,
		  struct pnr_error *err)
{
	struct pnr_error fault;
	int r = pnr_config_update(plan->ctx, change, data, &fault);

	if (r >= 0)
		return 0;
	if (!PNR_ERROR_IS(&fault, PNR_E_SYSTEM, PNR_E_NO_PMXCFS) || !is_done(plan))
		return pnr_pass_on(err, r, &fault);
	pnr_plan_warn(plan,
		      PNR_FMT("storage.cfg has changed, but a write failed: %s", fault.cause));
	return 0;
}

static bool is_unmarked(const struct pnr_plan *plan)
{
	return !plan->ctx->offline && plan->want.kind == PNR_MANAGED &&
	       !pnr_plan_leaves_trial(plan) && !pnr_stanza_is_ours(plan->now.stanza) &&
	       !pnr_storage_is_read_only(&plan->want.storage);
}

/* Of two nodes that add at once, the first to publish a generation decides what the data is. */
static int write_stanza(struct pnr_plan *plan, struct pnr_error *err)
{
	int r = is_unmarked(plan) ? pnr_marker_make(plan, err) : 0;

	r = r ?: update(plan, edit_under_lock, plan, err);
	plan->done.has_registered = r == 0;
	return r == 0 && is_unmarked(plan) ? pnr_plan_start_generation(plan, err) : r;
}

static int mark(struct pnr_plan *plan, struct pnr_error *err)
{
	return pnr_marker_make(plan, err) ?: pnr_plan_start_generation(plan, err);
}

int pnr_prepare_for_stanza(struct pnr_plan *plan, struct pnr_error *err)
{
	static const struct pnr_action action = { PNR_DO_MARK, mark, pnr_marker_undo };

	(void)err;
	plan->want.has_stanza = true;
	if (is_unmarked(plan))
		pnr_plan_step(plan, &action, "mark the share as the storage's data", NULL);
	return 0;
}

static void list_changed(const struct pnr_plan *plan, const char *id, struct pnr_text *before,
			 struct pnr_text *after)
{
	PNR_AUTO(text) struct pnr_text old = { 0 }, new = { 0 };

	pnr_config_stanza_text(&plan->node->config, id, &old);
	pnr_config_stanza_text(&plan->want.config, id, &new);
	if (pnr_text_equal(&old, &new))
		return;
	pnr_text_join(before, "\n", pnr_text_string(&old));
	pnr_text_join(after, "\n", pnr_text_string(&new));
}

int pnr_register(struct pnr_plan *plan, struct pnr_error *err)
{
	static const struct pnr_action action = { PNR_DO_STANZA, write_stanza, pnr_marker_undo };
	PNR_AUTO(text) struct pnr_text before = { 0 };
	PNR_AUTO(text) struct pnr_text after = { 0 };

	(void)err;
	plan->want.has_stanza = plan->want.registering;
	if (!pnr_stanza_changes(plan))
		return 0;
	list_changed(plan, plan->want.storage.id, &before, &after);
	PNR_EACH(inner, &plan->now.share->dependents.storages)
		list_changed(plan, (*inner)->id, &before, &after);
	pnr_step_diff(pnr_plan_step(plan, &action,
				    plan->now.stanza ? "change the storage in Proxmox VE"
						     : "add the storage to Proxmox VE",
				    NULL),
		      PNR_CONFIG_PATH, &before, &after);
	return 0;
}

static int drop_under_lock(const struct pnr_config *config, void *data, struct pnr_text *ret,
			   struct pnr_error *err)
{
	const struct pnr_plan *plan = data;
	const char *id = plan->want.storage.id;

	if (pnr_stanza_is_ours(pnr_config_find(config, id)))
		return pnr_config_edit(config, &(struct pnr_edit){ .id = id }, ret, err);
	pnr_text_append(ret, config->text->data, config->text->length);
	return 0;
}

/* Proxmox VE's own command also clears the storage's ACLs and pools. */
int pnr_unregister(struct pnr_plan *plan, struct pnr_error *err)
{
	if (!plan->now.stanza || plan->ctx->offline || access(PVESM, X_OK) < 0 ||
	    (pnr_stanza_is(plan->now.stanza, PNR_PLUGIN_TYPE) && access(PNR_PLUGIN_FILE, F_OK) < 0))
		return update(plan, drop_under_lock, plan, err);

	int r = pnr_program_run(plan->ctx,
				(const char *[]){ PVESM, "remove", plan->want.storage.id, NULL },
				pnr_deadline_in(PVESM_MS), err);

	return r < 0 && is_done(plan) ? 0 : r;
}

void pnr_step_unregister(struct pnr_plan *plan)
{
	static const struct pnr_action action = { PNR_DO_STANZA, pnr_unregister };
	PNR_AUTO(text) struct pnr_text before = { 0 };

	pnr_config_stanza_text(&plan->node->config, plan->want.storage.id, &before);
	pnr_step_diff(pnr_plan_step(plan, &action, "remove the storage from Proxmox VE", NULL),
		      PNR_CONFIG_PATH, &before, &(struct pnr_text){ 0 });
}
