/*
 * The types other than dir. With nfs, Proxmox VE mounts the share itself, with neither fstab line
 * nor keeper. A change to our plugin's type must not lose the stanza, or share what is not shared.
 */
#include "change/internal.h"

#include "base/program.h"
#include "cluster/report.h"
#include "node/plugin.h"

#define WHAT(plan) PNR_FMT("cannot add '%s' as a storage of the type nfs", (plan)->id)
#define HEALTH_PROGRAM_MS 10000
#define HEALTH_CONNECT_MS 2000
#define TYPE_WHAT(plan)                                                                            \
	PNR_FMT("cannot give the storage '%s' the type %s", (plan)->id, pnr_plan_type(plan))

static int check_request(const struct pnr_plan *plan)
{
	if (pnr_plan_has(plan, PNR_FLAG_BOOT_WAIT) || plan->want.storage.abandon_after ||
	    pnr_plan_has(plan, PNR_FLAG_NO_REGISTER) || pnr_plan_has(plan, PNR_FLAG_ACCEPT_SHARE) ||
	    plan->want.storage.prefer_rdma)
		return pnr_fail(plan->err, EINVAL, PNR_E_USAGE, WHAT(plan),
				"--boot-wait, --abandon-after, --no-register, --accept-share and "
				"prefer-rdma need the keeper",
				"leave them out, or use --type dir");
	if (plan->now.stanza && !pnr_stanza_says(plan->now.stanza, "path", plan->want.storage.path))
		return pnr_fail(
			plan->err, EINVAL, PNR_E_ID_IN_USE, WHAT(plan),
			"the storage lies in a directory of its mount, which that type cannot do",
			"keep --type dir");
	if (pnr_stanza_is(plan->now.stanza, "nfs") &&
	    (!pnr_stanza_says(plan->now.stanza, "server", plan->want.storage.server) ||
	     !pnr_stanza_says(plan->now.stanza, "export", plan->want.storage.export)))
		return pnr_fail(
			plan->err, EEXIST, PNR_E_ID_IN_USE, WHAT(plan),
			"it exists with another server or export, which that type cannot change",
			"choose another ID, or leave the source out");
	return 0;
}

/* What Proxmox VE does before each use of such a storage. It never speaks RDMA. */
static int check_health(const struct pnr_plan *plan)
{
	const struct pnr_storage *storage = &plan->want.storage;
	const char *address = plan->want.endpoint.address;
	const char *showmount[] = { "showmount", "--no-headers", "--exports", address, NULL };
	const char *rpcinfo[] = { "rpcinfo", "-T", "tcp", address, "nfs", "4", NULL };
	struct pnr_storage over_tcp = pnr_storage_over(storage, PNR_TCP);
	struct pnr_endpoint endpoint;
	struct pnr_error fault;

	/* It takes a port among the options, where the usual one is left out, for one of TCP. */
	over_tcp.port = pnr_storage_unusual_port(storage);
	if (storage->version != PNR_NFS_3 &&
	    pnr_probe_ping(plan->ctx, &over_tcp, pnr_ctx_deadline(plan->ctx, HEALTH_CONNECT_MS),
			   &endpoint, NULL) == 0)
		return 0;
	if (pnr_program_run(plan->ctx, storage->version == PNR_NFS_3 ? showmount : rpcinfo,
			    pnr_ctx_deadline(plan->ctx, HEALTH_PROGRAM_MS), &fault) == 0)
		return 0;
	return pnr_fail(plan->err, EHOSTDOWN, PNR_E_HEALTH_CHECK, WHAT(plan),
			PNR_FMT("Proxmox VE's health check, which uses TCP, would fail: %s: %s",
				fault.what, fault.cause),
			"let the server answer over TCP too, or use --type dir");
}

static bool would_conflict(const struct pnr_plan *plan, const struct pnr_storage *other)
{
	const struct pnr_storage *storage = &plan->want.storage;

	return other->transport != storage->transport && storage->version != PNR_NFS_3 &&
	       (other->version == storage->version || other->version == PNR_NFS_ANY) &&
	       (pnr_same_host(other->server, storage->server) ||
		pnr_same_host(other->server, plan->want.endpoint.address));
}

