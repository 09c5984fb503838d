#include "host/mount.h"

#include <inttypes.h>
#include <libmount.h>
#include <sched.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "base/escape.h"
#include "base/file.h"
#include "base/task.h"
#include "host/mounts.h"

#define HASH_DIGITS 16
#define UNMOUNT_POLL_MS 1000

struct attempt {
	const struct pnr_storage *storage;
	const char *identity, *options;
};

/* mount.nfs has one exit status for every failure, so only its words tell them apart. */
static const struct {
	const char *words;
	enum pnr_code code;
	const char *remedy;
} complaints[] = {
	{ "access denied", PNR_E_EXPORT_CLOSED, "let this node's address use the export" },
	{ "No such file", PNR_E_NO_EXPORT, "'pve-nfs-rdma scan SERVER' lists the paths to mount" },
	{ "not supported", PNR_E_NO_VERSION, "'pve-nfs-rdma scan SERVER' lists the versions" },
	{ "incorrect mount option", PNR_E_MOUNT_FAILED,
	  "check --options against nfs(5); dmesg names the one that the kernel refused" },
	{ "helper program", PNR_E_MOUNT_FAILED, "run 'apt install nfs-common'" },
	{ "", PNR_E_MOUNT_FAILED, "run 'pve-nfs-rdma doctor SERVER'" },
};

void pnr_client_identity(const struct pnr_storage *storage, const char *host, const char *address,
			 char ret[PNR_IDENTITY_SIZE])
{
	bool own = storage->transport == PNR_RDMA && storage->version != PNR_NFS_3;
	const char *name = own ? PNR_FMT("%s-rdma-%s", host, address) : host;

	if (!pnr_copy(ret, PNR_IDENTITY_SIZE, name))
		pnr_format(ret, PNR_IDENTITY_SIZE, "%.*s-%016" PRIx64,
			   PNR_IDENTITY_SIZE - HASH_DIGITS - 2, name, pnr_hash(name, strlen(name)));
}

static void pnr_drop_context(struct libmnt_context **context)
{
	mnt_free_context(*context);
}

/* Resolving a path would touch a dead share, and fstab is the caller's business. */
static struct libmnt_context *new_context(const char *path)
{
	PNR_AUTO(context) struct libmnt_context *context = mnt_new_context();

	if (!context || mnt_context_disable_canonicalize(context, 1) < 0 ||
	    mnt_context_set_optsmode(context, MNT_OMODE_NOTAB) < 0 ||
	    mnt_context_set_target(context, path) < 0)
		return NULL;
	return PNR_TAKE(context);
}

static int explain(const struct attempt *attempt, const char *summary, struct pnr_error *err)
{
	PNR_AUTO(text) struct pnr_text said = { 0 };
	size_t i = 0;

	lseek(STDERR_FILENO, 0, SEEK_SET);
	pnr_fd_read(STDERR_FILENO, 1 << 16, &said);
	while (said.length && said.data[said.length - 1] == '\n')
		said.data[--said.length] = '\0';

	const char *cause = said.length ? said.data : summary;

	while (!strstr(cause, complaints[i].words))
		i++;
	return pnr_fail(err, EIO, complaints[i].code,
			PNR_FMT("cannot mount %s", PNR_SOURCE(attempt->storage)), cause,
			complaints[i].remedy);
}

static int mount_in_child(void *data, struct pnr_error *err)
{
	const struct attempt *attempt = data;
	PNR_AUTO(context) struct libmnt_context *context = new_context(attempt->storage->path);
	char summary[256] = "";

	if (!context || mnt_context_set_source(context, PNR_SOURCE(attempt->storage)) < 0 ||
	    mnt_context_set_fstype(context, "nfs") < 0 ||
	    mnt_context_set_options(context, attempt->options) < 0)
		return pnr_fail_memory(err);
	if (unshare(CLONE_NEWUTS) < 0 ||
	    sethostname(attempt->identity, strlen(attempt->identity)) < 0)
		return pnr_fail_errno(err, errno, "cannot give the mount a client identity");
	if (setenv("LC_ALL", "C", 1) < 0 ||
	    dup2(memfd_create("mount.nfs", MFD_CLOEXEC), STDERR_FILENO) < 0)
		return pnr_fail_errno(err, errno, "cannot start mount.nfs");

	int r = mnt_context_mount(context);

	if (mnt_context_get_excode(context, r, summary, sizeof(summary)) == MNT_EX_SUCCESS)
		return 0;
	if (!mnt_context_helper_executed(context))
		return explain(attempt, PNR_FMT("the helper program did not run: %s", summary),
			       err);
	return explain(attempt, summary, err);
}

