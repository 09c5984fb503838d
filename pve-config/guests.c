#include "pve-config/guests.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "pve-config/access.h"
#include "pve-config/ha.h"

#define NODES PNR_PMXCFS_FOLDER "/nodes"
#define HA_RESOURCES PNR_PMXCFS_FOLDER "/ha/resources.cfg"

/* The child sends one of these for each guest, followed by its configuration. */
struct record {
	struct pnr_guest guest;
	size_t length;
};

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

static int send_folder(const struct pnr_ctx *ctx, const char *node, bool container,
		       struct pnr_text *output)
{
	const char *path = PNR_FMT(NODES "/%s/%s", node, container ? "lxc" : "qemu-server");
	PNR_AUTO(closedir) DIR *folder = opendir(PNR_PATH(ctx, "%s", path));
	struct record record = { { .container = container } };
	int r = check_opened(folder);

	PNR_COPY(record.guest.node, node);
	for (const char *name; r == 0 && (name = next_name(folder));) {
		PNR_AUTO(text) struct pnr_text text = { 0 };

		if (!read_vmid(name, &record.guest.vmid))
			continue;
		r = pnr_pmxcfs_read_in_child(ctx, PNR_FMT("%s/%u.conf", path, record.guest.vmid),
					     &text);
		record.length = text.length;
		if (r == 0) {
			pnr_text_append(output, &record, sizeof(record));
			pnr_text_append(output, text.data, text.length);
		} else if (r == -ENOENT) {
			r = 0;
		}
	}
	return r;
}

static int send_guests(const struct pnr_ctx *ctx, const void *input, struct pnr_text *output)
{
	PNR_AUTO(closedir) DIR *nodes = opendir(PNR_PATH(ctx, NODES));
	int r = check_opened(nodes);

	(void)input;
	for (const char *name; r == 0 && (name = next_name(nodes));)
		r = send_folder(ctx, name, false, output) ?: send_folder(ctx, name, true, output);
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

static int receive_guests(const struct pnr_ctx *ctx, const struct pnr_text *records,
			  struct pnr_guests *guests)
{
	struct record record;

	for (size_t at = 0; at < records->length; at += sizeof(record) + record.length) {
		PNR_AUTO(text) struct pnr_text text = { 0 };
		struct pnr_guest *guest = PNR_APPEND(guests);

		memcpy(&record, records->data + at, sizeof(record));
		pnr_text_append(&text, records->data + at + sizeof(record), record.length);
		if (!guest || text.failed ||
		    pnr_guest_config_parse(&text, &record.guest.config) < 0)
			return -ENOMEM;
		*guest = record.guest;
		/* In this order, since a start ends with the process running. */
		guest->busy = is_busy(ctx, guest);
		guest->running = is_running(ctx, guest);
	}
	return 0;
}

static int by_vmid(const void *first, const void *second)
{
	const struct pnr_guest *a = first, *b = second;

	return (a->vmid > b->vmid) - (a->vmid < b->vmid);
}

static void sort_and_drop_repeats(struct pnr_guests *guests)
{
	size_t kept = 0;

	if (guests->count)
		qsort(guests->items, guests->count, sizeof(*guests->items), by_vmid);
	PNR_EACH(guest, guests) {
		const struct pnr_guest *last = kept ? &guests->items[kept - 1] : NULL;

		if (last && last->vmid == guest->vmid && pnr_equal(last->node, guest->node))
			pnr_drop_guest_config(&guest->config);
		else
			guests->items[kept++] = *guest;
	}
	guests->count = kept;
}

/* HA starts a resource at boot, whatever onboot says, unless its state tells it not to. */
static void apply_ha(const struct pnr_text *resources, struct pnr_guests *guests)
{
	PNR_AUTO(ha) struct pnr_ha ha = { .resources = pnr_ha_parse_sections(resources, true) };

	PNR_EACH(guest, guests)
		guest->config.on_boot |= pnr_ha_wants_started(&ha, PNR_HA_SID(guest));
}

int pnr_guests_read(const struct pnr_ctx *ctx, struct pnr_guests *ret, struct pnr_error *err)
{
	struct pnr_pmxcfs_call call = { "cannot read the guests in " NODES, send_guests };
	PNR_AUTO(text) struct pnr_text text = { 0 };
	int r = pnr_pmxcfs_run(ctx, call, &text, err);

	pnr_drop_guests(ret);
	if (r < 0)
		return r;
	if (receive_guests(ctx, &text, ret) < 0)
		return pnr_fail_memory(err);
	sort_and_drop_repeats(ret);
	r = ret->count ? pnr_pmxcfs_read(ctx, HA_RESOURCES, &text, err) : 0;
	if (r > 0)
		apply_ha(&text, ret);
	return r < 0 ? r : 0;
}

void pnr_drop_guests(struct pnr_guests *guests)
{
	PNR_EACH(guest, guests)
		pnr_drop_guest_config(&guest->config);
	free(guests->items);
	*guests = (struct pnr_guests){ 0 };
}
