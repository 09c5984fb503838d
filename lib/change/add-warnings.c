#include "change/add.h"
#include "node/stanza.h"

static void warn_of_pending(struct pnr_plan *plan)
{
	const char *id = plan->storage.id, *differences = pnr_text_string(&plan->differences);

	if (plan->mount_action != PNR_POSTPONE)
		return;
	if (!pnr_dependents_idle(&plan->dependents))
		pnr_plan_warn(plan,
			      PNR_FMT("pending, as the share is in use (%s): move or stop %s, then "
				      "run 'pve-nfs-rdma add %s' or reboot",
				      differences, pnr_dependents_text(&plan->dependents), id));
	else
		pnr_plan_warn(plan,
			      PNR_FMT("pending, as adopting leaves the live mount alone (%s): "
				      "afterwards run 'pve-nfs-rdma add %s' or reboot",
				      differences, id));
}

static void warn_of_hidden_files(struct pnr_plan *plan)
{
	if (plan->underlying.files)
		pnr_plan_warn(plan, PNR_FMT("the mount hides %llu local file%s (%llu MiB) in %s; "
					    "'pve-nfs-rdma doctor %s' shows how to reach them",
					    (unsigned long long)plan->underlying.files,
					    plan->underlying.files > 1 ? "s" : "",
					    (unsigned long long)plan->underlying.bytes >> 20,
					    plan->storage.path, plan->storage.id));
}

static void warn_of_scope(struct pnr_plan *plan)
{
	const struct pnr_members *members = &plan->node->members;
	const char *self = members->self;
	/* An image, or a node that is yet to join, does not know its cluster. */
	bool knows_cluster = members->count > 1 || (plan->registering && !plan->ctx->offline);
	struct pnr_error fault;

	if (knows_cluster &&
	    pnr_members_check(members, pnr_request_get(plan->request, PNR_FLAG_NODES), &fault) < 0)
		pnr_plan_warn(plan, PNR_FMT("check --nodes: %s", fault.cause));
	if (plan->registering && !plan->ctx->offline &&
	    !pnr_stanza_applies_to(plan->desired_stanza, self))
		pnr_plan_warn(plan,
			      PNR_FMT("this node, %s, is not among the storage's nodes", self));
}

static void warn_of_config(struct pnr_plan *plan)
{
	struct pnr_error fault;

	if (plan->registering && pnr_config_check(&plan->desired_config, &fault) < 0)
		pnr_plan_warn(plan, PNR_FMT("%s: %s; %s", fault.what, fault.cause, fault.remedy));
	if (plan->registering && plan->node->members.count > 1 &&
	    !pnr_stanza_says(plan->desired_stanza, "shared", "1"))
		pnr_plan_warn(plan, PNR_FMT("the storage is not marked as shared, so migration "
					    "copies its disks; if every node mounts the same data, "
					    "run 'pvesm set %s --shared 1'",
					    plan->storage.id));
}

void pnr_add_warnings(struct pnr_plan *plan)
{
	warn_of_pending(plan);
	warn_of_hidden_files(plan);
	warn_of_scope(plan);
	warn_of_config(plan);
}
