#include "bench/private-mount.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <sys/file.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/task.h"
#include "failover/connections.h"
#include "host/mount.h"

#define MOUNT_POINT "/run/pve-nfs-rdma-bench"
#define MOUNT_MS 30000
#define CLIENT_END_MS 10000
#define SHARE_MS 60000
#define REMOVE_TRIES 50

static int take_lock(struct pnr_error *err)
{
	if (mkdir(MOUNT_POINT, 0700) < 0 && errno != EEXIST)
		return pnr_fail_errno(err, errno, "cannot make " MOUNT_POINT);

	int fd = open(MOUNT_POINT, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	if (fd < 0)
		return pnr_fail_errno(err, errno, "cannot open " MOUNT_POINT);
	if (flock(fd, LOCK_EX | LOCK_NB) == 0)
		return fd;
	close(fd);
	return pnr_fail(err, EBUSY, PNR_E_BUSY, "cannot start a benchmark",
			"another one is running on this node", "wait until it has ended");
}

/* The kernel's NFS clients for @address, also those of mounts that this namespace cannot see. */
static unsigned count_clients(const struct pnr_ctx *ctx, const char *address)
{
	PNR_AUTO(text) struct pnr_text servers = { 0 };
	bool ipv6 = strchr(address, ':');
	unsigned char bytes[sizeof(struct in6_addr)] = { 0 };
	char hex[2 * sizeof(bytes) + 1];
	unsigned count = 0;

	inet_pton(ipv6 ? AF_INET6 : AF_INET, address, bytes);
	for (size_t i = 0; i < (ipv6 ? sizeof(bytes) : sizeof(struct in_addr)); i++)
		pnr_format(hex + 2 * i, 3, "%02x", bytes[i]);
	pnr_file_read(PNR_PATH(ctx, "/proc/fs/nfsfs/servers"), 1 << 20, &servers);

	const char *column = PNR_FMT(" %s ", hex);

	for (const char *rest = pnr_text_string(&servers); (rest = strstr(rest, column)); rest++)
		count++;
	return count;
}

static int unmount(struct pnr_private_mount *private_mount, struct pnr_error *err)
{
	const struct pnr_setup *setup = private_mount->mounted;

	if (!setup)
		return 0;

	pnr_deadline deadline = pnr_ctx_deadline(private_mount->ctx, MOUNT_MS);
	int r;

	/* A killed fio lets go of its files a moment after it has ended. */
	while ((r = pnr_unmount(private_mount->ctx, MOUNT_POINT, deadline, err)) == -EBUSY &&
	       pnr_time_left(deadline) > 1000)
		pnr_sleep_until(pnr_deadline_in(200));
	if (r < 0)
		return r;
	private_mount->mounted = NULL;
	/* The client ends in the background, and until then the next mount would inherit it. */
	deadline = pnr_deadline_in(CLIENT_END_MS);
	while (!setup->live_path && !pnr_expired(deadline) &&
	       count_clients(private_mount->ctx, setup->storage.server) >
		       private_mount->other_clients)
		pnr_sleep_until(pnr_deadline_in(50));
	return 0;
}

static int bind_live(void *path, struct pnr_error *err)
{
	const char *source = *(const char **)path;

	if (mount(source, MOUNT_POINT, NULL, MS_BIND, NULL) < 0)
		return pnr_fail_errno(err, errno, PNR_FMT("cannot bind %s", source));
	return 0;
}

static int mount_temporary(struct pnr_private_mount *private_mount, const struct pnr_setup *setup,
			   pnr_deadline deadline, struct pnr_error *err)
{
	struct pnr_storage storage = setup->storage;
	char host[HOST_NAME_MAX + 1] = "";

	gethostname(host, sizeof(host) - 1);
	PNR_COPY(storage.path, MOUNT_POINT);
	private_mount->other_clients = count_clients(private_mount->ctx, storage.server);
	/* Under a name that another client has, the kernel would merge the two. */
	return pnr_mount_as(private_mount->ctx, &storage,
			    PNR_FMT("%.48s-bench-%08x", host, arc4random()), deadline, err);
}

static int distrust(void *nothing, struct pnr_error *err)
{
	struct mount_attr attributes = { .attr_set = MOUNT_ATTR_NOSYMFOLLOW | MOUNT_ATTR_NODEV };

	(void)nothing;
	if (mount_setattr(AT_FDCWD, MOUNT_POINT, 0, &attributes, sizeof(attributes)) < 0)
		return pnr_fail_errno(err, errno, "cannot forbid links and devices on the share");
	return 0;
}

int pnr_private_mount_observe(const struct pnr_private_mount *private_mount, struct pnr_mount *ret,
			      struct pnr_error *err)
{
	PNR_AUTO(mounts) struct pnr_mounts mounts = { 0 };
	int r = pnr_mounts_read(private_mount->ctx, &mounts, err);
	const struct pnr_mount *mount = pnr_mounts_at(&mounts, MOUNT_POINT);

	if (r < 0)
		return r;
	if (!mount || !mount->nfs)
		return pnr_fail(err, EMEDIUMTYPE, PNR_E_NOT_NFS, "cannot measure the share",
				"it is no longer mounted", "see 'pve-nfs-rdma status'");
	*ret = *mount;
	return 0;
}

static int verify(const struct pnr_private_mount *private_mount, struct pnr_setup *setup,
		  struct pnr_error *err)
{
	struct pnr_mount mount;
	int r = pnr_private_mount_observe(private_mount, &mount, err);

	if (r < 0)
		return r;
	setup->transport = pnr_mount_transport(&mount);
	setup->version = mount.version;
	setup->connections = mount.connections;
	setup->pnfs = mount.pnfs;
	if (setup->live_path)
		return 0;
	if (setup->transport != setup->storage.transport)
		return pnr_fail(err, EPROTO, PNR_E_WRONG_TRANSPORT,
				PNR_FMT("cannot measure %s", setup->name),
				PNR_FMT("the temporary mount runs over %s",
					pnr_transport_name(setup->transport)),
				"run 'pve-nfs-rdma doctor'");
	if (count_clients(private_mount->ctx, setup->storage.server) <=
	    private_mount->other_clients)
		return pnr_fail(
			err, EBUSY, PNR_E_NO_FREE_VERSION,
			PNR_FMT("cannot measure %s", setup->name),
			PNR_FMT("the temporary mount shares the connections of a hidden NFS "
				"%s mount: one in a container, or lazily unmounted",
				pnr_nfs_version_name(mount.version)),
			"name another version with --options vers=");
	return 0;
}

static int spread(const struct pnr_ctx *ctx, const struct pnr_setup *setup, pnr_deadline deadline,
		  struct pnr_error *err)
{
	PNR_AUTO(mounts) struct pnr_mounts mounts = { 0 };
	PNR_AUTO(move) struct pnr_move move = { 0 };
	int r = pnr_mounts_read(ctx, &mounts, err);
	const struct pnr_mount *mount = pnr_mounts_at(&mounts, MOUNT_POINT);

	for (size_t i = 0; i < PNR_COUNT(move.targets); i++) {
		size_t turn = i % (1 + setup->spread->count);

		PNR_COPY(move.targets[i],
			 turn ? setup->spread->items[turn - 1] : setup->storage.server);
	}
	for (; r == 0 && mount && !pnr_expired(deadline); pnr_sleep_until(pnr_deadline_in(50)))
		r = pnr_move_step(&move, ctx, mount, err);
	if (r != 0)
		return r < 0 ? r : 0;
	return pnr_fail(err, ETIME, PNR_E_TIMEOUT, PNR_FMT("cannot measure %s", setup->name),
			"the kernel did not let go of a connection in time", "see 'dmesg'");
}

int pnr_private_mount_replace(struct pnr_private_mount *private_mount, struct pnr_setup *setup,
			      struct pnr_error *err)
{
	if (private_mount->mounted == setup)
		return 0;

	int r = unmount(private_mount, err);
	pnr_deadline deadline = pnr_ctx_deadline(private_mount->ctx, MOUNT_MS);

	if (r == 0 && setup->live_path)
		r = pnr_task_run(bind_live, &setup->live_path, sizeof(setup->live_path), deadline,
				 err);
	else if (r == 0)
		r = mount_temporary(private_mount, setup, deadline, err);
	if (r < 0)
		return r;
	private_mount->mounted = setup;
	r = pnr_task_run(distrust, &r, 0, deadline, err);
	if (r == 0)
		r = verify(private_mount, setup, err);
	if (r == 0 && setup->spread && setup->connections > 1)
		r = spread(private_mount->ctx, setup, deadline, err);
	if (r < 0)
		unmount(private_mount, NULL);
	return r;
}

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

	if (statvfs(MOUNT_POINT, &space) < 0)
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

static int make_scratch(const struct pnr_ctx *ctx, struct pnr_scratch *scratch,
			struct pnr_error *err)
{
	char host[HOST_NAME_MAX + 1] = "";

	gethostname(host, sizeof(host) - 1);
	host[strcspn(host, "/:\\$\n")] = '\0'; /* what paths and fio give a meaning */
	PNR_COPY(scratch->name, PNR_FMT(".pve-nfs-rdma-bench.%s", host));
	PNR_COPY(scratch->path, PNR_FMT(MOUNT_POINT "/%s", scratch->name));
	return pnr_task_run(make_folder, scratch, sizeof(*scratch), pnr_ctx_deadline(ctx, SHARE_MS),
			    err);
}

int pnr_private_mount_enter(const struct pnr_ctx *ctx, struct pnr_setup *first, uint64_t size,
			    struct pnr_private_mount *private_mount, struct pnr_error *err)
{
	int lock = take_lock(err);

	if (lock < 0)
		return lock;
	*private_mount = (struct pnr_private_mount){
		.ctx = ctx,
		.lock = lock,
		.scratch.size = size,
		.first = first,
		.home_namespace = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC),
		.home_folder = open(".", O_PATH | O_CLOEXEC),
	};
	/* As a slave, the copy lets go of whatever the node unmounts meanwhile. */
	if (private_mount->home_namespace < 0 || private_mount->home_folder < 0 ||
	    unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0)
		return pnr_fail_errno(err, errno, "cannot make a private mount namespace");
	return pnr_private_mount_replace(private_mount, first, err)
		       ?: make_scratch(ctx, &private_mount->scratch, err);
}

