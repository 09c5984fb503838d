#include "pve-config/access.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/param.h>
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

struct order {
	const struct pnr_ctx *ctx;
	struct pnr_pmxcfs_call call;
};

static int run_in_child(const void *input, struct pnr_text *output, struct pnr_error *err)
{
	const struct order *order = input;
	int r = order->call.fn(order->ctx, order->call.input, output);

	return r < 0 ? pnr_fail_errno(err, r, order->call.what) : 0;
}

int pnr_pmxcfs_run(const struct pnr_ctx *ctx, struct pnr_pmxcfs_call call, struct pnr_text *output,
		   struct pnr_error *err)
{
	PNR_AUTO(worker) struct pnr_worker worker = { 0 };
	PNR_AUTO(text) struct pnr_text ignored = { 0 };
	pnr_deadline deadline = pnr_ctx_deadline(ctx, call.writes ? WRITE_MS : READ_MS);
	struct order order = { ctx, call };
	int r = pnr_worker_start(&worker, (struct pnr_work){ run_in_child, &order }, err);

	output = output ? output : &ignored;
	pnr_drop_text(output);
	if (r == 0)
		r = pnr_worker_finish(&worker, MAX(deadline, pnr_deadline_in(SHORTEST_MS)), output,
				      err);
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
