#include "bench/private-mount.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/file.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/task.h"
#include "failover/connections.h"
#include "host/mount.h"

#define MOUNT_MS 30000
#define CLIENT_END_MS 10000

static int take_lock(struct pnr_error *err)
{
	if (mkdir(PNR_PRIVATE_MOUNT, 0700) < 0 && errno != EEXIST)
		return pnr_fail_errno(err, errno, "cannot make " PNR_PRIVATE_MOUNT);

	int fd = open(PNR_PRIVATE_MOUNT, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	if (fd < 0)
		return pnr_fail_errno(err, errno, "cannot open " PNR_PRIVATE_MOUNT);
	if (flock(fd, LOCK_EX | LOCK_NB) == 0)
		return fd;
	close(fd);
	return pnr_fail(err, EBUSY, PNR_E_BUSY, "cannot start a benchmark",
			"another one is running on this node", "wait until it has ended");
}

int pnr_private_mount_enter(const struct pnr_ctx *ctx, struct pnr_private_mount *private_mount,
			    struct pnr_error *err)
{
	int lock = take_lock(err);

	if (lock < 0)
		return lock;
	*private_mount = (struct pnr_private_mount){
		.ctx = ctx,
		.lock = lock,
		.home_namespace = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC),
		.home_folder = open(".", O_PATH | O_CLOEXEC),
	};
	/* As a slave, the copy lets go of whatever the node unmounts meanwhile. */
	if (private_mount->home_namespace < 0 || private_mount->home_folder < 0 ||
	    unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0)
		return pnr_fail_errno(err, errno, "cannot make a private mount namespace");
	return 0;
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
	while ((r = pnr_unmount(private_mount->ctx, PNR_PRIVATE_MOUNT, deadline, err)) == -EBUSY &&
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

	if (mount(source, PNR_PRIVATE_MOUNT, NULL, MS_BIND, NULL) < 0)
		return pnr_fail_errno(err, errno, PNR_FMT("cannot bind %s", source));
	return 0;
}

static int mount_temporary(struct pnr_private_mount *private_mount, const struct pnr_setup *setup,
			   pnr_deadline deadline, struct pnr_error *err)
{
	struct pnr_storage storage = setup->storage;
	char host[HOST_NAME_MAX + 1] = "";

	gethostname(host, sizeof(host) - 1);
	PNR_COPY(storage.path, PNR_PRIVATE_MOUNT);
	private_mount->other_clients = count_clients(private_mount->ctx, storage.server);
	/* Under a name that another client has, the kernel would merge the two. */
	return pnr_mount_as(private_mount->ctx, &storage,
			    PNR_FMT("%.48s-bench-%08x", host, arc4random()), deadline, err);
}

static int distrust(void *nothing, struct pnr_error *err)
{
	struct mount_attr attributes = { .attr_set = MOUNT_ATTR_NOSYMFOLLOW | MOUNT_ATTR_NODEV };

	(void)nothing;
	if (mount_setattr(AT_FDCWD, PNR_PRIVATE_MOUNT, 0, &attributes, sizeof(attributes)) < 0)
		return pnr_fail_errno(err, errno, "cannot forbid links and devices on the share");
	return 0;
}

/* Only the numbers in @ret stay valid. */
static int observe(const struct pnr_private_mount *private_mount, struct pnr_mount *ret,
		   struct pnr_error *err)
{
	PNR_AUTO(mounts) struct pnr_mounts mounts = { 0 };
	int r = pnr_mounts_read(private_mount->ctx, &mounts, err);
	const struct pnr_mount *mount = pnr_mounts_at(&mounts, PNR_PRIVATE_MOUNT);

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
	int r = observe(private_mount, &mount, err);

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
	const struct pnr_mount *mount = pnr_mounts_at(&mounts, PNR_PRIVATE_MOUNT);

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

int pnr_private_mount_counters(const struct pnr_private_mount *private_mount,
			       struct pnr_mount_counters *ret, struct pnr_error *err)
{
	struct pnr_mount mount;
	int r = observe(private_mount, &mount, err);

	if (r == 0)
		*ret = mount.counters;
	return r;
}

void pnr_drop_private_mount(struct pnr_private_mount *private_mount)
{
	if (!private_mount->ctx)
		return;
	/* If this fails, the mount ends with the namespace. */
	unmount(private_mount, NULL);
	if (private_mount->home_namespace >= 0 && private_mount->home_folder >= 0 &&
	    (setns(private_mount->home_namespace, CLONE_NEWNS) < 0 ||
	     fchdir(private_mount->home_folder) < 0))
		pnr_log(private_mount->ctx, LOG_WARNING,
			"cannot leave the private mount namespace: %m");
	rmdir(PNR_PRIVATE_MOUNT);
	pnr_drop_close(&private_mount->home_folder);
	pnr_drop_close(&private_mount->home_namespace);
	pnr_drop_close(&private_mount->lock);
	*private_mount = (struct pnr_private_mount){ 0 };
}
