/* The live mount, against what was asked for. */
#include <inttypes.h>

#include "doctor/check.h"
#include "host/disk.h"
#include "host/underlying-dir.h"

/* How to have the share mounted again, until the end of the enclosing block. */
#define REMOUNT(share)                                                                             \
	PNR_FMT("%s", pnr_health_needs_remount((share)->known, PNR_FAULT_DIFFERS, "").remedy)

void pnr_check_mounted(const struct check_context *context)
{
	const struct doctor_share *share = context->share;
	const char *path = share->storage.path;
	const char *nothing = PNR_FMT("nothing is mounted on %s", path);
	const struct pnr_mount *top = share->known->mount;
	const struct pnr_health *health =
		top || context->ctx->offline ? NULL
					     : &pnr_doctor_verdict(context->doctor, share)->health;

	/* The keeper takes a wrong export away again at once, and a hold outlasts its mount. */
	if (health && (health->state == PNR_WRONG_EXPORT || health->state == PNR_HUNG))
		pnr_check_fail(context, health->cause, health->remedy);
	else if (share->mount)
		pnr_check_pass(context, PNR_FMT("%s on %s", share->mount->source, path));
	else if (top)
		pnr_check_fail(
			context,
			PNR_FMT("%s is mounted on %s", PNR_DISK_OF_MOUNT(context->ctx, top), path),
			"unmount that, and give it another mount point");
	else if (pnr_mounts_trigger_at(&context->doctor->node.mounts, path) ||
		 (!share->stanza && pnr_list_has(share->known->options, "noauto")))
		pnr_check_skip(context, "it is mounted only on demand");
	else if (share->storage.id[0])
		pnr_check_fail(context, nothing,
			       PNR_FMT("see 'journalctl -u pve-nfs-rdma@%s', or run '%s'",
				       share->name, PNR_ADD_COMMAND(share->known)));
	else if (share->known->kind == PNR_PVE_NFS)
		pnr_check_fail(context, nothing,
			       PNR_FMT("see 'pvesm status --storage %s'", share->name));
	else
		pnr_check_fail(context, nothing, PNR_FMT("run 'mount %s'", path));
}

/* Another mount that the kernel could have merged this one with. */
static const struct pnr_mount *conflicting_mount(const struct check_context *context)
{
	const struct pnr_mount *mount = context->share->mount;

	PNR_EACH(other, &context->doctor->node.mounts)
		if (other != mount && other->nfs && !other->automatic &&
		    other->version == mount->version && mount->version != PNR_NFS_3 &&
		    pnr_mount_transport(other) == PNR_TCP &&
		    other->counters.sends == mount->counters.sends)
			return other;
	return NULL;
}

void pnr_check_transport(const struct check_context *context)
{
	const struct doctor_share *share = context->share;
	const struct pnr_mount *mount = share->mount, *conflict = conflicting_mount(context);
	enum pnr_transport live = pnr_mount_transport(mount);
	/* The port is all that is left of the request in a mount that nothing describes. */
	bool wanted = share->storage.transport == PNR_RDMA || mount->port == PNR_RDMA_PORT;
	const char *seen = PNR_FMT("NFS %s over %s", pnr_nfs_version_name(mount->version),
				   live == PNR_RDMA ? "RDMA" : "TCP");

	if (live == PNR_TCP && wanted)
		pnr_check_fail(
			context,
			PNR_FMT("RDMA was asked for, but this is %s%s", seen,
				conflict ? PNR_FMT(", on the connection of %s", conflict->path)
					 : ""),
			share->storage.id[0]
				? REMOUNT(share)
				: PNR_FMT("%s, which keeps it apart from TCP mounts of the same "
					  "server",
					  DOCTOR_ADOPT(share)));
	else if (live == PNR_TCP && share->storage.prefer_rdma)
		pnr_check_warn(context, PNR_FMT("RDMA is preferred, but this is %s", seen),
			       REMOUNT(share));
	else
		pnr_check_pass(context, seen);
}

