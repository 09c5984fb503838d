/* The live mount, against what was asked for. */
#include <inttypes.h>

#include "base/path.h"
#include "doctor/check.h"
#include "host/disk.h"
#include "host/module.h"
#include "host/share.h"
#include "host/underlying-dir.h"

#define FIRST_KERNEL_WITH_NCONNECT "6.9"
/* As many as a mount that is stuck may still get during a check. */
#define REPLIES_TO_LEASES 3

/* How to have the share mounted anew, until the end of the enclosing block. */
#define REMOUNT(share)                                                                             \
	((share)->storage.id[0]                                                                    \
		 ? PNR_FMT("stop or migrate its guests, then run 'pve-nfs-rdma add %s'",           \
			   (share)->storage.id)                                                    \
		 : "stop or migrate its guests, then unmount it and mount it again")

static const char *mount_remedy(const struct doctor_share *share, char buffer[1024])
{
	const char *id = share->storage.id;

	if (id[0])
		return pnr_format(
			buffer, 1024,
			"see 'journalctl -u pve-nfs-rdma@%s', or run 'pve-nfs-rdma add %s'", id,
			id);
	if (share->origin == FROM_STANZA)
		return pnr_format(buffer, 1024, "see 'pvesm status --storage %s'", share->name);
	return pnr_format(buffer, 1024, "run 'mount %s'", share->storage.path);
}

void pnr_check_mounted(const struct check_context *context)
{
	const struct doctor_share *share = context->share;
	const char *path = share->storage.path;
	const struct pnr_mount *top = pnr_mounts_at(&context->doctor->mounts, path);

	if (share->mount)
		pnr_check_pass(context, PNR_FMT("%s on %s", share->mount->source, path));
	else if (top && !pnr_equal(top->type, "autofs"))
		pnr_check_fail(
			context,
			PNR_FMT("%s is mounted on %s", PNR_DISK_OF_MOUNT(context->ctx, top), path),
			"unmount that, and give it another mount point");
	else if (top || (!share->stanza && pnr_fstab_has(&share->entry, "noauto")))
		pnr_check_skip(context, "it is mounted only on demand");
	else
		pnr_check_fail(context, PNR_FMT("nothing is mounted on %s", path),
			       mount_remedy(share, (char[1024]){ 0 }));
}

/* Another mount that the kernel could have merged this one with. */
static const struct pnr_mount *conflicting_mount(const struct check_context *context)
{
	const struct pnr_mount *mount = context->share->mount;

	PNR_EACH(other, &context->doctor->mounts)
		if (other != mount && other->nfs && other->version == mount->version &&
		    mount->version != PNR_NFS_3 && pnr_mount_transport(other) == PNR_TCP &&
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
				: "take it over with 'pve-nfs-rdma add ID --adopt', which "
				  "keeps it apart from TCP mounts of the same server");
	else if (live == PNR_TCP && share->storage.prefer_rdma)
		pnr_check_warn(context, PNR_FMT("RDMA is preferred, but this is %s", seen),
			       REMOUNT(share));
	else
		pnr_check_pass(context, seen);
}

void pnr_check_nconnect(const struct check_context *context)
{
	const struct doctor_share *share = context->share;
	const struct pnr_mount *mount = share->mount;
	const char *kernel = PNR_KERNEL_RELEASE(context->ctx);
	const char *seen =
		PNR_FMT("%u of %u connections", mount->connections, share->storage.nconnect);

	if (share->storage.nconnect < 2)
		return;
	if (mount->connections >= share->storage.nconnect)
		pnr_check_pass(context, seen);
	else if (mount->version != PNR_NFS_3 && pnr_mount_transport(mount) == PNR_RDMA &&
		 strverscmp(kernel, FIRST_KERNEL_WITH_NCONNECT) < 0)
		pnr_check_warn(
			context,
			PNR_FMT("%s: Linux %s ignores nconnect for NFSv4 over RDMA", seen, kernel),
			"boot Linux " FIRST_KERNEL_WITH_NCONNECT
			" or later, use NFSv3, or drop nconnect");
	else
		pnr_check_warn(
			context,
			PNR_FMT("%s: the first mount of a server sets the number for all", seen),
			"give every mount of this server the same nconnect, and reboot");
}

static void judge_check(const struct check_context *context, const struct pnr_share_check *check)
{
	const struct doctor_share *share = context->share;
	/* Only a registered storage that can be written is given a marker. */
	bool lacks_marker = share->storage.id[0] && share->stanza && !check->marked &&
			    !pnr_list_has(share->mount->options, "ro") && !share->probed.read_only;
	const char *accept = PNR_FMT("if this is the right share, run 'pve-nfs-rdma add %s "
				     "--accept-share'",
				     share->storage.id);

	if (check->error == ESTALE)
		pnr_check_fail(context, "the handle is stale: the server has replaced the export",
			       REMOUNT(share));
	else if (check->error)
		pnr_check_fail(context, PNR_FMT("the mount says: %s", strerror(check->error)),
			       "run this as root, and see 'exportfs -v' on the server");
	else if (lacks_marker && check->empty)
		pnr_check_fail(
			context, "the share is empty, and has lost its mark",
			PNR_FMT("mount the server's own disk on the exported folder; %s", accept));
	else if (lacks_marker)
		pnr_check_warn(context,
			       PNR_FMT("the mark " PNR_MARKER " is gone", share->storage.id),
			       accept);
	else
		pnr_check_pass(context, PNR_FMT("within %" PRId64 " ms", check->milliseconds));
}

static uint64_t replies_so_far(const struct check_context *context)
{
	PNR_AUTO(mounts) struct pnr_mounts mounts = { 0 };

	pnr_mounts_read(context->ctx, &mounts, NULL);

	const struct pnr_mount *mount = pnr_mounts_at(&mounts, context->share->storage.path);

	return mount ? mount->counters.receives : 0;
}

void pnr_check_answer(const struct check_context *context)
{
	struct pnr_share_check check = { context->share->storage.path, context->share->storage.id };
	struct pnr_error err;
	uint64_t replies = replies_so_far(context);
	int r = pnr_task_run(pnr_share_check_run, &check, sizeof(check),
			     pnr_ctx_deadline(context->ctx, DOCTOR_WAIT_MS), &err);

	if (r == -ETIME && replies_so_far(context) > replies + REPLIES_TO_LEASES)
		pnr_check_warn(context, "the server answers, but our call is stuck in a long queue",
			       "lower the load, or spread it with a higher nconnect");
	else if (r == -ETIME)
		pnr_check_fail(context,
			       "the server answers new connections, but the mount does not",
			       "after an outage, allow half a minute for it to reconnect; else "
			       "look for a stalled disk on the server, and see 'dmesg' on both");
	else if (r < 0)
		pnr_check_fail_with(context, &err);
	else
		judge_check(context, &check);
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
	const struct pnr_mount *holder = pnr_mounts_holding(&context->doctor->mounts, parent);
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