/* The trial finds the conflicts that are mounted now, by any address. These may win the next boot.
 */
static int check_conflicting_mounts(const struct pnr_plan *plan)
{
	PNR_EACH(item, &plan->node->shares) {
		const struct pnr_share *share = *item;
		const char *name = share->line
					   ? PNR_FMT("line %u of fstab", share->line->line.number)
					   : PNR_FMT("the storage '%s'", share->name);
		bool has_own_identity =
			share->kind == PNR_MANAGED && share->storage.transport == PNR_RDMA;

		if (share != plan->now.share && share->kind != PNR_MOUNT_ONLY &&
		    !has_own_identity && would_conflict(plan, &share->storage))
			return pnr_fail(plan->err, EPROTO, PNR_E_CAPTURED, WHAT(plan),
					PNR_FMT("%s uses that server over the other transport, and "
						"whichever is mounted first decides for both",
						name),
					"use --type dir, which does not have this problem, or "
					"another --nfs-version");
	}
	return 0;
}

int pnr_add_pve_nfs(struct pnr_plan *plan)
{
	int r = check_request(plan);

	if (r == 0 && !plan->ctx->offline)
		r = check_health(plan);
	if (r < 0 || (r = check_conflicting_mounts(plan)) < 0)
		return r;
	if (!plan->ctx->offline && pnr_stanza_changes(plan))
		pnr_step_trial(plan);
	if (plan->now.line)
		pnr_plan_warn(plan,
			      "on each node, once its guests have left, run 'pve-nfs-rdma remove "
			      "%s --this-node'",
			      plan->id);
	else if (plan->now.mount && pnr_stanza_changes(plan))
		pnr_plan_warn(plan, "Proxmox VE applies new options only when it next mounts");
	return 0;
}

static int check_members(const struct pnr_plan *plan)
{
	PNR_AUTO(text) struct pnr_text lacking = { 0 };

	pnr_reports_lacking_plugin(plan->node, plan->now.reports,
				   pnr_plugin_is_missing(plan->ctx) ? NULL : plan->self, &lacking);
	if (!lacking.length)
		return lacking.failed ? pnr_fail_memory(plan->err) : 0;
	return pnr_fail(plan->err, ENOPKG, PNR_E_NO_PLUGIN, TYPE_WHAT(plan),
			PNR_FMT("a node without the plugin would erase it at its next storage "
				"edit, and these have not reported the plugin: %s",
				lacking.data),
			PNR_PLUGIN_REMEDY);
}

static int check_sharing(const struct pnr_plan *plan)
{
	if (!plan->now.stanza || plan->node->members.count == 1 ||
	    pnr_stanza_says(plan->now.stanza, "shared", "1") || pnr_plan_has(plan, PNR_FLAG_SHARED))
		return 0;
	return pnr_fail(plan->err, EINVAL, PNR_E_USAGE, TYPE_WHAT(plan),
			"that type is always shared, and this storage is not marked so",
			"if every node mounts the same data, add '--shared 1'");
}

int pnr_validate_type(struct pnr_plan *plan)
{
	bool has_type = pnr_stanza_is(plan->now.stanza, PNR_PLUGIN_TYPE);
	bool is_erased = !plan->now.stanza && pnr_definition_plugin_entry(plan->now.definition);

	if (has_type && plan->want.kind == PNR_PVE_NFS)
		return pnr_fail(plan->err, EINVAL, PNR_E_USAGE, TYPE_WHAT(plan),
				"it has the type " PNR_PLUGIN_TYPE,
				PNR_FMT("first run 'pve-nfs-rdma set %s --type dir'", plan->id));
	if (!pnr_plan_is_for_plugin(plan) || !plan->want.registering)
		return 0;
	if (plan->ctx->offline && !has_type)
		return pnr_fail(
			plan->err, EINVAL, PNR_E_USAGE, TYPE_WHAT(plan),
			"under a root, it is not known which nodes have the plugin",
			"leave --type out, and convert the storage later with 'set --type'");
	if (plan->ctx->offline || !plan->node->has_config || has_type || is_erased)
		return 0;
	return check_sharing(plan) ?: check_members(plan);
}
