/* This node's report to the cluster. */
#include "sync/internal.h"

#include "node/failover-state.h"

/* Each change of a report is a write to /etc/pve, so counts keep one digit, from 1000 on. */
static void round_calls(json_object *report)
{
	PNR_JSON_EACH(item, pnr_json_get(report, "addresses")) {
		int64_t calls = pnr_json_int(item, "calls"), unit = 1000;

		while (calls / unit >= 10)
			unit *= 10;
		pnr_json_set_int(item, "calls", calls - calls % unit);
	}
}

static void report_health(const struct pnr_share *share, const struct pnr_ctx *ctx,
			  json_object *report)
{
	struct pnr_keeper_state keeper;
	struct pnr_trust trust;

	pnr_trust_load(ctx, share->name, &trust);
	pnr_json_set_int(report, "generation", trust.generation.number);
	pnr_keeper_state_load(ctx, share->name, &keeper);
	pnr_json_set_string(report, "state",
			    keeper.is_current ? pnr_state_name(keeper.health.state) : "unknown");
	pnr_json_set_string(report, "fault",
			    keeper.is_current ? pnr_fault_name(keeper.health.fault) : "");
	pnr_json_set_string(report, "cause",
			    keeper.is_current ? keeper.health.cause : "its keeper does not run");
	if (share->storage.standby[0])
		pnr_failover_describe(ctx, &share->storage, share->mount, report);
	round_calls(report);
}

/* The revision says which definition the node has dealt with, so it waits for the attempt. */
static void report_standing(struct pnr_sync_view *view, const struct pnr_definition *definition,
			    json_object *report)
{
	PNR_AUTO(standing) struct pnr_standing standing = { 0 };
	struct pnr_error why = definition->error;
	pnr_deadline due;

	pnr_standing_find(view, definition, &standing);
	if (standing.refusal.code[0])
		why = standing.refusal;

	bool failed =
		why.code[0] ||
		(standing.action && pnr_attempt_has_failed(view->node.ctx, definition, &why, &due));

	if (!failed && !standing.sync)
		return;
	pnr_json_set_string(report, "sync", failed ? "failed" : standing.sync);
	if (failed || (!standing.action && !standing.is_settling))
		pnr_json_set_int(report, "revision", definition->revision);
	if (standing.detail.length) {
		pnr_json_set_string(report, "detail", standing.detail.data);
		pnr_json_set(report, "details", json_object_get(standing.details));
	}
	if (failed)
		pnr_json_set_error(report, "error", &why);
	if (standing.guests)
		pnr_json_set(report, "guests_to_move", json_object_get(standing.guests));
}

static json_object *storage_in(json_object *report, const char *id)
{
	return pnr_report_storage(report, id)
		       ?: pnr_json_set(pnr_json_get(report, "storages"), id,
				       json_object_new_object());
}

/* Without a definition, this is the only copy of a stanza that is removed in Proxmox VE. */
static void keep_entry(const struct pnr_sync_view *view, const struct pnr_share *share,
		       json_object *last, json_object *report)
{
	json_object *entry = share->stanza ? pnr_entry_of(&view->node.config, share->name)
					   : json_object_get(pnr_json_get(last, "entry"));

	if (entry)
		pnr_json_set(report, "entry", entry);
}

void pnr_own_report_renew(const struct pnr_node *node, json_object *report)
{
	PNR_JSON_MEMBERS(storage, pnr_json_get(report, "storages")) {
		const struct pnr_share *share = pnr_node_managed(node, storage.key);

		if (share && share->line && pnr_json_get(storage.val, "state"))
			report_health(share, node->ctx, storage.val);
	}
}

json_object *pnr_own_report(struct pnr_sync_view *view, json_object *last)
{
	json_object *report = pnr_report_new();

	PNR_EACH(item, &view->node.shares) {
		const struct pnr_share *share = *item;

		if (share->kind != PNR_MANAGED || !share->line || !pnr_id_is_valid(share->name))
			continue;
		pnr_json_set(storage_in(report, share->name), "settings",
			     pnr_settings_json(&share->storage, PNR_ALL_SETTINGS));
		report_health(share, view->node.ctx, storage_in(report, share->name));
		if (pnr_definitions_find(&view->definitions, share->name)->state == PNR_UNDEFINED)
			keep_entry(view, share, pnr_report_storage(last, share->name),
				   storage_in(report, share->name));
	}
	PNR_EACH(definition, &view->definitions) {
		json_object *storage = storage_in(report, definition->id);

		report_standing(view, definition, storage);
		if (storage && !json_object_object_length(storage))
			pnr_json_delete(pnr_json_get(report, "storages"), definition->id);
	}
	return report;
}
