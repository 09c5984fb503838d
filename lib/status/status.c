#include "status/status.h"

#include <time.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "change/drift.h"
#include "node/dependents.h"
#include "status/row.h"

#define CHECK_MS 3000

struct rows {
	struct pnr_share_verdict *items;
	size_t count;
	struct pnr_index ids;
};

static void pnr_drop_rows(struct rows *rows)
{
	free(rows->items);
	pnr_drop_index(&rows->ids);
}

static int add_row(const struct pnr_node *node, const char *id, struct rows *rows,
		   struct pnr_error *err)
{
	const struct pnr_share *share = pnr_node_managed(node, id);

	if (!share)
		return pnr_fail(err, ENOENT, PNR_E_NO_STORAGE, PNR_FMT("cannot report on '%s'", id),
				pnr_node_stanza(node, id)
					? "that storage is not managed by pve-nfs-rdma"
					: PNR_FMT("there is no such storage%s",
						  PNR_IS_IT(pnr_config_similar(&node->config, id))),
				"'pve-nfs-rdma status' lists them all");
	if (pnr_index_get(&rows->ids, id))
		return 0;

	struct pnr_share_verdict *row = PNR_APPEND(rows);

	if (!row)
		return pnr_fail_memory(err);
	row->share = share;
	pnr_index_put(&rows->ids, id, share);
	return 0;
}

/* A node that has left a storage on purpose misses it only when one of its guests needs it. */
static bool has_left(struct pnr_node *node, const struct pnr_definitions *definitions,
		     const struct pnr_share *share)
{
	PNR_AUTO(text) struct pnr_text guests = { 0 };

	if (pnr_left_out_health(node, definitions, share->name).fault == PNR_FAULT_NONE ||
	    pnr_node_find_dependents(node, NULL) < 0)
		return false;
	pnr_share_guests_on(share, node->members.self, &guests);
	return !guests.length;
}

static int add_all_rows(struct pnr_node *node, const struct pnr_definitions *definitions,
			struct rows *rows, struct pnr_error *err)
{
	int r = 0;

	PNR_EACH(item, &node->shares)
		if (r == 0 && (*item)->kind == PNR_MANAGED &&
		    ((*item)->line || ((*item)->use.registration == PNR_REGISTERED &&
				       !has_left(node, definitions, *item))))
			r = add_row(node, (*item)->name, rows, err);
	return r;
}

static json_object *other_mounts(const struct pnr_node *node)
{
	json_object *reports = json_object_new_array();

	PNR_EACH(mount, &node->mounts) {
		const struct pnr_share *share = pnr_index_get(&node->shares_by_path, mount->path);

		/* That port on TCP is the sign of an RDMA mount that reuses a TCP connection. */
		if (!share || (share->kind == PNR_MANAGED && share->line) ||
		    !(mount->rdma_connections || mount->port == PNR_RDMA_PORT))
			continue;

		json_object *report = pnr_json_append(reports, json_object_new_object());

		pnr_json_set_string(report, "path", mount->path);
		pnr_json_set_string(report, "source", mount->source);
		pnr_json_set_string(report, "next_command", PNR_ADD_COMMAND(share));
		pnr_mount_report(node->ctx, mount, report);
	}
	return reports;
}

static json_object *report_of(struct pnr_node *node, const struct pnr_definitions *definitions,
			      const struct rows *rows)
{
	json_object *result = json_object_new_object(), *storages = json_object_new_array();
	bool ok = true;

	PNR_EACH(row, rows)
		ok &= row->health.state == PNR_OK;
	if (!ok)
		pnr_node_find_dependents(node, NULL);
	PNR_EACH(row, rows)
		ok &= !pnr_json_length(pnr_json_get(
			pnr_json_append(storages, pnr_row_report(node, definitions, row)),
			"drift"));
	pnr_json_set_bool(result, "ok", ok);
	pnr_json_set_int(result, "checked_at", time(NULL));
	pnr_json_set(result, "storages", storages);
	pnr_json_set(result, "other_mounts", other_mounts(node));
	return result;
}

int pnr_status_report(const struct pnr_ctx *ctx, const char *const ids[], size_t count,
		      json_object **ret, struct pnr_error *err)
{
	PNR_AUTO(node) struct pnr_node node = { 0 };
	PNR_AUTO(definitions) struct pnr_definitions definitions = { 0 };
	PNR_AUTO(rows) struct rows rows = { 0 };
	int r = pnr_node_read(ctx, PNR_READ_USUAL, &node, err);

	if (r < 0)
		return r;
	pnr_definitions_read(&node, &definitions, NULL);
	if (!count)
		r = add_all_rows(&node, &definitions, &rows, err);
	for (size_t i = 0; r == 0 && i < count; i++)
		r = add_row(&node, ids[i], &rows, err);
	if (r < 0)
		return r;
	if (!node.has_config && node.pmxcfs.installed)
		pnr_log(ctx, LOG_WARNING, "storage.cfg is left out of this report: %s",
			node.config_error.cause);
	if (rows.count)
		pnr_shares_check(&node, rows.items, rows.count, pnr_ctx_deadline(ctx, CHECK_MS));
	*ret = report_of(&node, &definitions, &rows);
	return 0;
}
