#include "host/share-rights.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/remedies.h"
#include "host/share.h"

#define MAX_ENTRIES 100 /* to look at in each folder */
#define WHAT_WORKS                                                                                 \
	"; disk images, also of containers, backups and templates work, but containers in "        \
	"subvolumes (disks of size 0) and bind mounts that need owners do not"

struct trial {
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
	PNR_AUTO(close) int place = pnr_share_open_folder(share, name, false);
	int fd = openat(place, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC), file = -1;
	PNR_AUTO(closedir) DIR *folder = fd < 0 ? NULL : fdopendir(fd);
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

/* As qemu-img locks a new image, but on a byte that it does not use. A conflict is an answer too.
 */
static int take_lock(int fd)
{
	struct flock lock = { .l_type = F_RDLCK, .l_whence = SEEK_SET, .l_len = 1 };

	return fcntl(fd, F_OFD_SETLK, &lock) == 0 || errno == EAGAIN ? 0 : errno;
}

static int try_in_child(void *data, struct pnr_error *err)
{
	struct trial *trial = data;
	struct pnr_share_rights *rights = &trial->rights;

	prctl(PR_SET_NAME, PNR_SHARE_CHILD);

	PNR_AUTO(close)
	int share = open(rights->path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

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
	struct trial trial = { *rights };
	pnr_deadline halfway = pnr_deadline_in(pnr_time_left(deadline) / 2);
	int r = pnr_task_run(try_in_child, &trial, sizeof(trial), deadline, err);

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
