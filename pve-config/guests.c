#include "pve-config/guests.h"

#include <signal.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "pve-config/config.h"

#define NODES "/etc/pve/nodes"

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
static int check_opened(const DIR *folder, const char *path, struct pnr_error *err)
{
	if (folder || errno == ENOENT || errno == ENOTDIR)
		return 0;
	return pnr_fail_errno(err, errno, PNR_FMT("cannot list the guests in %s", path));
}

static const char *folder_of(const struct pnr_guest *guest)
{
	return guest->container ? "lxc" : "qemu-server";
}

/* Adds the guests that have the node and kind of @guest. */
static int list_folder(const struct pnr_ctx *ctx, struct pnr_guest guest, struct pnr_guests *guests,
		       struct pnr_error *err)
{
	const char *path = PNR_PATH(ctx, NODES "/%s/%s", guest.node, folder_of(&guest));
	PNR_AUTO(closedir) DIR *folder = opendir(path);
	int r = check_opened(folder, path, err);

	for (const char *name; r == 0 && (name = next_name(folder));) {
		int stem = (int)strcspn(name, ".");

		if (!pnr_equal(name + stem, ".conf") ||
		    !pnr_parse_number(PNR_FMT("%.*s", stem, name), 1, UINT_MAX, &guest.vmid))
			continue;

		struct pnr_guest *slot = PNR_APPEND(guests);

		if (!slot)
			return pnr_fail_memory(err);
		*slot = guest;
	}
	return r;
}

static int by_vmid(const void *first, const void *second)
{
	const struct pnr_guest *a = first, *b = second;

	return (a->vmid > b->vmid) - (a->vmid < b->vmid);
}

static int list_guests(const struct pnr_ctx *ctx, struct pnr_guests *guests, struct pnr_error *err)
{
	PNR_AUTO(closedir) DIR *nodes = opendir(PNR_PATH(ctx, NODES));
	int r = check_opened(nodes, NODES, err);

	for (const char *name; r == 0 && (name = next_name(nodes));) {
		struct pnr_guest guest = { 0 };

		PNR_COPY(guest.node, name);
		r = list_folder(ctx, guest, guests, err);
		guest.container = true;
		if (r == 0)
			r = list_folder(ctx, guest, guests, err);
	}
	if (guests->count)
		qsort(guests->items, guests->count, sizeof(*guests->items), by_vmid);
	return r;
}

/* A guest that has gone since it was listed reads as empty. */
static int read_guest(const struct pnr_ctx *ctx, const struct pnr_guest *guest,
		      struct pnr_guest_config *ret, struct pnr_error *err)
{
	const char *path =
		PNR_PATH(ctx, NODES "/%s/%s/%u.conf", guest->node, folder_of(guest), guest->vmid);
	PNR_AUTO(text) struct pnr_text text = { 0 };
	int r = pnr_file_read(path, PNR_CONFIG_MAX, &text);

	if (r == 0 || r == -ENOENT)
		r = pnr_guest_config_parse(&text, ret);
	return r < 0 ? pnr_fail_errno(err, r, PNR_FMT("cannot read %s", path)) : 0;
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

static bool uses(const struct pnr_guest_config *config, const char *id, const char *path)
{
	PNR_EACH(volume, config)
		if (pnr_volume_is_on(volume, id, path))
			return true;
	return false;
}

int pnr_guests_using(const struct pnr_ctx *ctx, const char *id, const char *path,
		     struct pnr_guests *ret, struct pnr_error *err)
{
	PNR_AUTO(guests) struct pnr_guests guests = { 0 };
	size_t kept = 0;
	int r = list_guests(ctx, &guests, err);

	for (size_t i = 0; r == 0 && i < guests.count; i++) {
		PNR_AUTO(guest_config) struct pnr_guest_config config = { 0 };
		struct pnr_guest guest = guests.items[i];

		r = read_guest(ctx, &guest, &config, err);
		if (r < 0 || !uses(&config, id, path))
			continue;
		guest.running = is_running(ctx, &guest);
		guest.locked = config.locked;
		guest.on_boot = config.on_boot;
		guests.items[kept++] = guest;
	}
	if (r == 0)
		*ret = (struct pnr_guests){ PNR_TAKE(guests.items), kept };
	return r;
}

void pnr_drop_guests(struct pnr_guests *guests)
{
	free(guests->items);
	*guests = (struct pnr_guests){ 0 };
}

int pnr_guest_volumes(const struct pnr_ctx *ctx, unsigned vmid, struct pnr_guest_config *ret,
		      struct pnr_error *err)
{
	PNR_AUTO(guests) struct pnr_guests guests = { 0 };
	int r = list_guests(ctx, &guests, err);

	if (r < 0)
		return r;
	PNR_EACH(guest, &guests)
		if (guest->vmid == vmid)
			return read_guest(ctx, guest, ret, err);
	return pnr_fail(err, ENOENT, PNR_E_NO_GUEST, PNR_FMT("cannot find the guest %u", vmid),
			"no node has a configuration for it in " NODES, "check the VMID");
}
