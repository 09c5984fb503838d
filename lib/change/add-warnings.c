#include "base/array.h"
#include "base/cleanup.h"
#include "change/accept.h"
#include "change/add.h"
#include "node/stanza.h"
#include "change/standby.h"
#include "change/validate.h"

static void warn_of_pending(struct pnr_plan *plan)
{
	const char *differences = pnr_text_string(&plan->want.differences);
	const char *add = PNR_FMT("pve-nfs-rdma add %s%s", plan->want.storage.id,
				  plan->want.registering ? "" : " --no-register");

	if (plan->want.mount_action != PNR_POSTPONE)
		return;
	if (!pnr_is_idle(&plan->now.activity))
		pnr_plan_warn(plan,
			      PNR_FMT("the change is pending, because the share is in use (%s); "
				      "move or stop %s%s",
				      differences, pnr_activity_text(&plan->now.activity),
				      plan->want.registering
					      ? ", and it takes effect by itself"
					      : PNR_FMT(", then run '%s' or reboot", add)));
	else
		pnr_plan_warn(plan, PNR_FMT("the change is pending, because adopting does not "
					    "touch the live mount (%s); run '%s' later, or reboot",
					    differences, add));
}

static void warn_of_automount(struct pnr_plan *plan)
{
	if (plan->want.adopting && plan->now.mount &&
	    pnr_mounts_trigger_at(&plan->node->mounts, plan->want.storage.path))
		pnr_plan_warn(plan, "the automount point stays beneath the share until the next "
				    "remount or boot; do not stop its unit, as that would take the "
				    "share away from running guests");
}

static void warn_of_hidden_files(struct pnr_plan *plan)
{
	if (plan->now.underlying.files)
		pnr_plan_warn(plan, PNR_FMT("the mount hides %llu local file%s (%llu MiB) in %s; "
					    "'pve-nfs-rdma doctor %s' shows how to reach them",
					    (unsigned long long)plan->now.underlying.files,
					    plan->now.underlying.files > 1 ? "s" : "",
					    (unsigned long long)plan->now.underlying.bytes >> 20,
					    plan->want.storage.path, plan->want.storage.id));
}

static void warn_of_scope(struct pnr_plan *plan)
{
	const char *self = plan->node->members.self;
	struct pnr_error fault;

	if (pnr_check_node_names(plan, &fault) < 0)
		pnr_plan_warn(plan, PNR_FMT("check --nodes: %s", fault.cause));
	if (plan->node->members.count > 1 && !plan->want.adopting &&
	    (plan->want.kept_ordering[PNR_KEPT_FOR_MOUNT].length ||
	     plan->want.kept_ordering[PNR_KEPT_FOR_KEEPER].length))
		pnr_plan_warn(plan,
			      "the ordering in the x-systemd options holds only for this node; "
			      "run add with those options on each node that needs it");
	if (plan->want.registering && !plan->ctx->offline &&
	    !pnr_stanza_applies_to(plan->want.stanza, self))
		pnr_plan_warn(plan,
			      PNR_FMT("this node, %s, is not among the storage's nodes", self));
}

static void warn_of_config(struct pnr_plan *plan)
{
	struct pnr_error fault;

	if (plan->want.registering && pnr_config_check(&plan->want.config, &fault) < 0)
		pnr_plan_warn(plan, PNR_FMT("%s: %s; %s", fault.what, fault.cause, fault.remedy));
	if (plan->want.registering && plan->node->members.count > 1 &&
	    !pnr_stanza_says(plan->want.stanza, "shared", "1"))
		pnr_plan_warn(plan, PNR_FMT("the storage is not marked as shared, so migration "
					    "copies its disks; if every node mounts the same data, "
					    "run 'pvesm set %s --shared 1'",
					    plan->want.storage.id));
}

static void warn_of_dependents(struct pnr_plan *plan)
{
	PNR_AUTO(text) struct pnr_text guests = { 0 };
	const struct pnr_storage *storage = &plan->want.storage;

	if (!storage->boot_wait && !storage->without_guest_disks)
		pnr_share_boot_guests(plan->node, plan->now.share, &guests);
	if (guests.length)
		pnr_plan_warn(plan, PNR_FMT("with a boot wait of 0, these guests fail to start if "
					    "the share is late: %s",
					    guests.data));
	PNR_EACH(inner, &plan->now.share->dependents.storages)
		if (plan->want.registering &&
		    pnr_share_must_guard(plan->now.share,
					 pnr_config_find(&plan->want.config, (*inner)->id)))
			pnr_plan_warn(
				plan,
				PNR_FMT("the storage '%s' lies on this share and can hang Proxmox "
					"VE in an outage; it cannot have the guard link, because "
					"it is also used on nodes that '%s' is not",
					(*inner)->id, storage->id));
}

void pnr_add_warnings(struct pnr_plan *plan)
{
	pnr_warn_of_untried_source(plan);
	warn_of_pending(plan);
	pnr_warn_of_standbys(plan);
	warn_of_automount(plan);
	warn_of_hidden_files(plan);
	warn_of_scope(plan);
	warn_of_dependents(plan);
	warn_of_config(plan);
}
