#include "bench/scratch.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "base/task.h"
#include "bench/profile.h"

#define SHARE_MS 60000
#define REMOVE_TRIES 50

static int remove_once(const char *path)
{
	int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	PNR_AUTO(closedir) DIR *folder = fd < 0 ? NULL : fdopendir(fd);

	if (!folder)
		return errno == ENOENT ? 0 : -errno;
	for (const struct dirent *entry; (entry = readdir(folder));)
		unlinkat(fd, entry->d_name, 0);
	return rmdir(path) < 0 ? -errno : 0;
}

static int remove_folder(void *data, struct pnr_error *err)
{
	const struct pnr_scratch *scratch = data;
	int r = remove_once(scratch->path);

	/* NFS keeps a file that is still open under another name, until it is closed. */
	for (int tries = 1; r == -ENOTEMPTY && tries < REMOVE_TRIES; tries++) {
		pnr_sleep_until(pnr_deadline_in(100));
		r = remove_once(scratch->path);
	}
	return r < 0 ? pnr_fail_errno(err, r, PNR_FMT("cannot remove %s", scratch->name)) : 0;
}

/* Guests' disks grow, and must not find the share full. */
static int check_space(const struct pnr_scratch *scratch, struct pnr_error *err)
{
	uint64_t needed = scratch->size + scratch->size / 4;
	struct statvfs space;

	if (statvfs(pnr_path_to_parent(PNR_FMT("%s", scratch->path)), &space) < 0)
		return pnr_fail_errno(err, errno, "cannot ask the share for its free space");

	uint64_t available = (uint64_t)space.f_bavail * space.f_frsize;

	if (available >= needed)
		return 0;
	return pnr_fail(err, ENOSPC, PNR_E_NO_SPACE,
			"the benchmark's files do not fit on the share",
			PNR_FMT("they need %" PRIu64 " MiB, with a quarter to spare, and %" PRIu64
				" MiB are free",
				needed >> 20, available >> 20),
			"choose a smaller --size");
}

static int cannot_write(struct pnr_error *err, int errnum)
{
	const char *what = "cannot make the benchmark's files on the share";

	if (errnum != EROFS && errnum != EACCES && errnum != EPERM)
		return pnr_fail_errno(err, errnum, what);
	return pnr_fail(err, errnum, PNR_E_NOT_WRITABLE, what,
			errnum == EROFS ? "it is read-only" : "root may not write there",
			"let root write to the export, or name a directory that is writable");
}

static int make_folder(void *data, struct pnr_error *err)
{
	struct pnr_scratch *scratch = data;
	int r = remove_folder(scratch, err);

	if (r == 0)
		r = check_space(scratch, err);
	if (r < 0)
		return r;
	scratch->made = true;
	if (mkdir(scratch->path, 0700) < 0)
		return cannot_write(err, errno);
	for (unsigned file = 0; file < PNR_BENCH_FILES; file++) {
		PNR_AUTO(close)
		int fd = open(PNR_FMT("%s/%u", scratch->path, file),
			      O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

		if (fd < 0 || ftruncate(fd, (off_t)(scratch->size / PNR_BENCH_FILES)) < 0)
			return cannot_write(err, errno);
	}
	return 0;
}

int pnr_scratch_make(const struct pnr_ctx *ctx, const char *parent, uint64_t size,
		     struct pnr_scratch *scratch, struct pnr_error *err)
{
	char host[HOST_NAME_MAX + 1] = "";

	gethostname(host, sizeof(host) - 1);
	host[strcspn(host, "/:\\$\n")] = '\0'; /* what paths and fio give a meaning */
	*scratch = (struct pnr_scratch){ .size = size };
	PNR_COPY(scratch->name, PNR_FMT(".pve-nfs-rdma-bench.%s", host));
	PNR_COPY(scratch->path, PNR_FMT("%s/%s", parent, scratch->name));
	return pnr_task_run(make_folder, scratch, sizeof(*scratch), pnr_ctx_deadline(ctx, SHARE_MS),
			    err);
}

int pnr_scratch_remove(const struct pnr_ctx *ctx, struct pnr_scratch *scratch,
		       struct pnr_error *err)
{
	return pnr_task_run(remove_folder, scratch, sizeof(*scratch),
			    pnr_ctx_deadline(ctx, SHARE_MS), err);
}
