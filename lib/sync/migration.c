#include "sync/migration.h"

#include "base/array.h"
#include "base/cleanup.h"
#include "cluster/report.h"
#include "node/lock.h"
#include "node/stanza.h"

/* Another node that has seen the same storage is writing the same. */
#define LOCK_MS 2000

/* A node that has not said what it has would later be given other settings. */
static bool all_have_reported(const struct pnr_node *node, json_object *reports,
			      const struct pnr_share *share)
{
	PNR_EACH(member, &node->members)
		if (!member->self && pnr_stanza_applies_to(share->stanza, member->name) &&
		    !json_object_is_type(pnr_json_get(reports, member->name), json_type_object))
			return false;
	return true;
}

static size_t count_agreeing(const struct pnr_node *node, json_object *reports,
			     const struct pnr_storage *mount)
{
	struct pnr_storage theirs;
	size_t count = 0;

	PNR_EACH(member, &node->members)
		count += pnr_reported_mount(reports, member->name, mount->id, &theirs) &&
			 !pnr_storage_diff(&theirs, mount);
	return count;
}

/* Nodes that join later should not get what one node has for its direct cable. */
static bool is_typical(const struct pnr_node *node, json_object *reports,
		       const struct pnr_storage *own)
{
	size_t count = count_agreeing(node, reports, own);
	struct pnr_storage theirs;

	PNR_EACH(member, &node->members)
		if (pnr_reported_mount(reports, member->name, own->id, &theirs) &&
		    count_agreeing(node, reports, &theirs) > count)
			return false;
	return true;
}

static bool is_due(const struct pnr_node *node, json_object *reports, const struct pnr_share *share)
{
	return share && share->line && !share->error.code[0] && !share->use.id_is_taken &&
	       pnr_stanza_is_ours(share->stanza) && !pnr_node_is_changing(share->name) &&
	       all_have_reported(node, reports, share) &&
	       is_typical(node, reports, &share->storage);
}

/* Such a node may have been left without it on purpose, and may not even reach the server. */
static void leave_out_nodes_without(struct pnr_definition *definition, const struct pnr_node *node,
				    json_object *reports, const struct pnr_stanza *stanza)
{
	PNR_EACH(member, &node->members)
		if (!member->self && pnr_stanza_applies_to(stanza, member->name) &&
		    !pnr_report_storage(pnr_json_get(reports, member->name), definition->id))
			pnr_definition_put_exception(
				definition, member->name,
				(struct pnr_exception){ .part = PNR_STAYS_OUT });
}

/* The storage may have been removed since the round began. */
static int define(struct pnr_definition *definition, const void *ctx, struct pnr_error *err)
{
	PNR_AUTO(node) struct pnr_node node = { 0 };
	PNR_AUTO(json) json_object *reports = NULL;
	int r = pnr_node_read(ctx, PNR_READ_USUAL, &node, err)
			?: pnr_reports_read(&node, &reports, err);
	const struct pnr_share *share = pnr_node_managed(&node, definition->id);

	if (r < 0 || definition->state != PNR_UNDEFINED || !is_due(&node, reports, share))
		return r ?: -EALREADY;
	pnr_definition_start(definition, &share->storage, &node.members, reports);
	leave_out_nodes_without(definition, &node, reports, share->stanza);
	pnr_definition_put_entry(definition, &node.config);
	return 0;
}

bool pnr_sync_migrate(const struct pnr_sync_view *view)
{
	PNR_AUTO(json) json_object *reports = NULL;
	const struct pnr_node *node = &view->node;
	struct pnr_ctx ctx = *node->ctx;
	bool has_defined = false;

	ctx.timeout_ms = LOCK_MS;
	PNR_EACH(item, &node->shares) {
		const char *id = (*item)->name;

		if ((*item)->kind != PNR_MANAGED || !pnr_stanza_is_ours((*item)->stanza) ||
		    pnr_definitions_find(&view->definitions, id)->state != PNR_UNDEFINED ||
		    (!reports && pnr_reports_read(node, &reports, NULL) < 0) ||
		    !is_due(node, reports, *item) ||
		    pnr_definition_update(&ctx, id, define, &ctx, NULL) < 0)
			continue;
		pnr_log(&ctx, LOG_INFO, "%s is now defined for the cluster, as its nodes have it",
			id);
		has_defined = true;
	}
	return has_defined;
}
