#include "pve-config/access.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "pve-config/config.h"

#define READ_MS 5000
#define WRITE_MS 30000
/* A shorter --timeout would blame pmxcfs for the time that a loaded node needs to fork. */
#define SHORTEST_MS 1000
#define TRIES 6
#define RETRY_MS 15
/* The kernel splits a longer read into several requests. */
#define ONE_REQUEST (64 << 10)
#define CHILD_NAME "pnr-pmxcfs"
#define STUCK_POLL_MS 50
/* Links to the ID of the last child that timed out. A write can be stuck while reads go on. */
#define STUCK_LINK(call)                                                                           \
	((call).writes ? "/run/pve-nfs-rdma/.stuck-write" : "/run/pve-nfs-rdma/.stuck-read")

struct order {
	const struct pnr_ctx *ctx;
	struct pnr_pmxcfs_call call;
};

static int run_in_child(const void *input, struct pnr_text *output, struct pnr_error *err)
{
	const struct order *order = input;

	prctl(PR_SET_NAME, CHILD_NAME);

	int r = order->call.fn(order->ctx, order->call.input, output);

	return r < 0 ? pnr_fail_errno(err, r, order->call.what) : 0;
}

static bool has_stuck_child(const char *link)
{
	char pid[16] = "", status[1024];

	return readlink(link, pid, sizeof(pid) - 1) > 0 &&
	       pnr_file_read_line(PNR_FMT("/proc/%s/stat", pid), status, sizeof(status)) == 0 &&
	       pnr_after(status, PNR_FMT("%s (" CHILD_NAME ") D ", pid));
}

/*
 * No signal ends a process whose request pmxcfs has taken. So while an earlier child of any of our
 * programs waits there, no other is sent after it.
 */
static int await_stuck_child(const char *link, pnr_deadline deadline)
{
	while (has_stuck_child(link)) {
		if (pnr_expired(deadline))
			return -ETIME;
		pnr_sleep_until(pnr_deadline_in(STUCK_POLL_MS));
	}
	return 0;
}

/* Of several children that time out together, some may have died. Any other will do. */
static void note_stuck_child(const char *link, pid_t pid)
{
	if (has_stuck_child(link))
		return;
	unlink(link);
	if (symlink(PNR_FMT("%d", pid), link) < 0)
		return; /* as for a user other than root */
}

static int run_until(const struct order *order, pnr_deadline deadline, struct pnr_text *output,
		     struct pnr_error *err)
{
	PNR_AUTO(worker) struct pnr_worker worker = { 0 };
	bool is_live = !order->ctx->offline;
	int r = is_live ? await_stuck_child(STUCK_LINK(order->call), deadline) : 0;

	r = r ?: pnr_worker_start(&worker, (struct pnr_work){ run_in_child, order }, err);
	if (r < 0)
		return r;

	pid_t pid = worker.task.child.pid;

	r = pnr_worker_finish(&worker, MAX(deadline, pnr_deadline_in(SHORTEST_MS)), output, err);
	if (r == -ETIME && is_live)
		note_stuck_child(STUCK_LINK(order->call), pid);
	return r;
}

int pnr_pmxcfs_run(const struct pnr_ctx *ctx, struct pnr_pmxcfs_call call, struct pnr_text *output,
		   struct pnr_error *err)
{
	PNR_AUTO(text) struct pnr_text ignored = { 0 };
	pnr_deadline deadline = pnr_ctx_deadline(ctx, call.writes ? WRITE_MS : READ_MS);

	output = output ? output : &ignored;
	pnr_drop_text(output);

	int r = run_until(&(struct order){ ctx, call }, deadline, output, err);

	if (r == -ETIME)
		return pnr_fail(err, ETIME, PNR_E_NO_PMXCFS, call.what,
				"the cluster file system (pmxcfs) does not answer",
				"see 'systemctl status pve-cluster' and 'pvecm status'");
	return r;
}

/* pmxcfs serves each read() by path, so a second one could return the tail of a newer file. */
static int read_once(const char *path, struct pnr_text *ret)
{
	PNR_AUTO(free) char *bytes = malloc(PNR_CONFIG_MAX + 1);
	PNR_AUTO(close) int fd = bytes ? open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY) : -1;
	struct stat status;

	pnr_drop_text(ret);
	if (fd < 0 || fstat(fd, &status) < 0)
		return -errno;
	if (!S_ISREG(status.st_mode))
		return pnr_fd_read(fd, PNR_CONFIG_MAX, ret);

	ssize_t length = read(fd, bytes, PNR_CONFIG_MAX + 1);

	if (length < 0 || length > PNR_CONFIG_MAX)
		return length < 0 ? -errno : -EFBIG;
	pnr_text_append(ret, bytes, length);
	return ret->failed ? -ENOMEM : 0;
}

static bool lies_on_fuse(const char *path)
{
	struct statfs status;

	return statfs(pnr_path_to_parent(PNR_FMT("%s", path)), &status) == 0 &&
	       status.f_type == FUSE_SUPER_MAGIC;
}

/* While a file on pmxcfs is replaced, it can be absent for a moment, and a long one can be torn. */
int pnr_pmxcfs_read_in_child(const struct pnr_ctx *ctx, const void *path, struct pnr_text *ret)
{
	PNR_AUTO(text) struct pnr_text before = { 0 };
	const char *file = PNR_PATH(ctx, "%s", (const char *)path);

	for (unsigned tries = 1;; tries++) {
		int r = read_once(file, ret);
		bool may_be_torn =
			r == 0 && ret->length > ONE_REQUEST && !pnr_text_equal(ret, &before);

		if ((r != -ENOENT && !may_be_torn) || !lies_on_fuse(file))
			return r;
		if (tries == TRIES)
			return may_be_torn ? -EAGAIN : r;
		pnr_drop_text(&before);
		pnr_text_append(&before, ret->data, ret->length);
		pnr_sleep_until(pnr_deadline_in(may_be_torn ? 0 : RETRY_MS));
	}
}

int pnr_pmxcfs_read(const struct pnr_ctx *ctx, const char *path, struct pnr_text *ret,
		    struct pnr_error *err)
{
	struct pnr_pmxcfs_call call = { PNR_FMT("cannot read %s", path), pnr_pmxcfs_read_in_child,
					path };
	bool is_descriptor = pnr_path_is_descriptor(path);
	struct pnr_error fault;
	int r = is_descriptor ? pnr_file_read(path, PNR_CONFIG_MAX, ret)
			      : pnr_pmxcfs_run(ctx, call, ret, &fault);

	if (r == -EFBIG)
		return pnr_fail(err, EFBIG, PNR_E_TOO_LARGE, call.what,
				"it is larger than the 1 MiB that Proxmox VE can store",
				"check that it is the right file");
	if (r < 0 && is_descriptor)
		return pnr_fail_errno(err, r, call.what);
	return r == -ENOENT ? 0 : r < 0 ? pnr_pass_on(err, r, &fault) : 1;
}
