#include "status/status.h"

#include <time.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "change/drift.h"
#include "ha/handover.h"
#include "host/route.h"
#include "node/dependents.h"
#include "node/failover-state.h"
#include "node/live.h"
#include "node/stanza.h"
#include "node/state-file.h"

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

static void set_text(json_object *report, const char *key, const char *text)
{
	pnr_json_set_string(report, key, text && *text ? text : NULL);
}

static void set_number(json_object *report, const char *key, bool known, uint64_t number)
{
	pnr_json_set(report, key, known ? json_object_new_uint64(number) : NULL);
}

static void set_io(json_object *report, const char *kind, const struct pnr_io_counters *io)
{
	set_number(report, PNR_FMT("%ss", kind), true, io->calls);
	set_number(report, PNR_FMT("%s_node_milliseconds", kind), true,
		   io->milliseconds - io->server_milliseconds);
	set_number(report, PNR_FMT("%s_server_milliseconds", kind), true, io->server_milliseconds);
}

static json_object *counters_of(const struct pnr_mount_counters *counters)
{
	json_object *report = json_object_new_object();

#define SET(name) set_number(report, #name, true, counters->name)
	SET(connects);
	SET(sends);
	SET(receives);
	SET(bad_xids);
	SET(marshal_failures);
	SET(bad_replies);
	SET(recycled_mrs);
	SET(orphaned_mrs);
	SET(operations);
	SET(transmissions);
	SET(timeouts);
	SET(bytes_read);
	SET(bytes_written);
#undef SET
	set_io(report, "read", &counters->reads);
	set_io(report, "write", &counters->writes);
	return report;
}

/* What the kernel says of an NFS mount. A NULL @mount gives the same members, empty. */
static void report_mount(const struct pnr_ctx *ctx, const struct pnr_mount *mount,
			 json_object *report)
{
	struct pnr_route route = { 0 };
	bool nfs = mount && mount->nfs;

	if (nfs && mount->rdma_connections)
		pnr_route_find(ctx, mount->address, &route, NULL);
	set_text(report, "transport", nfs ? pnr_transport_name(pnr_mount_transport(mount)) : NULL);
	if (nfs && mount->pnfs)
		pnr_json_set_bool(report, "pnfs", true);
	set_text(report, "version", nfs ? pnr_nfs_version_name(mount->version) : NULL);
	set_number(report, "connections", true, nfs ? mount->connections : 0);
	set_text(report, "address", nfs ? mount->address : NULL);
	set_text(report, "adapter", route.adapter);
	pnr_json_set(report, "counters", nfs ? counters_of(&mount->counters) : NULL);
}

static const char *next_command(const struct pnr_share_verdict *verdict,
				const struct pnr_drift *drift, char buffer[1024])
{
	const struct pnr_share *share = verdict->share;
	struct pnr_health ended = pnr_registration_health(share);
	const char *command = verdict->health.command;

	if (ended.command[0])
		command = ended.command;
	else if (!command[0] || pnr_equal(drift->keeper, "stuck"))
		command = drift->command;
	/* The conversion may be going either way. */
	if (pnr_stanza_is(share->stanza, "nfs") && pnr_equal(command, PNR_ADD_COMMAND(share)))
		return pnr_format(buffer, 1024, "%s  # or, on the way back: remove %s --this-node",
				  command, share->name);
	return pnr_format(buffer, 1024, "%s", command);
}

static json_object *route_to(const struct pnr_ctx *ctx, const char *address)
{
	struct pnr_route route;

	if (ctx->offline || pnr_route_find(ctx, address, &route, NULL) < 0)
		return NULL;
	return pnr_json_text(PNR_FMT("from %s on %s (%s), MTU %u", route.source, route.interface,
				     route.adapter[0] ? route.adapter : "no RDMA adapter",
				     route.mtu));
}

/* Finding holders means reading all of /proc, so that is left for when something is wrong. */
static void report_trouble(const struct pnr_node *node, const struct pnr_share_verdict *verdict,
			   json_object *report)
{
	PNR_AUTO(activity) struct pnr_activity activity = { 0 };
	const struct pnr_share *share = verdict->share;
	bool is_ok = verdict->health.state == PNR_OK;
	char identity[PNR_IDENTITY_SIZE] = "";

	if (!is_ok)
		pnr_share_activity(node, share, &activity, NULL);
	if (share->mount)
		pnr_live_identity(node->ctx, share->name, share->mount, identity);
	pnr_json_set(
		report, "route",
		route_to(node->ctx, share->mount ? share->mount->address : share->storage.server));
	set_text(report, "identity", identity);
	pnr_json_set(report, "guests",
		     is_ok ? json_object_new_array() : pnr_share_active_vmids(node, share));
	set_text(report, "held_by", pnr_activity_text(&activity));
}