void pnr_check_nconnect(const struct check_context *context)
{
	const struct doctor_share *share = context->share;
	struct pnr_health health =
		pnr_connections_health(context->ctx, &context->doctor->node.mounts, share->known);

	if (health.fault != PNR_FAULT_NONE &&
	    pnr_doctor_verdict(context->doctor, share)->health.fault == PNR_FAULT_PENDING)
		pnr_check_pass(context,
			       PNR_FMT("%u until the next mount", share->mount->connections));
	else if (health.fault != PNR_FAULT_NONE)
		pnr_check_warn(context, health.cause, health.remedy);
	else if (share->storage.nconnect > 1)
		pnr_check_pass(context, PNR_FMT("%u of %u connections", share->mount->connections,
						share->storage.nconnect));
}

void pnr_check_answer(const struct check_context *context)
{
	const struct pnr_share_verdict *verdict =
		pnr_doctor_verdict(context->doctor, context->share);
	const struct pnr_health *health = &verdict->health;

	switch (health->fault) {
	/* All but the first have checks of their own. */
	case PNR_FAULT_NONE:
	case PNR_FAULT_NO_STANDBY:
	case PNR_FAULT_STANDBY_LOST:
	case PNR_FAULT_READ_ONLY:
	case PNR_FAULT_ROOT_SQUASHED:
	case PNR_FAULT_FEW_CONNECTIONS:
	case PNR_FAULT_NOT_IN_USE:
		return pnr_check_pass(context, PNR_FMT("within %" PRId64 " ms",
						       verdict->check.job.found.milliseconds));
	case PNR_FAULT_PENDING:
		return pnr_check_pass(context, health->cause);
	case PNR_FAULT_HUNG:
		return pnr_check_fail(
			context, PNR_FMT("the mount does not answer: %s", health->cause),
			"after an outage, allow half a minute for it to reconnect; else look for a "
			"stalled disk on the server, and see 'dmesg' on both");
	case PNR_FAULT_BUSY:
	case PNR_FAULT_UNCHECKED:
		return pnr_check_unknown(context, health->cause, health->remedy);
	default:
		return pnr_check_fault(
			context, health->state != PNR_OK && health->fault != PNR_FAULT_DIFFERS,
			health->cause, health->remedy);
	}
}

struct search {
	const struct pnr_ctx *ctx;
	const char *path;
	struct pnr_underlying_dir underlying;
};

/* A task, since a link on the way to the mount point may lead onto another share. */
static int search_beneath(void *data, struct pnr_error *err)
{
	struct search *search = data;
	int r = pnr_underlying_dir_read(search->ctx, search->path, &search->underlying);

	return r < 0 ? pnr_fail_errno(err, r, "cannot look") : 0;
}

void pnr_check_hidden_files(const struct check_context *context)
{
	const char *path = context->share->storage.path;
	const char *parent = pnr_path_to_parent(PNR_FMT("%s", path));
	const struct pnr_mount *holder = pnr_mounts_holding(&context->doctor->node.mounts, parent);
	struct search search = { context->ctx, path };
	const struct pnr_underlying_dir *underlying = &search.underlying;
	struct pnr_error err;

	if (holder && holder->nfs)
		return;
	if (context->ctx->offline && !context->ctx->root[0] && context->share->mount)
		return pnr_check_skip(context,
				      "--root / would look into the share, not beneath it");
	if (pnr_task_run(search_beneath, &search, sizeof(search),
			 pnr_ctx_deadline(context->ctx, DOCTOR_WAIT_MS), &err) < 0)
		return pnr_check_skip(context,
				      PNR_FMT("cannot look beneath %s: %s", path, err.cause));
	if (!underlying->files)
		return pnr_check_pass(context, PNR_FMT("none beneath %s", path));
	pnr_check_warn(context,
		       PNR_FMT("%" PRIu64 " beneath %s, with %.1f MiB on %s", underlying->files,
			       path, (double)underlying->bytes / (1 << 20),
			       holder ? PNR_DISK_OF_MOUNT(context->ctx, holder) : "the local disk"),
		       PNR_FMT("run 'mount --mkdir --bind --make-private %s /run/beneath' and "
			       "'chattr -i /run/beneath/%s', then move or delete what is there",
			       parent, basename(path)));
}
