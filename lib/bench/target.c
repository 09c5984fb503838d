#include "bench/target.h"

#include <sys/stat.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/task.h"
#include "fstab-gen/entry.h"
#include "host/disk.h"
#include "pve-config/pmxcfs.h"

#define LOOKUP_MS 15000

/* Where there is no fstab to read, it names no storage. */
static int read_fstab(const struct pnr_ctx *ctx, struct pnr_text *text, struct pnr_fstab *fstab,
		      struct pnr_error *err)
{
	int r = pnr_file_read(PNR_PATH(ctx, PNR_FSTAB_PATH), PNR_FSTAB_MAX_SIZE, text);

	if (r < 0 && r != -ENOENT)
		return pnr_fail_errno(err, r, "cannot read " PNR_FSTAB_PATH);
	return pnr_fstab_parse(text, fstab, err);
}

int pnr_target_managed(const struct pnr_ctx *ctx, const char *id, struct pnr_storage *ret,
		       struct pnr_error *err)
{
	PNR_AUTO(text) struct pnr_text text = { 0 };
	PNR_AUTO(fstab) struct pnr_fstab fstab = { 0 };
	int r = read_fstab(ctx, &text, &fstab, err);
	const struct pnr_fstab_entry *entry = pnr_fstab_by_id(&fstab, id);

	if (r < 0)
		return r;
	if (entry)
		return pnr_entry_read(entry, ret, NULL, err);
	return pnr_fail(err, ENOENT, PNR_E_NO_SUCH_STORAGE, PNR_FMT("cannot change '%.200s'", id),
			"it is not the ID of a storage that was added on this node",
			"name one that 'pve-nfs-rdma status' lists, or leave out --apply");
}

/* Any storage of Proxmox VE that has a path will do, not only ours. */
static int find_storage(const struct pnr_ctx *ctx, const char *id, char path[PATH_MAX],
			struct pnr_error *err)
{
	PNR_AUTO(text) struct pnr_text text = { 0 };
	PNR_AUTO(config) struct pnr_config config = { 0 };
	const struct pnr_stanza *stanza = NULL;
	struct pnr_storage storage = { 0 };
	int r = pnr_target_managed(ctx, id, &storage, err);

	pnr_copy(path, PATH_MAX, storage.path);
	if (r != -ENOENT)
		return r;
	if (pnr_config_load(ctx, &text, &config, NULL) == 0)
		stanza = pnr_config_find(&config, id);
	if (stanza && pnr_stanza_get(stanza, "path")) {
		pnr_copy(path, PATH_MAX, pnr_stanza_get(stanza, "path"));
		return 0;
	}
	return pnr_fail(err, ENOENT, PNR_E_NO_SUCH_STORAGE, PNR_FMT("cannot measure '%.200s'", id),
			stanza ? "that storage has no folder"
			       : PNR_FMT("this node has no such storage%s",
					 PNR_IS_IT(pnr_config_similar(&config, id))),
			"give a storage's ID, a path with a slash in it, or SERVER:/EXPORT");
}

static int resolve_folder(void *path, struct pnr_error *err)
{
	char resolved[PATH_MAX];
	struct stat status;

	if (!realpath(path, resolved) || stat(resolved, &status) < 0)
		return pnr_fail_errno(err, errno, PNR_FMT("cannot measure %s", (char *)path));
	if (!S_ISDIR(status.st_mode))
		return pnr_fail(err, ENOTDIR, PNR_E_NOT_NFS, PNR_FMT("cannot measure %s", resolved),
				"it is not a folder", "give a folder on an NFS share");
	pnr_copy(path, PATH_MAX, resolved);
	return 0;
}

static int refuse_disk(const struct pnr_ctx *ctx, const struct pnr_target *target,
		       const struct pnr_mount *mount, struct pnr_error *err)
{
	return pnr_fail(err, EMEDIUMTYPE, PNR_E_NOT_NFS, PNR_FMT("cannot measure %s", target->path),
			PNR_FMT("it is not on an NFS share, but on %s",
				mount ? PNR_DISK_OF_MOUNT(ctx, mount) : "a local disk"),
			"if a share belongs there, it is not mounted: see 'pve-nfs-rdma status'");
}

static int describe_mount(const struct pnr_mount *mount, struct pnr_target *target,
			  struct pnr_error *err)
{
	PNR_AUTO(text) struct pnr_text source = { 0 };
	const char *export = strstr(mount->source, ":/");
	struct pnr_storage *share = &target->share;

	PNR_COPY(target->address, mount->address);
	pnr_text_printf(&source, "%s%s/%s", mount->address, export ? export : ":",
			target->path + strlen(mount->path));

	int r = pnr_storage_set_source(share, pnr_text_string(&source), err);

	if (r == 0)
		r = pnr_entry_set_options(share, mount->options, NULL, err);
	/* A mount that was captured by a TCP connection still shows the port that it asked for. */
	if (share->port == PNR_RDMA_PORT)
		share->port = 0;
	return r;
}

static int find_mounted(const struct pnr_ctx *ctx, struct pnr_target *target, struct pnr_error *err)
{
	PNR_AUTO(mounts) struct pnr_mounts mounts = { 0 };
	int r = pnr_task_run(resolve_folder, target->path, sizeof(target->path),
			     pnr_ctx_deadline(ctx, LOOKUP_MS), err);

	if (r == 0)
		r = pnr_mounts_read(ctx, &mounts, err);
	if (r < 0)
		return r;

	const struct pnr_mount *mount = pnr_mounts_holding(&mounts, target->path);

	return mount && mount->nfs ? describe_mount(mount, target, err)
				   : refuse_disk(ctx, target, mount, err);
}

int pnr_target_find(const struct pnr_ctx *ctx, const char *name, struct pnr_target *ret,
		    struct pnr_error *err)
{
	struct pnr_target target = { 0 };
	int r = 0;

	if (name[strcspn(name, ":/")] == ':') {
		r = pnr_storage_set_source(&target.share, name, err);
	} else {
		if (strchr(name, '/') || name[0] == '.')
			PNR_COPY(target.path, name);
		else
			r = find_storage(ctx, name, target.path, err);
		if (r == 0)
			r = find_mounted(ctx, &target, err);
	}
	if (r == 0)
		*ret = target;
	return r;
}

int pnr_target_version_user(const struct pnr_ctx *ctx, const struct pnr_target *target,
			    enum pnr_nfs_version version, char ret[PATH_MAX], struct pnr_error *err)
{
	PNR_AUTO(mounts) struct pnr_mounts mounts = { 0 };
	PNR_AUTO(text) struct pnr_text text = { 0 };
	PNR_AUTO(fstab) struct pnr_fstab fstab = { 0 };
	struct pnr_storage storage;
	int r = pnr_mounts_read(ctx, &mounts, err);

	if (r == 0)
		r = read_fstab(ctx, &text, &fstab, err);
	ret[0] = '\0';
	/* A keeper may mount its storage at any moment, and would then inherit our connections. */
	PNR_EACH(entry, &fstab)
		if (entry->id && pnr_entry_read(entry, &storage, NULL, NULL) == 0 &&
		    storage.version == version &&
		    (pnr_equal(storage.server, target->address) ||
		     pnr_equal(storage.server, target->share.server)))
			pnr_copy(ret, PATH_MAX, entry->path);
	PNR_EACH(mount, &mounts)
		if (mount->nfs && mount->version == version &&
		    pnr_equal(mount->address, target->address))
			pnr_copy(ret, PATH_MAX, mount->path);
	return r;
}
