#include "pve-config/guests.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "pve-config/ha.h"
#include "pve-config/pmxcfs.h"

#define NODES PNR_PMXCFS_FOLDER "/nodes"

/* The next entry of @folder, which may be NULL, that is not hidden. */
static const char *next_name(DIR *folder)
{
	const struct dirent *entry;

	do
		entry = folder ? readdir(folder) : NULL;
	while (entry && entry->d_name[0] == '.');
	return entry ? entry->d_name : NULL;
}

/* A folder that is missing has no guests, but one that cannot be read may have. */
static int check_opened(const DIR *folder)
{
	return folder || errno == ENOENT || errno == ENOTDIR ? 0 : -errno;
}

/* While pmxcfs replaces 100.conf, a listing may show only 100.conf.tmp.PID. */
static bool read_vmid(const char *name, unsigned *ret)
{
	int stem = (int)strcspn(name, ".");

	return (pnr_equal(name + stem, ".conf") || pnr_after(name + stem, ".conf.tmp.")) &&
	       pnr_parse_number(PNR_FMT("%.*s", stem, name), 1, UINT_MAX, ret);
}

/* Each file goes by the name NODE/KIND/VMID. */
static int send_folder(const struct pnr_ctx *ctx, const char *node, const char *kind,
		       struct pnr_text *output)
{
	const char *path = PNR_FMT(NODES "/%s/%s", node, kind);
	PNR_AUTO(closedir) DIR *folder = opendir(PNR_PATH(ctx, "%s", path));
	int r = check_opened(folder);
	unsigned vmid;

	for (const char *name; (name = next_name(folder));)
		if (read_vmid(name, &vmid))
			pnr_pmxcfs_send(ctx, PNR_FMT("%.64s/%s/%u", node, kind, vmid),
					PNR_FMT("%s/%u.conf", path, vmid), output);
	return r;
}

static int send_guests(const struct pnr_ctx *ctx, const void *input, struct pnr_text *output)
{
	PNR_AUTO(closedir) DIR *nodes = opendir(PNR_PATH(ctx, NODES));
	int r = check_opened(nodes);

	(void)input;
	for (const char *name; r == 0 && (name = next_name(nodes));)
		r = send_folder(ctx, name, "qemu-server", output)
			    ?: send_folder(ctx, name, "lxc", output);
	return r;
}

static bool is_running(const struct pnr_ctx *ctx, const struct pnr_guest *guest)
{
	char line[16];
	unsigned pid;

	if (guest->container)
		return access(PNR_PATH(ctx, "/sys/fs/cgroup/lxc/%u", guest->vmid), F_OK) == 0;
	return pnr_file_read_line(PNR_PATH(ctx, "/run/qemu-server/%u.pid", guest->vmid), line,
				  sizeof(line)) == 0 &&
	       pnr_parse_number(line, 1, INT_MAX, &pid) &&
	       (kill((pid_t)pid, 0) == 0 || errno == EPERM);
}

int pnr_guest_lock(const struct pnr_ctx *ctx, const struct pnr_guest *guest, bool makes_file)
{
	const char *file =
		guest->container ? PNR_PATH(ctx, "/run/lock/lxc/pve-config-%u.lock", guest->vmid)
				 : PNR_PATH(ctx, "/run/lock/qemu-server/lock-%u.conf", guest->vmid);
	int fd = open(file,
		      O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC | (makes_file ? O_CREAT : 0),
		      0644);
	int r = fd < 0 || flock(fd, LOCK_SH | LOCK_NB) < 0 ? -errno : fd;

	if (r < 0)
		pnr_drop_close(&fd);
	return r;
}

/* A guest that is starting has passed Proxmox VE's check of its storages, but has no process yet.
 */
static bool is_busy(const struct pnr_ctx *ctx, const struct pnr_guest *guest)
{
	PNR_AUTO(close) int fd = pnr_guest_lock(ctx, guest, false);

	return fd == -EWOULDBLOCK;
}

static int add_guest(const struct pnr_ctx *ctx, struct pnr_pmxcfs_file *file,
		     struct pnr_guests *guests)
{
	struct pnr_guest *guest = PNR_APPEND(guests);
	char *rest = file->name;

