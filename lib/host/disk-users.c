#include "host/disk-users.h"

#include <fcntl.h>
#include <linux/loop.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/pidfd.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"

#define VMS "/run/qemu-server/[1-9]*.pid"
#define CONTAINERS "/sys/fs/cgroup/lxc/[1-9]*"
#define CONTAINER "/sys/fs/cgroup/lxc/%u"
#define PF_EXITING 0x4

struct process {
	unsigned parent;
	uint64_t started;
	bool is_ending;
};

struct search {
	const struct pnr_ctx *ctx;
	const struct pnr_mounts *mounts;
	struct {
		struct vm {
			unsigned vmid, pid;
		} * items;
		size_t count;
	} vms;
	struct pnr_disk_users *found;
	bool failed;
};

/* The fields are counted as in proc_pid_stat(5), from after the name, which may hold anything. */
static bool read_process(const struct pnr_ctx *ctx, unsigned pid, struct process *ret)
{
	PNR_AUTO(text) struct pnr_text text = { 0 };
	uint64_t fields[32] = { 0 };

	pnr_file_read(PNR_PATH(ctx, "/proc/%u/stat", pid), 4096, &text);

	char *rest = text.length ? strrchr(text.data, ')') : NULL;

	for (size_t i = 2; rest && i < PNR_COUNT(fields); i++)
		fields[i] = strtoull(strsep(&rest, " "), NULL, 10);
	*ret = (struct process){ fields[4], fields[22],
				 fields[9] & PF_EXITING || fields[31] & 1U << (SIGKILL - 1) };
	return rest;
}

/* 0 unless it has processes. */
static uint64_t container_instance(const struct pnr_ctx *ctx, unsigned vmid)
{
	const char *events = PNR_PATH(ctx, CONTAINER "/cgroup.events", vmid);
	struct stat status;

	return pnr_equal(PNR_FIRST_LINE(events), "populated 1") && stat(events, &status) == 0
		       ? status.st_ino
		       : 0;
}

/* 0 unless it is attached. The kernel makes this directory anew each time. */
static uint64_t loop_instance(const struct pnr_ctx *ctx, unsigned number)
{
	struct stat status = { 0 };

	stat(PNR_PATH(ctx, "/sys/block/loop%u/loop", number), &status);
	return status.st_ino;
}

bool pnr_disk_user_equal(const struct pnr_disk_user *a, const struct pnr_disk_user *b)
{
	return a->kind == b->kind && a->vmid == b->vmid && a->number == b->number &&
	       a->instance == b->instance && a->device == b->device;
}

static void add(struct search *search, struct pnr_disk_user user)
{
	PNR_EACH(known, search->found)
		if (pnr_disk_user_equal(known, &user)) {
			known->writes |= user.writes;
			return;
		}

	struct pnr_disk_user *slot = PNR_APPEND(search->found);

	search->failed |= !slot;
	if (slot)
		*slot = user;
}

static void add_container(struct search *search, unsigned vmid, dev_t device, bool writes)
{
	uint64_t instance = container_instance(search->ctx, vmid);

	if (instance)
		add(search, (struct pnr_disk_user){ PNR_USER_CONTAINER, vmid, 0, instance, device,
						    writes });
}

static unsigned number_at(const char *text)
{
	unsigned number = 0;

	pnr_parse_number(PNR_FMT("%.*s", (int)strspn(text, "0123456789"), text), 0, UINT_MAX,
			 &number);
	return number;
}

/* Proxmox VE keeps a guest's disks in a directory named after it. 0 for any other file. */
static unsigned owner_of(const char *file)
{
	const char *name = strrchr(file, '/') + 1;
	const char *folder = pnr_path_to_parent(PNR_FMT("%s", file));
	unsigned vmid = 0;

	pnr_parse_number(strrchr(folder, '/') + 1, 1, UINT_MAX, &vmid);
	return strstr(file, PNR_FMT("/images/%u/", vmid)) ||
			       pnr_after(name, PNR_FMT("vm-%u-", vmid))
		       ? vmid
		       : 0;
}

