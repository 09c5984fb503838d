/* Trials with a file, which prove what no probe can: root's data, its rights and its locks. */
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "base/cleanup.h"
#include "base/remedies.h"
#include "host/share.h"

#define SMALL 4096
#define LARGE (1 << 20)
#define MAX_ENTRIES 100 /* to look at in each folder */
#define WHAT_WORKS                                                                                 \
	"; disk images, also of containers, backups and templates work, but containers in "        \
	"subvolumes (disks of size 0) and bind mounts that need owners do not"

struct io_trial {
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

static int try_io(void *data, struct pnr_error *err)
{
	struct io_trial *trial = data;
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
	struct io_trial trial = { .path = path };
	const char *what = PNR_FMT("cannot write to %s", path);
	int r = pnr_task_run(try_io, &trial, sizeof(trial), deadline, err);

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

struct rights_trial {
	struct pnr_share_rights rights;
	pnr_deadline locking_since;
	int lock_errno;
};

/* The client keeps an open file under a hidden name, and removes it when it is closed. */
static int make_nameless_file(int share, const char *base)
{
	const char *name = PNR_FMT(".pve-nfs-rdma-rights.%08x", arc4random());
	PNR_AUTO(close) int folder = pnr_share_open_folder(share, base, false);
	int fd = openat(folder, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd >= 0)
		unlinkat(folder, name, 0);
	return fd;
}

static int open_file_in(int share, const char *name)
{
	PNR_AUTO(closedir) DIR *folder = pnr_share_list_folder(share, name);
	int fd = folder ? dirfd(folder) : -1, file = -1;
	const struct dirent *entry;
	struct stat status;

	for (int i = 0; folder && file < 0 && i < MAX_ENTRIES && (entry = readdir(folder)); i++)
		if (fstatat(fd, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
		    S_ISREG(status.st_mode))
			file = openat(fd, entry->d_name,
				      O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	return file;
}

static int open_any_file(int share, const char *folders)
{
	PNR_AUTO(free) char *names = strdup(folders ?: "");
	int fd = -1;

	for (char *rest = names, *name; fd < 0 && (name = strsep(&rest, ","));)
		fd = open_file_in(share, name);
	return fd;
}

/*
 * Only root is granted a file of mode 0. Reading it would prove nothing, as servers let an owner
 * do that. Nor would chown(): a server that wants names refuses it even to root, and the client
 * then sends names for as long as the share is mounted.
 */
static enum pnr_owners find_owners(int fd)
{
	struct stat status;

	if (fchmod(fd, 0) < 0 || fstat(fd, &status) < 0 || status.st_mode & ACCESSPERMS)
		return PNR_OWNERS_UNKNOWN;
	if (faccessat(fd, "", R_OK, AT_EMPTY_PATH) < 0)
		return errno == EACCES ? PNR_OWNERS_MAPPED : PNR_OWNERS_UNKNOWN;
	return status.st_uid == 0 ? PNR_OWNERS_KEPT : PNR_OWNERS_BY_NAME;
}

/* As qemu-img locks a new image, but on a byte that it does not use. A conflict is an answer. */
static int take_lock(int fd)
{
	struct flock lock = { .l_type = F_RDLCK, .l_whence = SEEK_SET, .l_len = 1 };

	return fcntl(fd, F_OFD_SETLK, &lock) == 0 || errno == EAGAIN ? 0 : errno;
}

static int try_rights(void *data, struct pnr_error *err)
{
	struct rights_trial *trial = data;
	struct pnr_share_rights *rights = &trial->rights;
	PNR_AUTO(close) int share = pnr_share_open(rights->path);

	if (share < 0)
		return pnr_fail_errno(err, errno, PNR_FMT("cannot open %s", rights->path));

	PNR_AUTO(close) int fd = rights->may_write ? make_nameless_file(share, rights->base) : -1;

	rights->has_written = fd >= 0;
	if (fd < 0 && (fd = open_any_file(share, rights->folders)) < 0)
		return 0;
	trial->locking_since = pnr_now();
	trial->lock_errno = take_lock(fd);
	trial->locking_since = 0;
	rights->locks = trial->lock_errno ? PNR_LOCKS_FAIL : PNR_LOCKS_WORK;
	if (rights->has_written)
		rights->owners = find_owners(fd);
	return 0;
}

static void explain_lock(struct pnr_share_rights *rights, const char *cause)
{
	rights->locks = PNR_LOCKS_FAIL;
	pnr_error_set(
		&rights->lock_error, PNR_E_NO_LOCKS,
		PNR_FMT("cannot lock a file in %s", rights->path),
		PNR_FMT("%s, and qemu-img needs a lock to create a guest disk", cause),
		"with NFSv3, let this node reach the server's nlockmgr and status ports over "
		"TCP ('rpcinfo -p SERVER' lists them) and run rpc-statd on both, or use NFSv4, "
		"which needs neither; a server that has just restarted grants no lock for "
		"about 90 s");
}

int pnr_share_try_rights(struct pnr_share_rights *rights, pnr_deadline deadline,
			 struct pnr_error *err)
{
	struct rights_trial trial = { *rights };
	pnr_deadline halfway = pnr_deadline_in(pnr_time_left(deadline) / 2);
	int r = pnr_task_run(try_rights, &trial, sizeof(trial), deadline, err);

	*rights = trial.rights;
	/* A lock that had only the last of the time is not to blame. */
	if (r == -ETIME && trial.locking_since && trial.locking_since < halfway)
		explain_lock(rights, "the file opens, but the request for a lock timed out");
	else if (trial.lock_errno)
		explain_lock(rights,
			     PNR_FMT("the lock fails with '%s'", strerror(trial.lock_errno)));
	else if (r == -ETIME && rights->locks == PNR_LOCKS_UNKNOWN)
		return pnr_share_fail_to_open(PNR_FMT("cannot try a lock in %s", rights->path),
					      err);
	return rights->locks == PNR_LOCKS_UNKNOWN ? r : 0;
}

const char *pnr_owners_limit(enum pnr_owners owners)
{
	if (owners == PNR_OWNERS_MAPPED)
		return "the server maps root to another user" WHAT_WORKS;
	if (owners == PNR_OWNERS_BY_NAME)
		return "the server sends owners by names that this node does not know" WHAT_WORKS;
	return NULL;
}

const char *pnr_owners_remedy(enum pnr_owners owners)
{
	if (owners == PNR_OWNERS_MAPPED)
		return PNR_MAPPED_ROOT_REMEDY;
	return "set Domain in this node's /etc/idmapd.conf to the server's and run 'nfsidmap -c', "
	       "use NFSv3, or have the server send numbers. Linux: set nfsd's "
	       "nfs4_disable_idmapping. Ganesha: set Only_Numeric_Owners. ONTAP: set "
	       "'-v4-numeric-ids enabled'";
}