static void remove_scratch(struct pnr_private_mount *private_mount)
{
	struct pnr_scratch *scratch = &private_mount->scratch;
	struct pnr_error err;

	if ((!private_mount->mounted &&
	     pnr_private_mount_replace(private_mount, private_mount->first, &err) < 0) ||
	    pnr_task_run(remove_folder, scratch, sizeof(*scratch),
			 pnr_ctx_deadline(private_mount->ctx, SHARE_MS), &err) < 0)
		pnr_log(private_mount->ctx, LOG_WARNING,
			"the directory %s is left on the share (%s); the next run removes it",
			scratch->name, err.cause);
}

void pnr_drop_private_mount(struct pnr_private_mount *private_mount)
{
	if (!private_mount->ctx)
		return;
	if (private_mount->scratch.made)
		remove_scratch(private_mount);
	/* If this fails, the mount ends with the namespace. */
	unmount(private_mount, NULL);
	if (private_mount->home_namespace >= 0 && private_mount->home_folder >= 0 &&
	    (setns(private_mount->home_namespace, CLONE_NEWNS) < 0 ||
	     fchdir(private_mount->home_folder) < 0))
		pnr_log(private_mount->ctx, LOG_WARNING,
			"cannot leave the private mount namespace: %m");
	rmdir(MOUNT_POINT);
	pnr_drop_close(&private_mount->home_folder);
	pnr_drop_close(&private_mount->home_namespace);
	pnr_drop_close(&private_mount->lock);
}
