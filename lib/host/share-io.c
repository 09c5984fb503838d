/* The trial write, which proves what no probe can: that root's data really gets there and back. */
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/utsname.h>

#include "base/cleanup.h"
#include "base/remedies.h"
#include "host/share.h"

#define SMALL 4096
#define LARGE (1 << 20)

struct trial {
	const char *path;
	size_t size; /* of the transfer under way; 0 while the file is being made */
};

int pnr_share_refuse_squashed(const char *what, struct pnr_error *err)
{
	return pnr_fail(err, EACCES, PNR_E_ROOT_SQUASHED, what, PNR_ROOT_MAY_NOT_WRITE,
			PNR_ROOT_MAY_NOT_WRITE_REMEDY);
}

int pnr_share_fail_to_open(const char *what, struct pnr_error *err)
{
	return pnr_fail(err, ETIME, PNR_E_TIMEOUT, what,
			"the server did not open a file in time, as happens for 90 s after its "
			"restart",
			"run the same command again, or raise --timeout");
}

static int explain_creation(const char *what, int error, struct pnr_error *err)
{
	if (error == EACCES || error == EPERM)
		return pnr_share_refuse_squashed(what, err);
	if (error == EROFS)
		return pnr_fail(err, EROFS, PNR_E_READ_ONLY, what, "the export is read-only",
				"export it with rw, or give --options ro and --content iso,vztmpl");
	return pnr_fail_errno(err, error, what);
}

static int round_trip(int fd, size_t size, const char *what, struct pnr_error *err)
{
	PNR_AUTO(free) char *sent = aligned_alloc(SMALL, size);
	PNR_AUTO(free) char *back = aligned_alloc(SMALL, size);

	if (!sent || !back)
		return pnr_fail_memory(err);
	errno = EIO; /* for a short transfer */
	if (getrandom(sent, size, 0) != (ssize_t)size ||
	    pwrite(fd, sent, size, 0) != (ssize_t)size || pread(fd, back, size, 0) != (ssize_t)size)
		return pnr_fail_errno(err, errno, what);
	if (memcmp(sent, back, size) != 0)
		return pnr_fail(err, EIO, PNR_E_CORRUPT_DATA, what,
				PNR_FMT("%zu KiB came back changed", size / 1024),
				"do not use this share; check the adapters and the server");
	return 0;
}

static int try_in_child(void *data, struct pnr_error *err)
{
	struct trial *trial = data;
	const char *what = PNR_FMT("cannot write to %s", trial->path);
	struct utsname host;

	prctl(PR_SET_NAME, PNR_SHARE_CHILD);
	uname(&host);

	/* One name for each node, so that the next trial clears what a killed one left. */
	const char *file = PNR_FMT("%s/.pve-nfs-rdma-trial.%s", trial->path, host.nodename);

	unlink(file);

	int fd = open(file, O_RDWR | O_CREAT | O_EXCL | O_DIRECT | O_CLOEXEC, 0600);

	if (fd < 0)
		return explain_creation(what, errno, err);

	int r = round_trip(fd, trial->size = SMALL, what, err)
			?: round_trip(fd, trial->size = LARGE, what, err);

	close(fd);
	unlink(file);
	return r;
}

int pnr_share_try_io(const char *path, pnr_deadline deadline, struct pnr_error *err)
{
	struct trial trial = { .path = path };
	const char *what = PNR_FMT("cannot write to %s", path);
	int r = pnr_task_run(try_in_child, &trial, sizeof(trial), deadline, err);

	if (r != -ETIME)
		return r;
	if (trial.size)
		return pnr_fail(err, ETIME, PNR_E_LARGE_FRAMES_DROPPED, what,
				PNR_FMT("small requests work, but a write of %zu KiB hangs",
					trial.size / 1024),
				"give every switch port and the server the MTU of this node, or "
				"raise --timeout if the server is only slow");
	return pnr_share_fail_to_open(what, err);
}