int pnr_mount_as(const struct pnr_ctx *ctx, const struct pnr_storage *storage, const char *identity,
		 pnr_deadline deadline, struct pnr_error *err)
{
	PNR_AUTO(text) struct pnr_text options = { 0 }, command = { 0 };

	pnr_storage_mount_options(storage, &options);
	pnr_text_printf(&options, ",retry=0");
	/* Else a listing drops a directory's cached attributes, and stat() needs the server. */
	if (!pnr_list_has(storage->options, "diratime"))
		pnr_text_printf(&options, ",nodiratime");
	if (options.failed)
		return pnr_fail_memory(err);

	struct attempt attempt = { storage, identity, options.data };

	pnr_text_shell_command(&command,
			       (const char *[]){ "mount", "-t", "nfs", "-o", options.data,
						 PNR_SOURCE(storage), storage->path, NULL });
	pnr_log(ctx, LOG_DEBUG, "under the host name %s: %s", identity, pnr_text_string(&command));

	int r = pnr_task_run(mount_in_child, &attempt, sizeof(attempt), deadline, err);

	if (r == -ETIME)
		return pnr_fail(err, ETIME, PNR_E_TIMEOUT,
				PNR_FMT("cannot mount %s", PNR_SOURCE(storage)),
				"the server did not answer in time",
				PNR_FMT("run 'pve-nfs-rdma doctor %s'", storage->server));
	return r;
}

static int unmount_in_child(void *data, struct pnr_error *err)
{
	const char *path = *(const char **)data;
	PNR_AUTO(context) struct libmnt_context *context = new_context(path);

	/* umount.nfs would ask the server first. */
	if (!context || mnt_context_disable_helpers(context, 1) < 0)
		return pnr_fail_memory(err);

	int r = mnt_context_umount(context);

	if (mnt_context_get_status(context) == 1)
		return 0;
	if (mnt_context_syscall_called(context))
		r = mnt_context_get_syscall_errno(context);
	if (r == EBUSY)
		return pnr_fail(err, EBUSY, PNR_E_BUSY, PNR_FMT("cannot unmount %s", path),
				"something still uses it",
				"stop what uses the share, then run the same command again");
	return pnr_fail_errno(err, r, PNR_FMT("cannot unmount %s", path));
}

/* -1 if nothing is mounted there, or if that is not known. */
static int mount_id_at(const struct pnr_ctx *ctx, const char *path)
{
	PNR_AUTO(mounts) struct pnr_mounts mounts = { 0 };

	pnr_mounts_read(ctx, &mounts, NULL);

	const struct pnr_mount *mount = pnr_mounts_at(&mounts, path);

	return mount ? mount->id : -1;
}

int pnr_unmount(const struct pnr_ctx *ctx, const char *path, pnr_deadline deadline,
		struct pnr_error *err)
{
	PNR_AUTO(task) struct pnr_task task = { 0 };
	int id = mount_id_at(ctx, path);
	int r = pnr_task_start(&task, unmount_in_child, &path, sizeof(path), err);

	pnr_log(ctx, LOG_DEBUG, "umount %s", path);
	if (r < 0)
		return r;
	/* The kernel takes the mount away first, and then waits to say goodbye to the server. */
	do {
		r = pnr_task_wait(&task, pnr_deadline_in(UNMOUNT_POLL_MS), err);
		if (r == -ETIME && mount_id_at(ctx, path) != id)
			return 0;
	} while (r == -ETIME && !pnr_expired(deadline));
	return r;
}
