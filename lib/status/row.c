#include "status/row.h"

#include <time.h>

#include "base/cleanup.h"
#include "change/add.h"
#include "change/desired.h"
#include "change/marker.h"
#include "change/steps.h"
#include "host/route.h"
#include "node/live.h"
#include "node/stanza.h"
#include "node/state-file.h"

static void set_text(json_object *report, const char *key, const char *text)
{
	pnr_json_set_string(report, key, text && *text ? text : NULL);
}

static void set_number(json_object *report, const char *key, bool known, uint64_t number)
{
	pnr_json_set(report, key, known ? json_object_new_uint64(number) : NULL);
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
	return report;
}

void pnr_mount_report(const struct pnr_ctx *ctx, const struct pnr_mount *mount, json_object *report)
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

/* The keeper cannot miss a marker that it has never seen, as on a node that came from an image. */
static bool was_never_marked(const struct pnr_plan *plan, const struct pnr_row *row)
{
	return row->answered && !row->check.error && !row->check.marked && !row->check.had_marker &&
	       pnr_marker_is_required(plan, plan->stanza) && !*pnr_plan_base(plan);
}

/* Drift is what a plain add would do, short of what needs the server. */
static void find_drift(struct pnr_plan *plan, const struct pnr_row *row)
{
	struct pnr_error fault = row->line_error;

	plan->storage = row->storage;
	plan->type = "dir";
	/* A node that was prepared with --no-register has no reason to expect a stanza. */
	plan->registering = plan->node->has_config &&
			    (plan->stanza || pnr_guard_knows_marker(plan->ctx, row->id));
	if (!row->line)
		return;
	if (fault.code[0] || pnr_plan_observe(plan, &fault) < 0) {
		pnr_json_append(plan->drift,
				pnr_json_text(PNR_FMT("%s: %s", fault.what, fault.cause)));
		return;
	}
	bool can_register = pnr_resolve_stanza(plan, NULL) == 0;

	pnr_add_steps(plan);
	if (was_never_marked(plan, row))
		pnr_json_append(plan->drift, pnr_json_text("the share lacks the storage's mark"));
	if (can_register)
		pnr_step_register(plan);
	else
		pnr_json_append(plan->drift,
				pnr_json_text("storage.cfg has another storage of that ID"));
	if (row->mount)
		pnr_live_differences(plan->ctx, &row->storage, row->mount, &plan->differences);
	if (plan->differences.length)
		pnr_json_append(plan->drift, pnr_json_text(PNR_FMT("on the live mount %s",
								   plan->differences.data)));
}

static struct pnr_health keeper_verdict(json_object *saved)
{
	enum pnr_state state = PNR_WRONG_EXPORT;

	while (state > PNR_STARTING &&
	       !pnr_equal(pnr_json_string(saved, "state"), pnr_state_name(state)))
		state--;
	return pnr_health_of(state, pnr_json_string(saved, "cause"));
}

static struct pnr_health judge(const struct pnr_plan *plan, const struct pnr_row *row,
			       json_object *saved)
{
	struct pnr_health kept = keeper_verdict(saved);

	if (!row->line)
		return pnr_health_of(PNR_UNMOUNTED, "add has not run on this node");
	if (!row->mount && (kept.state == PNR_UNMOUNTED || kept.state == PNR_WRONG_EXPORT))
		return kept;
	if (!row->mount)
		return pnr_health_of(PNR_UNMOUNTED, plan->keeper.running
							    ? "the keeper is about to mount it"
							    : "its keeper does not run");
	/* Whatever we see, Proxmox VE goes by the link. */
	if (plan->link == PNR_GUARD_WITHDRAWN && pnr_state_withdraws(kept.state))
		return kept;
	if (row->answered)
		return pnr_health_judge(plan->ctx, &row->storage, row->mount, &row->check);
	/* Only the keeper watches long enough to tell a neighbour's queue from a stall. */
	if (row->is_queued || (row->server_replies && pnr_state_is_usable(kept.state)))
		return pnr_health_of(plan->differences.length ? PNR_DEGRADED : PNR_OK,
				     "the server is busy, and the check waits behind other I/O");
	return pnr_health_of(PNR_HUNG, "the server does not answer");
}