static void visit_vm(struct search *search, const char *file)
{
	struct vm vm = { number_at(strrchr(file, '/') + 1) };

	if (!pnr_parse_number(PNR_FIRST_LINE(file), 1, INT_MAX, &vm.pid))
		return;

	struct vm *slot = PNR_APPEND(&search->vms);

	search->failed |= !slot;
	if (slot)
		*slot = vm;
}

static unsigned vm_of(const struct search *search, unsigned pid)
{
	PNR_EACH(vm, &search->vms)
		if (vm->pid == pid)
			return vm->vmid;
	return 0;
}

/* Reading a link in /proc, unlike following it, never waits for a server. */
static void visit_descriptor(struct search *search, unsigned pid, int folder, const char *name)
{
	char file[PATH_MAX];
	ssize_t length = readlinkat(folder, name, file, sizeof(file) - 1);
	struct process process;
	struct stat link;

	file[length < 0 ? 0 : length] = '\0';

	const struct pnr_mount *mount =
		file[0] == '/' ? pnr_mounts_holding(search->mounts, file) : NULL;

	if (!mount || fstatat(folder, name, &link, AT_SYMLINK_NOFOLLOW) < 0 ||
	    !read_process(search->ctx, pid, &process))
		return;

	unsigned vmid = vm_of(search, pid) ?: vm_of(search, process.parent) ?: owner_of(file);

	if (vmid)
		add(search, (struct pnr_disk_user){ PNR_USER_PROCESS, vmid, pid, process.started,
						    mount->device, link.st_mode & S_IWUSR });
}

static void visit_process(struct search *search, const char *path)
{
	PNR_AUTO(closedir) DIR *files = opendir(PNR_FMT("%s/fd", path));
	unsigned pid = number_at(strrchr(path, '/') + 1);

	for (const struct dirent *file; files && (file = readdir(files));)
		if (file->d_name[0] != '.')
			visit_descriptor(search, pid, dirfd(files), file->d_name);
}

static void visit_loop_device(struct search *search, const char *path)
{
	unsigned number = number_at(strrchr(path, '/') + strlen("/loop"));
	char file[PATH_MAX];

	if (pnr_file_read_line(PNR_FMT("%s/loop/backing_file", path), file, sizeof(file)) < 0)
		return;

	const struct pnr_mount *mount = pnr_mounts_holding(search->mounts, file);
	unsigned vmid = mount ? owner_of(file) : 0;
	bool writes = *PNR_FIRST_LINE(PNR_FMT("%s/ro", path)) != '1';

	if (!vmid)
		return;
	add(search,
	    (struct pnr_disk_user){ PNR_USER_LOOP, vmid, number, loop_instance(search->ctx, number),
				    mount->device, writes });
	add_container(search, vmid, mount->device, writes);
}

/* Any process in a cgroup or beneath it, or 0. */
static unsigned find_member(const char *cgroup)
{
	PNR_AUTO(paths) struct pnr_paths children = pnr_glob(PNR_FMT("%s/*/cgroup.procs", cgroup));
	unsigned pid = number_at(PNR_FIRST_LINE(PNR_FMT("%s/cgroup.procs", cgroup)));

	PNR_EACH(child, &children)
		pid = pid ?: find_member(pnr_path_to_parent(*child));
	return pid;
}

static void visit_container(struct search *search, const char *cgroup)
{
	PNR_AUTO(mounts) struct pnr_mounts inside = { 0 };
	PNR_AUTO(text) struct pnr_text text = { 0 };

	if (pnr_file_read(PNR_PATH(search->ctx, "/proc/%u/mountinfo", find_member(cgroup)),
			  PNR_MOUNTS_MAX_SIZE, &text) < 0)
		return;
	search->failed |= pnr_mounts_parse(&text, &inside) == -ENOMEM;
	PNR_EACH(theirs, &inside)
		PNR_EACH(mount, search->mounts)
			if (theirs->device == mount->device)
				add_container(search, number_at(strrchr(cgroup, '/') + 1),
					      mount->device, !pnr_list_has(theirs->options, "ro"));
}