static void report_check(const struct pnr_share_verdict *verdict, json_object *report)
{
	const struct pnr_share_check *found = &verdict->check.job.found;
	const struct pnr_keeper_state *kept = &verdict->keeper;
	bool answered = verdict->check.result == 0, works = answered && !found->error;
	int64_t last_success = works ? time(NULL) : kept->is_current ? kept->last_success : 0;
	/* Until the keeper agrees, a fault has begun no earlier than its last good check. */
	int64_t since = !kept->is_current			      ? 0
			: kept->health.state == verdict->health.state ? kept->since
								      : kept->last_success;

	pnr_json_set_bool(report, "responding",
			  answered || (pnr_state_is_usable(verdict->health.state) &&
				       verdict->health.fault != PNR_FAULT_UNCHECKED));
	set_number(report, "size_bytes", works, found->size);
	set_number(report, "used_bytes", works, found->used);
	set_number(report, "available_bytes", works, found->available);
	set_number(report, "check_milliseconds", answered, found->milliseconds);
	set_number(report, "since", since, since);
	set_number(report, "last_success", last_success, last_success);
}

/* That Proxmox VE no longer wants a storage matters also while something else is wrong with it. */
static void report_health(const struct pnr_share_verdict *verdict, json_object *report)
{
	const struct pnr_health *health = &verdict->health;
	struct pnr_health ended = pnr_registration_health(verdict->share);
	bool says_both = ended.cause[0] && health->fault != ended.fault;

	set_text(report, "state", pnr_state_name(health->state));
	set_text(report, "cause",
		 says_both ? PNR_FMT("%s%s%s", health->cause, health->cause[0] ? "; " : "",
				     ended.cause)
			   : health->cause);
	set_text(report, "fault", pnr_fault_name(health->fault));
	set_text(report, "remedy", says_both ? ended.remedy : health->remedy);
	set_text(report, "registration", pnr_registration_name(verdict->share->use.registration));
}

/* The node's dependents must have been found, unless the storage is ok. */
static json_object *report_storage(struct pnr_node *node, const struct pnr_definitions *definitions,
				   const struct pnr_share_verdict *found)
{
	const struct pnr_share *share = found->share;
	struct pnr_share_verdict explained = *found, *verdict = &explained;
	struct pnr_health left_out = pnr_left_out_health(node, definitions, share->name);
	PNR_AUTO(drift) struct pnr_drift drift = { 0 };
	json_object *report = json_object_new_object();
	char command[1024];

	if (left_out.fault == verdict->health.fault && left_out.cause[0])
		verdict->health = left_out;
	pnr_drift_find(node, definitions, verdict, &drift);
	set_text(report, "id", share->name);
	report_health(verdict, report);
	set_text(report, "source", share->line ? share->line->source : NULL);
	set_text(report, "path", share->storage.path);
	set_text(report, "options", share->options);
	set_text(report, "wanted_transport",
		 share->line ? pnr_transport_name(share->storage.transport) : NULL);
	pnr_json_set_bool(report, "mounted", share->mount);
	pnr_json_set_bool(report, "linked", drift.linked);
	pnr_json_set_bool(report, "registered", pnr_stanza_is_ours(share->stanza));
	set_text(report, "keeper", drift.keeper);
	report_mount(node->ctx, share->mount, report);
	pnr_failover_describe(node->ctx, &share->storage, share->mount, report);
	pnr_hold_describe(node->ctx, share->name, share->mount, report);
	pnr_handover_describe(node->ctx, share->name, report);
	report_check(verdict, report);
	set_number(report, "lease_seconds", share->mount && share->mount->lease,
		   share->mount ? share->mount->lease : 0);
	pnr_json_set(report, "last_outage",
		     pnr_state_file_load(node->ctx, share->name, PNR_OUTAGE_STATE));
	pnr_json_set(report, "drift", json_object_get(drift.texts));
	pnr_json_set(report, "definition", json_object_get(drift.definition));
	report_trouble(node, verdict, report);
	set_text(report, "next_command", next_command(verdict, &drift, command));
	return report;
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
		report_mount(node->ctx, mount, report);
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
			pnr_json_append(storages, report_storage(node, definitions, row)),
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
