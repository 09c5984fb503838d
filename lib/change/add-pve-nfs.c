/* add --type nfs: Proxmox VE mounts the share itself, with neither fstab line nor keeper. */
#include "base/array.h"
#include "base/program.h"
#include "change/add.h"
#include "change/desired.h"
#include "change/steps.h"
#include "fstab-gen/entry.h"
#include "node/live.h"
#include "node/stanza.h"

#define WHAT(plan) PNR_FMT("cannot add '%s' as a storage of the type nfs", (plan)->storage.id)
#define HEALTH_PROGRAM_MS 10000
#define HEALTH_CONNECT_MS 2000

static int check_request(const struct pnr_plan *plan, struct pnr_error *err)
{
	const struct pnr_request *request = plan->request;

	if (pnr_request_get(request, PNR_FLAG_BOOT_WAIT) ||
	    pnr_request_has(request, PNR_FLAG_NO_REGISTER) ||
	    pnr_request_has(request, PNR_FLAG_ACCEPT_SHARE) || plan->storage.prefer_rdma)
		return pnr_fail(err, EINVAL, PNR_E_USAGE, WHAT(plan),
				"--boot-wait, --no-register, --accept-share and prefer-rdma need "
				"the keeper",
				"leave them out, or use --type dir");
	if (plan->stanza && !pnr_stanza_says(plan->stanza, "path", plan->storage.path))
		return pnr_fail(
			err, EINVAL, PNR_E_ID_IN_USE, WHAT(plan),
			"the storage lies in a folder of its mount, which that type cannot do",
			"keep --type dir");
	if (pnr_stanza_is(plan->stanza, "nfs") &&
	    (!pnr_stanza_says(plan->stanza, "server", plan->storage.server) ||
	     !pnr_stanza_says(plan->stanza, "export", plan->storage.export)))
		return pnr_fail(
			err, EEXIST, PNR_E_ID_IN_USE, WHAT(plan),
			"it exists with another server or export, which that type cannot change",
			"choose another ID, or leave the source out");
	return 0;
}

/* What Proxmox VE does before each use of such a storage. It never speaks RDMA. */
static int check_health(const struct pnr_plan *plan, struct pnr_error *err)
{
	const struct pnr_storage *storage = &plan->storage;
	const char *address = plan->endpoint.address;
	const char *showmount[] = { "showmount", "--no-headers", "--exports", address, NULL };
	const char *rpcinfo[] = { "rpcinfo", "-T", "tcp", address, "nfs", "4", NULL };
	struct pnr_storage over_tcp = *storage;
	struct pnr_endpoint endpoint;
	struct pnr_error fault;

	over_tcp.transport = PNR_TCP;
	if (storage->transport == PNR_RDMA && storage->port == PNR_RDMA_PORT)
		over_tcp.port = 0;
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
	const struct pnr_storage *storage = &plan->storage;

	return other->transport != storage->transport && storage->version != PNR_NFS_3 &&
	       (other->version == storage->version || other->version == PNR_NFS_ANY) &&
	       (pnr_same_host(other->server, storage->server) ||
		pnr_same_host(other->server, plan->endpoint.address));
}

static int refuse_conflict(const struct pnr_plan *plan, const char *conflict, struct pnr_error *err)
{
	return pnr_fail(err, EPROTO, PNR_E_CAPTURED, WHAT(plan),
			PNR_FMT("%s uses that server over the other transport, and whichever is "
				"mounted first decides for both",
				conflict),
			"use --type dir, which is immune, or another --nfs-version");
}

/* The trial finds the conflicting mounts that are mounted now, by any address. These may win the
 * next boot. */
static int check_conflicting_mounts(const struct pnr_plan *plan, struct pnr_error *err)
{
	struct pnr_storage other;

	PNR_EACH(stanza, &plan->node->config)
		if (stanza != plan->stanza && pnr_stanza_is(stanza, "nfs") &&
		    pnr_stanza_read_nfs(stanza, &other, NULL, NULL) == 0 &&
		    would_conflict(plan, &other))
			return refuse_conflict(plan, PNR_FMT("the storage '%s'", stanza->id), err);
	PNR_EACH(entry, &plan->node->fstab.entries)
		if (entry != plan->line && entry->nfs &&
		    pnr_entry_read(entry, &other, NULL, NULL) == 0 &&
		    would_conflict(plan, &other) && !(entry->id && other.transport == PNR_RDMA))
			return refuse_conflict(
				plan, PNR_FMT("line %u of fstab", entry->line.number), err);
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
	pnr_step_register(plan);
	if (plan->line)
		pnr_plan_warn(plan, PNR_FMT("on each node, once its guests have left, run "
					    "'pve-nfs-rdma remove %s --this-node'",
					    plan->storage.id));
	else if (plan->mount && pnr_stanza_changes(plan))
		pnr_plan_warn(plan, "Proxmox VE applies new options only when it next mounts");
	return 0;
}