static void visit_each(struct search *search, const char *pattern,
		       void (*visit)(struct search *search, const char *path))
{
	PNR_AUTO(paths) struct pnr_paths paths = PNR_GLOB(search->ctx, "%s", pattern);

	search->failed |= paths.failed;
	PNR_EACH(path, &paths)
		visit(search, *path);
}

int pnr_disk_users_find(const struct pnr_ctx *ctx, const struct pnr_mounts *mounts,
			struct pnr_disk_users *ret)
{
	struct search search = { ctx, mounts, .found = ret };

	visit_each(&search, VMS, visit_vm);
	visit_each(&search, "/sys/block/loop*", visit_loop_device);
	visit_each(&search, CONTAINERS, visit_container);
	visit_each(&search, "/proc/[1-9]*", visit_process);
	free(search.vms.items);
	return search.failed ? -ENOMEM : 0;
}

static void visit_any_container(struct search *search, const char *cgroup)
{
	add_container(search, number_at(strrchr(cgroup, '/') + 1), 0, true);
}

int pnr_guests_find_running(const struct pnr_ctx *ctx, struct pnr_disk_users *ret)
{
	struct search search = { ctx, .found = ret };
	struct process process;

	visit_each(&search, VMS, visit_vm);
	visit_each(&search, CONTAINERS, visit_any_container);
	PNR_EACH(vm, &search.vms)
		if (read_process(ctx, vm->pid, &process))
			add(&search, (struct pnr_disk_user){ PNR_USER_PROCESS, vm->vmid, vm->pid,
							     process.started, 0, true });
	free(search.vms.items);
	return search.failed ? -ENOMEM : 0;
}

void pnr_drop_disk_users(struct pnr_disk_users *users)
{
	free(users->items);
	*users = (struct pnr_disk_users){ 0 };
}

bool pnr_disk_user_runs(const struct pnr_ctx *ctx, const struct pnr_disk_user *user)
{
	struct process process;

	if (user->kind == PNR_USER_CONTAINER)
		return container_instance(ctx, user->vmid) == user->instance;
	if (user->kind == PNR_USER_LOOP)
		return loop_instance(ctx, user->number) == user->instance;
	return read_process(ctx, user->number, &process) && process.started == user->instance &&
	       !process.is_ending;
}

/*
 * Sends a process @signal, writes to a container's @cgroup_file, or detaches a loop device, which
 * the kernel does when its last user has gone. The user is checked after it has been opened, so
 * none of this can reach a later one.
 */
static int stop(const struct pnr_ctx *ctx, const struct pnr_disk_user *user, int signal,
		const char *cgroup_file)
{
	PNR_AUTO(close) int fd = -1;

	if (user->kind == PNR_USER_PROCESS)
		fd = pidfd_open((pid_t)user->number, 0);
	else if (user->kind == PNR_USER_CONTAINER)
		fd = open(PNR_PATH(ctx, CONTAINER "/%s", user->vmid, cgroup_file),
			  O_WRONLY | O_CLOEXEC);
	else
		fd = open(PNR_PATH(ctx, "/dev/loop%u", user->number), O_RDONLY | O_CLOEXEC);

	int error = errno;

	if (!pnr_disk_user_runs(ctx, user))
		return 0;
	if (fd < 0)
		return -error;
	if (user->kind == PNR_USER_PROCESS)
		return pidfd_send_signal(fd, signal, NULL, 0) < 0 && errno != ESRCH ? -errno : 0;
	if (user->kind == PNR_USER_CONTAINER)
		return pnr_fd_write(fd, "1", 1);
	return ioctl(fd, LOOP_CLR_FD) < 0 && errno != ENXIO ? -errno : 0;
}

int pnr_disk_user_freeze(const struct pnr_ctx *ctx, const struct pnr_disk_user *user)
{
	return user->kind == PNR_USER_LOOP ? 0 : stop(ctx, user, SIGSTOP, "cgroup.freeze");
}

int pnr_disk_user_end(const struct pnr_ctx *ctx, const struct pnr_disk_user *user)
{
	return stop(ctx, user, SIGKILL, "cgroup.kill");
}
