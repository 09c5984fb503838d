/* No file lists a client's delegations, but its counts of operations give them away. */
#include "failover/delegations.h"

#include <fcntl.h>
#include <glob.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/file.h"

/* A server that grants delegations does not do so at every opening. */
#define TRIES 3
/* More than one, so that another program's test of a lock is not taken for ours. */
#define LOCK_TESTS 3
/* Nobody locks a byte this far out, so the kernel cannot answer from its own list of locks. */
#define FAR_OFFSET ((off_t)1 << 62)

static int read_counters(const struct pnr_group *group, const struct pnr_mount *mount,
			 struct pnr_mount_counters *ret, struct pnr_error *err)
{
	PNR_AUTO(mounts) struct pnr_mounts mounts = { 0 };
	int r = pnr_mounts_read(group->node.ctx, &mounts, err);

	PNR_EACH(now, &mounts)
		if (now->id == mount->id && now->device == mount->device) {
			*ret = now->counters;
			return 0;
		}
	return r < 0 ? r : pnr_fail_errno(err, ENOENT, PNR_FMT("cannot use %s", mount->path));
}

static int open_and_close(const char *file, int flags)
{
	PNR_AUTO(close) int fd = open(file, flags | O_NOFOLLOW | O_CLOEXEC, 0600);

	return fd < 0 ? -errno : 0;
}

/* The kernel returns a file's delegation before it removes the file. */
int pnr_delegations_try(const struct pnr_group *group, const struct pnr_mount *mount,
			const char *name, struct pnr_error *err)
{
	const char *file = PNR_FMT("%s/%s", mount->path, name);
	struct pnr_mount_counters before, after;
	int r = read_counters(group, mount, &before, err);

	if (r < 0)
		return r;
	for (int i = 0; r == 0 && i < TRIES; i++) {
		r = open_and_close(file, O_RDWR | O_CREAT) ?: open_and_close(file, O_RDONLY);
		unlink(file);
	}
	if (r < 0)
		return pnr_fail_errno(err, r, PNR_FMT("cannot create %s", file));
	r = read_counters(group, mount, &after, err);
	if (r < 0 || after.delegation_returns == before.delegation_returns)
		return r;
	return pnr_fail(
		err, ENOTSUP, PNR_E_DELEGATIONS,
		PNR_FMT("cannot move %s between addresses", mount->source),
		"the server grants delegations, and after a move a program that locks files, as in "
		"a container, would get I/O errors",
		"switch delegations off on the server: on Linux, run 'sysctl "
		"fs.leases-enable=0', and put that setting in /etc/sysctl.d; or use a bond");
}

/* This asks no server, so another one that hangs does no harm. */
static const struct pnr_mount *mount_of(const struct pnr_group *group, const char *link)
{
	struct statx status;

	if (statx(AT_FDCWD, link, AT_STATX_DONT_SYNC, STATX_TYPE, &status) < 0 ||
	    !S_ISREG(status.stx_mode))
		return NULL;
	PNR_EACH(member, group)
		if (member->mount->device == makedev(status.stx_dev_major, status.stx_dev_minor))
			return member->mount;
	return NULL;
}

/* The kernel asks the server about a lock unless it has a delegation. Returns 1 if it has. */
static int is_delegated(const struct pnr_group *group, const struct pnr_mount *mount,
			const char *link, struct pnr_error *err)
{
	PNR_AUTO(close) int fd = open(link, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	struct pnr_mount_counters before, after;

	if (fd < 0)
		return errno == ENOENT || errno == ESTALE
			       ? 0
			       : pnr_fail_errno(err, errno, PNR_FMT("cannot open %s", link));

	int r = read_counters(group, mount, &before, err);

	for (int i = 0; r == 0 && i < LOCK_TESTS; i++)
		fcntl(fd, F_OFD_GETLK, &(struct flock){ F_RDLCK, SEEK_SET, FAR_OFFSET, 1 });
	r = r ?: read_counters(group, mount, &after, err);
	return r ?: after.lock_tests - before.lock_tests < LOCK_TESTS;
}

static int refuse_held(const struct pnr_mount *mount, const char *link, struct pnr_error *err)
{
	char file[PATH_MAX] = "";

	if (readlink(link, file, sizeof(file) - 1) < 0)
		PNR_COPY(file, "a file");
	return pnr_fail(err, EBUSY, PNR_E_DELEGATION_HELD,
			PNR_FMT("cannot move %s between addresses", mount->source),
			PNR_FMT("process %lu has %s open under a delegation from before they were "
				"switched off",
				strtoul(pnr_after(link, "/proc/"), NULL, 10), file),
			"migrate the guests that were running then, or stop and start them");
}

int pnr_delegations_find_held(const struct pnr_group *group, struct pnr_error *err)
{
	/* Two searches would count each other's calls. */
	PNR_AUTO(close) int lock = pnr_group_lock(group->name, "search");
	int r = lock < 0 ? pnr_fail_errno(err, lock, "cannot take a lock in /run") : 0;
	glob_t links = { 0 };

	glob("/proc/[0-9]*/fd/*", GLOB_NOSORT, NULL, &links);
	for (size_t i = 0; r == 0 && i < links.gl_pathc; i++) {
		const char *link = links.gl_pathv[i];
		const struct pnr_mount *mount = mount_of(group, link);

		if (mount && (r = is_delegated(group, mount, link, err)) > 0)
			r = refuse_held(mount, link, err);
	}
	globfree(&links);
	return r;
}
