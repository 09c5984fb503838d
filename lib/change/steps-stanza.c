/* The steps that change storage.cfg. They come last, so they never need undoing. */
#include "base/cleanup.h"
#include "base/program.h"
#include "change/desired.h"
#include "change/marker.h"
#include "change/steps.h"
#include "node/live.h"
#include "node/stanza.h"
#include "pve-config/pmxcfs.h"

#define PVESM "/usr/sbin/pvesm"
#define PVESM_MS 70000

/* Under the cluster lock, so that of two nodes that add at once, one marks and one must find. */
static int resolve_marker(struct pnr_plan *plan, const struct pnr_stanza *present,
			  struct pnr_error *err)
{
	struct pnr_share_check check;

	if (plan->ctx->offline || !pnr_equal(plan->type, "dir") ||
	    pnr_stanza_is_ours(plan->stanza) || pnr_storage_is_read_only(&plan->storage))
		return 0;

	int r = pnr_plan_check_share(plan, plan->storage.path, &check, err);

	plan->marked = r == 0 && check.marked;
	if (r < 0 || check.marked)
		return r;
	return pnr_marker_is_required(plan, present) ? pnr_marker_refuse(plan, err)
						     : pnr_marker_make(plan, err);
}

static int edit_under_lock(const struct pnr_config *config, void *data, struct pnr_text *ret,
			   struct pnr_error *err)
{
	struct pnr_plan *plan = data;
	const struct pnr_stanza *present = pnr_config_find(config, plan->storage.id);
	int r = pnr_edit_stanza(plan, config, ret, err);

	return r < 0 ? r : resolve_marker(plan, present, err);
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
		return !pnr_config_find(&config, plan->storage.id);
	return pnr_edit_stanza(plan, &config, &desired_config, NULL) == 0 &&
	       pnr_text_equal(&desired_config, &text);
}

static int update(struct pnr_plan *plan, pnr_config_change_fn *change, struct pnr_error *err)
{
	struct pnr_error fault;
	int r = pnr_config_update(plan->ctx, change, plan, &fault);

	if (r >= 0)
		return 0;
	if (!PNR_ERROR_IS(&fault, PNR_E_SYSTEM) || !is_done(plan))
		return pnr_pass_on(err, r, &fault);
	pnr_plan_warn(plan,
		      PNR_FMT("storage.cfg has changed, but a write failed: %s", fault.cause));
	return 0;
}

static int write_stanza(struct pnr_plan *plan, struct pnr_error *err)
{
	return update(plan, edit_under_lock, err);
}

bool pnr_step_register(struct pnr_plan *plan)
{
	static const struct pnr_action action = { "stanza", write_stanza, pnr_marker_undo };
	PNR_AUTO(text) struct pnr_text before = { 0 };
	PNR_AUTO(text) struct pnr_text after = { 0 };

	if (!pnr_stanza_changes(plan))
		return false;
	pnr_config_stanza_text(&plan->node->config, plan->storage.id, &before);
	pnr_config_stanza_text(&plan->desired_config, plan->storage.id, &after);
	pnr_step_diff(pnr_plan_step(plan, &action,
				    plan->stanza ? "change the stanza" : "register the stanza",
				    plan->stanza ? "the stanza is not guarded yet"
						 : "storage.cfg has no stanza for it"),
		      PNR_CONFIG_PATH, &before, &after);
	return true;
}

static int drop_under_lock(const struct pnr_config *config, void *data, struct pnr_text *ret,
			   struct pnr_error *err)
{
	const struct pnr_plan *plan = data;

	if (pnr_config_find(config, plan->storage.id))
		return pnr_config_edit(config, &(struct pnr_edit){ .id = plan->storage.id }, ret,
				       err);
	pnr_text_append(ret, config->text->data, config->text->length);
	return 0;
}

/* Proxmox VE's own command also clears the storage's ACLs and pools. */
static int drop_stanza(struct pnr_plan *plan, struct pnr_error *err)
{
	if (plan->ctx->offline || access(PVESM, X_OK) < 0)
		return update(plan, drop_under_lock, err);

	int r = pnr_program_run(plan->ctx,
				(const char *[]){ PVESM, "remove", plan->storage.id, NULL },
				pnr_deadline_in(PVESM_MS), err);

	return r < 0 && is_done(plan) ? 0 : r;
}

void pnr_step_unregister(struct pnr_plan *plan)
{
	static const struct pnr_action action = { "stanza", drop_stanza };
	PNR_AUTO(text) struct pnr_text before = { 0 };

	pnr_config_stanza_text(&plan->node->config, plan->storage.id, &before);
	pnr_step_diff(pnr_plan_step(plan, &action, "remove the stanza", NULL), PNR_CONFIG_PATH,
		      &before, &(struct pnr_text){ 0 });
}
