/* add --type nfs: Proxmox VE mounts the share itself, with neither fstab line nor keeper. */
#include "base/array.h"
#include "base/program.h"
#include "change/add.h"
#include "change/desired.h"
#include "change/steps.h"
#include "fstab-gen/entry.h"
#include "node/live.h"
#include "node/stanza.h"

#define WHAT(plan) PNR_FMT("cannot add '%s' as a storage of the type nfs", (plan)->want.storage.id)
#define HEALTH_PROGRAM_MS 10000
#define HEALTH_CONNECT_MS 2000

static int check_request(const struct pnr_plan *plan, struct pnr_error *err)
{
	const struct pnr_request *request = plan->request;

	if (pnr_request_get(request, PNR_FLAG_BOOT_WAIT) || plan->want.storage.abandon_after ||
	    pnr_request_has(request, PNR_FLAG_NO_REGISTER) ||
	    pnr_request_has(request, PNR_FLAG_ACCEPT_SHARE) || plan->want.storage.prefer_rdma)
		return pnr_fail(err, EINVAL, PNR_E_USAGE, WHAT(plan),
				"--boot-wait, --abandon-after, --no-register, --accept-share and "
				"prefer-rdma need the keeper",
				"leave them out, or use --type dir");
	if (plan->now.stanza && !pnr_stanza_says(plan->now.stanza, "path", plan->want.storage.path))
		return pnr_fail(
			err, EINVAL, PNR_E_ID_IN_USE, WHAT(plan),
			"the storage lies in a directory of its mount, which that type cannot do",
			"keep --type dir");
	if (pnr_stanza_is(plan->now.stanza, "nfs") &&
	    (!pnr_stanza_says(plan->now.stanza, "server", plan->want.storage.server) ||
	     !pnr_stanza_says(plan->now.stanza, "export", plan->want.storage.export)))
		return pnr_fail(
			err, EEXIST, PNR_E_ID_IN_USE, WHAT(plan),
			"it exists with another server or export, which that type cannot change",
			"choose another ID, or leave the source out");
	return 0;
}

/* What Proxmox VE does before each use of such a storage. It never speaks RDMA. */
static int check_health(const struct pnr_plan *plan, struct pnr_error *err)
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
	return pnr_fail(err, EHOSTDOWN, PNR_E_HEALTH_CHECK, WHAT(plan),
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

static int refuse_conflict(const struct pnr_plan *plan, const char *conflict, struct pnr_error *err)
{
	return pnr_fail(
		err, EPROTO, PNR_E_CAPTURED, WHAT(plan),
		PNR_FMT("%s uses that server over the other transport, and whichever is "
			"mounted first decides for both",
			conflict),
		"use --type dir, which does not have this problem, or another --nfs-version");
}

/* The trial finds the conflicts that are mounted now, by any address. These may win the next boot.
 */
static int check_conflicting_mounts(const struct pnr_plan *plan, struct pnr_error *err)
{
	PNR_EACH(item, &plan->node->shares) {
		const struct pnr_share *share = *item;
		bool has_own_identity =
			share->kind == PNR_MANAGED && share->storage.transport == PNR_RDMA;

		if (share != plan->now.share && share->kind != PNR_MOUNT_ONLY &&
		    !has_own_identity && would_conflict(plan, &share->storage))
			return refuse_conflict(
				plan,
				share->line ? PNR_FMT("line %u of fstab", share->line->line.number)
					    : PNR_FMT("the storage '%s'", share->name),
				err);
	}
	return 0;
}

int pnr_add_pve_nfs(struct pnr_plan *plan, struct pnr_error *err)
{
	int r = check_request(plan, err);

	if (r == 0 && !plan->ctx->offline)
		r = check_health(plan, err);
	if (r == 0)
		r = check_conflicting_mounts(plan, err);
	if (r < 0)
		return r;
	if (!plan->ctx->offline && pnr_stanza_changes(plan))
		pnr_step_trial(plan);
	if (plan->now.line)
		pnr_plan_warn(plan, PNR_FMT("on each node, once its guests have left, run "
					    "'pve-nfs-rdma remove %s --this-node'",
					    plan->want.storage.id));
	else if (plan->now.mount && pnr_stanza_changes(plan))
		pnr_plan_warn(plan, "Proxmox VE applies new options only when it next mounts");
	return 0;
}
