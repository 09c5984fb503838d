#include "change/drift.h"

#include <inttypes.h>

#include "base/path.h"
#include "change/internal.h"

#define SYSTEMD_MS 3000

/* add would edit all of storage.cfg to find this out, which is too slow to do for each storage. */
static void compare_stanzas(struct pnr_plan *plan)
{
	const struct pnr_share *share = plan->now.share;
	const struct pnr_stanza *stanza = share->stanza;
	char buffer[PATH_MAX];

	if (stanza && (stanza->broken || share->use.id_is_taken ||
		       !pnr_path_within(pnr_stanza_get(stanza, "path"), share->storage.path)))
		return pnr_plan_drift(plan, "storage.cfg has another storage of that ID");
	if (stanza && !pnr_stanza_is_ours(stanza))
		return pnr_plan_drift(plan,
				      "its entry in storage.cfg does not use the guard link yet");
	if (!stanza)
		return;
	if (pnr_storage_is_read_only(&share->storage) &&
	    !pnr_stanza_says(stanza, "create-subdirs", "0"))
		pnr_plan_drift(
			plan, "the stanza lets Proxmox VE create directories on a read-only share");
	PNR_EACH(inner, &share->dependents.storages)
		if (pnr_guard_for_inner(plan, *inner, stanza, buffer))
			pnr_plan_drift(plan, PNR_FMT("the storage '%s' lies on this share without "
						     "its guard link",
						     (*inner)->id));
}

static void compare_mount(struct pnr_plan *plan, const struct pnr_check *check)
{
	const struct pnr_share *share = plan->now.share;
	struct pnr_text *differences = &plan->want.differences;

	/* The keeper cannot miss a marker that it never saw, as on a node made from an image. */
	if (check->result == 0 && !check->job.found.error && !check->job.found.marked &&
	    !check->had_marker && pnr_marker_is_required(plan))
		pnr_plan_drift(plan, "the share lacks the storage's marker directory");
	if (share->mount && !pnr_live_change_is_pending(plan->ctx, &share->storage, share->mount))
		pnr_live_remount_reasons(plan->ctx, &plan->node->mounts, &share->storage,
					 share->mount, differences);
	if (differences->length)
		pnr_plan_drift(plan, PNR_FMT("on the live mount %s", differences->data));
}

static const char *find_drift(struct pnr_plan *plan, const struct pnr_share_verdict *verdict)
{
	const struct pnr_keeper_state *kept = &verdict->keeper;
	const struct pnr_error *fault = plan->err;

	if (!plan->now.line)
		return "stopped";
	if (fault->code[0] || pnr_plan_observe(plan) < 0) {
		pnr_plan_drift(plan, PNR_FMT("%s: %s", fault->what, fault->cause));
		return kept->is_current			    ? "running"
		       : PNR_ERROR_IS(fault, PNR_E_SYSTEMD) ? "unknown"
							    : "stopped";
	}
	pnr_resolve_boot_wait(plan, plan->now.stanza);
	pnr_converge_steps(plan);
	compare_stanzas(plan);
	compare_mount(plan, &verdict->check);
	if (!plan->now.keeper.running)
		return "stopped";
	if (pnr_keeper_is_stuck(kept))
		pnr_plan_drift(plan, PNR_FMT("the keeper is stuck: its state is %" PRId64 " s old",
					     kept->age));
	else if (kept->is_current && kept->health.fault == PNR_FAULT_UNCHECKED)
		pnr_plan_drift(plan, kept->health.cause);
	else
		return "running";
	return "stuck";
}

static void compare_mirror(struct pnr_plan *plan, const struct pnr_definition *definition)
{
	if (!pnr_stanza_is(plan->now.stanza, PNR_PLUGIN_TYPE) || definition->is_ahead)
		return;

	PNR_AUTO(json) json_object *entry = pnr_entry_of(&plan->node->config, plan->id);
	PNR_AUTO(json)
	json_object *changes = pnr_mirror_changes(entry, &definition->mount);

	if (definition->state == PNR_UNDEFINED || definition->state == PNR_GONE)
		pnr_plan_drift(
			plan,
			"the cluster has no definition of it, so no other node follows, and an "
			"erased stanza is lost");
	PNR_JSON_MEMBERS(change, changes) {
		const char *wanted = json_object_get_string(change.val);

		pnr_plan_drift(plan,
			       PNR_FMT("the stanza does not show the cluster's definition: its %s "
				       "should be %s",
				       change.key, *wanted ? wanted : "left out"));
	}
}

