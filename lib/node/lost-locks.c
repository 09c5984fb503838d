#include "node/lost-locks.h"

#include <fcntl.h>
#include <sys/sysmacros.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "node/live.h"
#include "node/state-file.h"

#define MAX_RECORDS 10000 /* of the log, in one call */
#define MAX_NOTED 256
#define MAX_NAMED 6
#define MAX_PROC_FILE (1 << 20)

/* The kernel names the server as the first mount of those connections did. */
static bool is_loss_for(const char *record, const struct pnr_mounts *mounts,
			const struct pnr_mount *mount)
{
	const char *message = pnr_after(strchr(record, ';') ?: "", ";NFS: ");
	const char *end = message ? strstr(message, ": lost ") : NULL;
	const char *server = PNR_FMT("%.*s", end ? (int)(end - message) : 0, end ? message : "");
	struct pnr_storage named = { 0 };

	PNR_EACH(other, mounts)
		if (end && pnr_mounts_share_client(mount, other) &&
		    (pnr_same_host(server, other->address) ||
		     (pnr_storage_set_source(&named, other->source, NULL) == 0 &&
		      pnr_same_host(server, named.server))))
			return true;
	return false;
}

bool pnr_locks_were_lost(struct pnr_lock_watch *watch, const struct pnr_ctx *ctx,
			 const struct pnr_mounts *mounts, const struct pnr_mount *mount)
{
	char record[8192];
	bool were_lost = false;

	if (!watch->is_open) {
		watch->log = open(PNR_PATH(ctx, "/dev/kmsg"), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
		watch->is_open = true;
		if (watch->log >= 0)
			lseek(watch->log, 0, SEEK_END);
	}
	for (int i = 0; watch->log >= 0 && i < MAX_RECORDS; i++) {
		ssize_t length = read(watch->log, record, sizeof(record) - 1);

		/* EPIPE says that records have been overwritten, and the next read goes on. */
		if (length == 0 || (length < 0 && errno != EPIPE))
			break;
		record[length < 0 ? 0 : length] = '\0';
		were_lost |= is_loss_for(record, mounts, mount);
	}
	return were_lost;
}

/* Of the first lock in an fdinfo file, the file as "MAJOR:MINOR:INODE"; or "". */
static const char *locked_file(const char *fdinfo, char ret[64])
{
	PNR_AUTO(text) struct pnr_text text = { 0 };

	pnr_file_read(fdinfo, MAX_PROC_FILE, &text);

	const char *line = strstr(pnr_text_string(&text), "\nlock:");

	return line && sscanf(line, " lock: %*s %*s %*s %*s %*s %63s", ret) == 1 ? ret : "";
}

static bool lies_on_share(const char *file, const struct pnr_mounts *mounts, const char *path)
{
	PNR_EACH(mount, mounts)
		if (mount->nfs && pnr_path_within(mount->path, path) &&
		    pnr_after(file,
			      PNR_FMT("%02x:%02x:", major(mount->device), minor(mount->device))))
			return true;
	return false;
}

/* Proxmox VE gives each guest a cgroup, which also holds a VM's helpers. */
static const char *name_process(const char *process, char ret[128])
{
	PNR_AUTO(text) struct pnr_text text = { 0 };
	const char *command = PNR_FIRST_LINE(PNR_FMT("%s/comm", process));

	pnr_file_read(PNR_FMT("%s/cgroup", process), MAX_PROC_FILE, &text);

	const char *cgroup = strstr(pnr_text_string(&text), "0::/") ?: "";
	const char *container = pnr_after(cgroup, "0::/lxc/");
	const char *vmid = container ?: pnr_after(cgroup, "0::/qemu.slice/");

	return pnr_format(ret, 128, "process %s (%s)%s", strrchr(process, '/') + 1, command,
			  vmid ? PNR_FMT(" of %s %.*s", container ? "CT" : "VM",
					 (int)strspn(vmid, "0123456789"), vmid)
			       : "");
}

void pnr_lost_locks_note(const struct pnr_ctx *ctx, const struct pnr_mounts *mounts,
			 const struct pnr_share *share)
{
	PNR_AUTO(json) json_object *saved = json_object_new_object();
	json_object *holders = pnr_json_set(saved, "holders", json_object_new_array());
	PNR_AUTO(paths) struct pnr_paths files = PNR_GLOB(ctx, "/proc/[1-9]*/fdinfo/*");

	for (size_t i = 0; i < files.count && pnr_json_length(holders) < MAX_NOTED; i++) {
		const char *fdinfo = files.items[i];
		const char *file = locked_file(fdinfo, (char[64]){ 0 });

		if (!lies_on_share(file, mounts, share->storage.path))
			continue;

		json_object *holder = pnr_json_append(holders, json_object_new_object());
		const char *process = pnr_path_to_parent(pnr_path_to_parent(PNR_FMT("%s", fdinfo)));

		pnr_json_set_string(holder, "fdinfo", fdinfo);
		pnr_json_set_string(holder, "file", file);
		pnr_json_set_string(holder, "name", name_process(process, (char[128]){ 0 }));
	}
	pnr_state_file_save(ctx, share->storage.id, PNR_LOCKS_STATE, saved);
}

struct pnr_health pnr_lost_locks_health(const struct pnr_ctx *ctx, const struct pnr_share *share)
{
	PNR_AUTO(json)
	json_object *saved = pnr_state_file_load(ctx, share->storage.id, PNR_LOCKS_STATE);
	PNR_AUTO(text) struct pnr_text names = { 0 };
	const char *last = "";
	unsigned count = 0;

	PNR_JSON_EACH(holder, pnr_json_get(saved, "holders")) {
		const char *name = pnr_json_string(holder, "name");

		if (pnr_equal(name, last) ||
		    !pnr_equal(locked_file(pnr_json_string(holder, "fdinfo"), (char[64]){ 0 }),
			       pnr_json_string(holder, "file")))
			continue;
		last = name;
		if (++count <= MAX_NAMED)
			pnr_text_join(&names, ", ", name);
	}
	if (!count) {
		/* A program that locks its file again must not be taken for one that lost it. */
		if (saved && geteuid() == 0)
			pnr_state_file_remove(ctx, share->storage.id, PNR_LOCKS_STATE);
		return pnr_health_of(PNR_FAULT_NONE, "", "", "");
	}
	if (count > MAX_NAMED)
		pnr_text_printf(&names, " and %u more", count - MAX_NAMED);
	return pnr_health_of(
		PNR_FAULT_LOST_LOCKS,
		PNR_FMT("these have lost their locks, and get I/O errors on the locked files: %s",
			pnr_text_string(&names)),
		PNR_FMT("restart those programs, or their guests; the server may drop the locks "
			"of a node that is cut off for longer than its lease%s",
			share->mount->lease ? PNR_FMT(" of %u s", share->mount->lease) : ""),
		"");
}