static const char *next_command(const struct pnr_plan *plan, const struct pnr_row *row,
				enum pnr_state state, char buffer[1024])
{
	const char *flag = !row->line					       ? " --all-nodes"
			   : plan->stanza && !pnr_stanza_is_ours(plan->stanza) ? " --adopt"
									       : "";
	bool needs_doctor = state == PNR_HUNG || (state == PNR_UNMOUNTED && plan->keeper.running);

	if (state == PNR_OK && !pnr_json_length(plan->drift))
		return NULL;
	/* The conversion may be going either way. */
	if (!needs_doctor && pnr_stanza_is(plan->stanza, "nfs"))
		return pnr_format(
			buffer, 1024,
			"pve-nfs-rdma add %s --adopt  # or, on the way back: remove %s --this-node",
			row->id, row->id);
	if (needs_doctor)
		return pnr_format(buffer, 1024, "pve-nfs-rdma doctor %s", row->id);
	return pnr_format(buffer, 1024, "pve-nfs-rdma add %s%s", row->id, flag);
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
static void report_trouble(struct pnr_plan *plan, const struct pnr_row *row, enum pnr_state state,
			   json_object *report)
{
	char identity[PNR_IDENTITY_SIZE] = "", command[1024];

	if (state != PNR_OK)
		pnr_dependents_find(plan->node, row->id, row->storage.path, &plan->dependents,
				    NULL);
	if (row->mount)
		pnr_live_identity(plan->ctx, row->id, row->mount, identity);
	pnr_json_set(report, "route",
		     route_to(plan->ctx, row->mount ? row->mount->address : row->storage.server));
	set_text(report, "identity", identity);
	pnr_json_set(report, "guests", pnr_dependents_vmids(plan->node, &plan->dependents));
	set_text(report, "held_by", pnr_dependents_text(&plan->dependents));
	set_text(report, "next_command", next_command(plan, row, state, command));
}

static void report_check(const struct pnr_row *row, enum pnr_state state, json_object *saved,
			 json_object *report)
{
	const struct pnr_share_check *check = &row->check;
	bool works = row->answered && !check->error;
	int64_t last_success = works ? time(NULL) : pnr_json_int(saved, "last_success");
	/* Until the keeper agrees, a fault has begun no earlier than its last good check. */
	int64_t since = pnr_equal(pnr_json_string(saved, "state"), pnr_state_name(state))
				? pnr_json_int(saved, "since")
				: pnr_json_int(saved, "last_success");

	pnr_json_set_bool(report, "responding", row->answered || pnr_state_is_usable(state));
	set_number(report, "size_bytes", works, check->size);
	set_number(report, "used_bytes", works, check->used);
	set_number(report, "available_bytes", works, check->available);
	set_number(report, "check_milliseconds", row->answered, check->milliseconds);
	set_number(report, "since", since, since);
	set_number(report, "last_success", last_success, last_success);
}

json_object *pnr_row_report(const struct pnr_node *node, const struct pnr_row *row)
{
	PNR_AUTO(free) char *id = strdup(row->id);
	struct pnr_request request = { id };

	if (!id)
		return NULL;

	PNR_AUTO(plan) struct pnr_plan plan = pnr_plan_for(node, &request);

	find_drift(&plan, row);

	PNR_AUTO(json)
	json_object *saved =
		plan.keeper.running ? pnr_state_file_load(node->ctx, id, PNR_KEEPER_STATE) : NULL;
	struct pnr_health health = judge(&plan, row, saved);
	json_object *report = json_object_new_object();

	set_text(report, "id", id);
	set_text(report, "state", pnr_state_name(health.state));
	set_text(report, "cause", health.cause);
	set_text(report, "source", row->line ? row->line->source : NULL);
	set_text(report, "path", row->storage.path);
	set_text(report, "options", row->line ? row->line->options : NULL);
	set_text(report, "wanted_transport",
		 row->line ? pnr_transport_name(row->storage.transport) : NULL);
	pnr_json_set_bool(report, "mounted", row->mount);
	pnr_json_set_bool(report, "linked", plan.link == PNR_GUARD_IN_PLACE && plan.link_is_right);
	pnr_json_set_bool(report, "registered", pnr_stanza_is_ours(plan.stanza));
	set_text(report, "keeper", plan.keeper.running ? "running" : "stopped");
	pnr_mount_report(node->ctx, row->mount, report);
	report_check(row, health.state, saved, report);
	pnr_json_set(report, "drift", json_object_get(plan.drift));
	report_trouble(&plan, row, health.state, report);
	return report;
}