/* An exception is no drift. */
static json_object *compare_definition(struct pnr_plan *plan,
				       const struct pnr_definition *definition)
{
	const struct pnr_storage wanted = pnr_definition_mount_for(definition, plan->self);
	json_object *differences =
		definition->state == PNR_DEFINED && plan->now.line
			? pnr_storage_describe(&plan->now.share->storage, &wanted)
			: NULL;
	json_object *report = json_object_new_object();

	if (definition->state == PNR_DAMAGED)
		pnr_plan_drift(plan,
			       PNR_FMT("%s: %s", definition->error.what, definition->error.cause));
	if (differences)
		pnr_plan_drift(plan, PNR_FMT("fstab does not follow the cluster's definition: %s",
					     json_object_get_string(differences)));
	pnr_json_set_string(report, "state", pnr_definition_state(definition));
	pnr_json_set(report, "differences", differences);
	pnr_json_set(report, "exception",
		     pnr_definition_describe_exception(definition, plan->self));
	pnr_json_set_bool(report, "left_out",
			  pnr_definition_exception(definition, plan->self)->part == PNR_STAYS_OUT);
	return report;
}

struct pnr_health pnr_left_out_health(const struct pnr_node *node,
				      const struct pnr_definitions *definitions, const char *id)
{
	const struct pnr_share *share = pnr_node_managed(node, id);
	const char *follow =
		PNR_FMT("pve-nfs-rdma add %s%s", id,
			share && share->use.add_flags.adopt ? " --adopt --follow" : " --follow");

	if ((share && share->line) ||
	    pnr_definition_exception(pnr_definitions_find(definitions, id), node->members.self)
			    ->part != PNR_STAYS_OUT)
		return pnr_health_of(PNR_FAULT_NONE, "", "", "");
	return pnr_health_of(
		PNR_FAULT_UNMOUNTED,
		"this node stays out on purpose, but Proxmox VE expects the storage here",
		PNR_FMT("to use it here again, run '%s'; or take this node off the storage's nodes "
			"in Proxmox VE",
			follow),
		follow);
}

void pnr_drift_find(struct pnr_node *node, const struct pnr_definitions *definitions,
		    const struct pnr_share_verdict *verdict, struct pnr_drift *ret)
{
	const struct pnr_share *share = verdict->share;
	const struct pnr_definition *definition = pnr_definitions_find(definitions, share->name);
	struct pnr_request request = { (char *)share->name };
	struct pnr_error fault = share->error;
	PNR_AUTO(plan) struct pnr_plan plan = pnr_plan_for(node, &request, &fault);

	plan.systemd_ms = SYSTEMD_MS;
	plan.now.definition = definition;
	plan.want.registering = false;
	plan.want.storage = share->storage;
	*ret = (struct pnr_drift){ json_object_get(plan.drift),
				   .keeper = find_drift(&plan, verdict) };
	ret->definition = compare_definition(&plan, definition);
	compare_mirror(&plan, definition);
	ret->linked = plan.now.link == PNR_GUARD_IN_PLACE && plan.now.link_is_right;
	if (pnr_equal(ret->keeper, "stuck"))
		PNR_COPY(ret->command, PNR_FMT("systemctl restart " PNR_KEEPER_UNIT, share->name));
	else if (PNR_ERROR_IS(&definition->error, PNR_E_NEWER_DEFINITION))
		PNR_COPY(ret->command, "apt install --only-upgrade pve-nfs-rdma");
	else if (definition->state == PNR_DAMAGED)
		PNR_COPY(ret->command, PNR_FMT("rm " PNR_DEFINITION_PATH " && pve-nfs-rdma set %s",
					       share->name, share->name));
	else if (share->use.id_is_taken)
		PNR_COPY(ret->command, PNR_REMOVE_COMMAND(share));
	else if (pnr_json_length(ret->texts))
		PNR_COPY(ret->command, PNR_ADD_COMMAND(share));
}