	if (!guest)
		return -ENOMEM;
	PNR_COPY(guest->node, strsep(&rest, "/"));
	guest->container = pnr_equal(strsep(&rest, "/"), "lxc");
	pnr_parse_number(rest, 1, UINT_MAX, &guest->vmid);
	/* In this order, since a start ends with the process running. */
	guest->busy = is_busy(ctx, guest);
	guest->running = is_running(ctx, guest);
	return pnr_guest_config_parse(&file->text, &guest->config);
}

static int by_vmid(const void *first, const void *second)
{
	const struct pnr_guest *a = first, *b = second;

	return (a->vmid > b->vmid) - (a->vmid < b->vmid);
}

int pnr_guests_read(const struct pnr_ctx *ctx, struct pnr_guests *ret, struct pnr_error *err)
{
	struct pnr_pmxcfs_call call = { "cannot read the guests in " NODES, send_guests };
	PNR_AUTO(pmxcfs_files) struct pnr_pmxcfs_files files = { 0 };
	PNR_AUTO(ha) struct pnr_ha ha = { 0 };
	int r = pnr_pmxcfs_collect(ctx, call, &files, err);

	pnr_drop_guests(ret);
	if (r < 0 || !files.count)
		return r;
	PNR_EACH(file, &files) {
		r = file->error ?: add_guest(ctx, file, ret);
		if (r < 0) {
			pnr_drop_guests(ret);
			return pnr_fail_errno(err, r, call.what);
		}
	}
	qsort(ret->items, ret->count, sizeof(*ret->items), by_vmid);
	/* HA starts a resource at boot, whatever onboot says, unless its state tells it not to. */
	r = pnr_ha_read_resources(ctx, &ha, err);
	PNR_EACH(guest, ret)
		guest->config.on_boot |= pnr_ha_wants_started(&ha, PNR_HA_SID(guest));
	return r;
}

void pnr_drop_guests(struct pnr_guests *guests)
{
	PNR_EACH(guest, guests)
		pnr_drop_guest_config(&guest->config);
	free(guests->items);
	*guests = (struct pnr_guests){ 0 };
}

struct question {
	const char *self;
	const struct pnr_whereabouts *guests;
	size_t count;
};

static bool is_on(const char *folder, struct pnr_whereabouts *guest)
{
	struct stat status;

	if (stat(PNR_FMT("%s/qemu-server/%u.conf", folder, guest->vmid), &status) < 0 &&
	    stat(PNR_FMT("%s/lxc/%u.conf", folder, guest->vmid), &status) < 0)
		return false;
	PNR_COPY(guest->node, strrchr(folder, '/') + 1);
	guest->stamp = status.st_ctim.tv_sec * 1000000000LL + status.st_ctim.tv_nsec;
	return true;
}

static int search(const struct pnr_ctx *ctx, const void *input, struct pnr_text *output)
{
	const struct question *question = input;
	const char *own = PNR_PATH(ctx, NODES "/%s", question->self);
	PNR_AUTO(paths) struct pnr_paths nodes = PNR_GLOB(ctx, NODES "/*");

	for (size_t i = 0; i < question->count; i++) {
		struct pnr_whereabouts guest = { question->guests[i].vmid };

		is_on(own, &guest);
		for (size_t j = 0; !guest.node[0] && j < nodes.count; j++)
			is_on(nodes.items[j], &guest);
		guest.is_here = pnr_equal(guest.node, question->self);
		pnr_text_append(output, &guest, sizeof(guest));
	}
	return 0;
}

/* Quorum comes first: a node that has just regained it may have been out of date a moment ago. */
int pnr_whereabouts_read(const struct pnr_ctx *ctx, struct pnr_whereabouts *guests, size_t count,
			 struct pnr_error *err)
{
	PNR_AUTO(text) struct pnr_text output = { 0 };
	char self[PNR_NODE_NAME_SIZE];
	struct question question = { self, guests, count };
	struct pnr_pmxcfs_call call = { "cannot read the guests in " NODES, search, &question };
	struct pnr_pmxcfs state;
	int r = pnr_pmxcfs_state(ctx, &state, err);

	pnr_host_name(ctx, self);
	if (r == 0 || !state.installed)
		r = pnr_pmxcfs_run(ctx, call, &output, err);
	if (r < 0 || output.length != count * sizeof(*guests))
		return r < 0 ? r : pnr_fail_memory(err);
	for (size_t i = 0; i < count; i++) {
		memcpy(&guests[i], pnr_text_string(&output) + i * sizeof(*guests), sizeof(*guests));
		guests[i].is_certain = state.quorate;
	}
	return 0;
}
