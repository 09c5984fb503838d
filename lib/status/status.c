#include "status/status.h"

#include <time.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "fstab-gen/entry.h"
#include "node/guard.h"
#include "node/stanza.h"
#include "status/row.h"

#define CHECK_MS 3000
/* Fewer replies than this, while a check waits, are just the renewal of the lease. */
#define REPLIES_OF_A_QUEUE 3

struct rows {
	struct pnr_row *items;
	size_t count;
};

static void pnr_drop_rows(struct rows *rows)
{
	PNR_EACH(row, rows)
		pnr_drop_task(&row->task);
	free(rows->items);
}

static int add_row(const struct pnr_node *node, const char *id, struct rows *rows,
		   struct pnr_error *err)
{
	const struct pnr_fstab_entry *line = pnr_fstab_by_id(&node->fstab.entries, id);
	const struct pnr_stanza *stanza = pnr_config_find(&node->config, id);

	PNR_EACH(row, rows)
		if (pnr_equal(row->id, id))
			return 0;
	if (!line && !pnr_stanza_is_ours(stanza))
		return pnr_fail(err, ENOENT, PNR_E_NO_STORAGE, PNR_FMT("cannot report on '%s'", id),
				stanza ? "that storage is not one of ours"
				       : PNR_FMT("there is no such storage%s",
						 PNR_IS_IT(pnr_config_similar(&node->config, id))),
				"'pve-nfs-rdma status' lists them all");

	struct pnr_row *row = PNR_APPEND(rows);

	if (!row)
		return pnr_fail_memory(err);
	row->id = id;
	row->line = line;
	if (!line || pnr_entry_read(line, &row->storage, NULL, &row->line_error) < 0) {
		PNR_COPY(row->storage.id, id);
		PNR_COPY(row->storage.path, line ? line->path : pnr_stanza_get(stanza, "path"));
	}
	row->mount = pnr_mounts_at(&node->mounts, row->storage.path);
	return 0;
}

static int add_all_rows(const struct pnr_node *node, struct rows *rows, struct pnr_error *err)
{
	int r = 0;

	PNR_EACH(entry, &node->fstab.entries)
		if (r == 0 && entry->id)
			r = add_row(node, entry->id, rows, err);
	PNR_EACH(stanza, &node->config)
		if (r == 0 && pnr_stanza_is_ours(stanza) &&
		    !pnr_stanza_says(stanza, "disable", "1") &&
		    pnr_stanza_applies_to(stanza, node->members.self))
			r = add_row(node, stanza->id, rows, err);
	return r;
}

static void find_queues(const struct pnr_ctx *ctx, struct rows *rows)
{
	PNR_AUTO(mounts) struct pnr_mounts later = { 0 };

	PNR_EACH(row, rows) {
		if (!row->mount || row->answered)
			continue;
		if (!later.count)
			pnr_mounts_read(ctx, &later, NULL);

		const struct pnr_mount *mount = pnr_mounts_at(&later, row->storage.path);

		row->is_queued =
			mount && mount->counters.operations >=
					 row->mount->counters.operations + REPLIES_OF_A_QUEUE;
		row->server_replies =
			mount && mount->counters.receives >=
					 row->mount->counters.receives + REPLIES_OF_A_QUEUE;
	}
}

static int check_all(const struct pnr_ctx *ctx, struct rows *rows, struct pnr_error *err)
{
	pnr_deadline deadline = pnr_ctx_deadline(ctx, CHECK_MS);
	int r = 0;

	PNR_EACH(row, rows) {
		row->check = (struct pnr_share_check){ row->storage.path, row->id };
		row->check.had_marker = pnr_guard_knows_marker(ctx, row->id);
		if (r == 0 && row->mount)
			r = pnr_task_start(&row->task, pnr_share_check_run, &row->check,
					   sizeof(row->check), err);
	}
	PNR_EACH(row, rows)
		row->answered = row->task.page && pnr_task_wait(&row->task, deadline, NULL) == 0;
	find_queues(ctx, rows);
	/* All at once, so that none is waited for before the next is told. */
	PNR_EACH(row, rows)
		pnr_child_kill(&row->task.child);
	return r;
}

static json_object *other_mounts(const struct pnr_node *node)
{
	json_object *reports = json_object_new_array();

	PNR_EACH(mount, &node->mounts) {
		const struct pnr_fstab_entry *line =
			pnr_fstab_by_path(&node->fstab.entries, mount->path);

		/* That port on TCP is the sign of an RDMA mount that was captured. */
		if ((line && line->id) ||
		    !(mount->rdma_connections || mount->port == PNR_RDMA_PORT))
			continue;

		json_object *report = pnr_json_append(reports, json_object_new_object());

		pnr_json_set_string(report, "path", mount->path);
		pnr_json_set_string(report, "source", mount->source);
		pnr_mount_report(node->ctx, mount, report);
	}
	return reports;
}

static json_object *report_of(const struct pnr_node *node, const struct rows *rows)
{
	json_object *result = json_object_new_object(), *storages = json_object_new_array();
	bool ok = true;

	PNR_EACH(row, rows) {
		json_object *report = pnr_json_append(storages, pnr_row_report(node, row));

		ok &= pnr_equal(pnr_json_string(report, "state"), "ok") &&
		      !pnr_json_length(pnr_json_get(report, "drift"));
	}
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
	PNR_AUTO(rows) struct rows rows = { 0 };
	int r = pnr_node_observe(ctx, &node, err);

	if (r == 0 && !count)
		r = add_all_rows(&node, &rows, err);
	for (size_t i = 0; r == 0 && i < count; i++)
		r = add_row(&node, ids[i], &rows, err);
	if (r == 0)
		r = check_all(ctx, &rows, err);
	if (r == 0)
		*ret = report_of(&node, &rows);
	return r;
}
