#include "host/mounts.h"

#include <libmount.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"

static void pnr_drop_table(struct libmnt_table **table)
{
	mnt_unref_table(*table);
}

/* "" if @mount has no such option. */
static const char *option_value(const struct pnr_mount *mount, const char *name, char buffer[64])
{
	char *value = NULL;
	size_t length = 0;

	if (mnt_optstr_get_option(mount->options, name, &value, &length) != 0 || !value)
		return "";
	return pnr_format(buffer, 64, "%.*s", (int)length, value);
}

static void read_nfs_options(struct pnr_mount *mount)
{
	char buffer[64];

	PNR_COPY(mount->address, option_value(mount, "addr", buffer));
	pnr_nfs_version_parse(option_value(mount, "vers", buffer), &mount->version);
	if (!pnr_parse_number(option_value(mount, "port", buffer), 1, UINT16_MAX, &mount->port))
		mount->port = PNR_TCP_PORT;
	if (!pnr_parse_number(option_value(mount, "nconnect", buffer), 1, UINT_MAX,
			      &mount->nconnect))
		mount->nconnect = 1;
}

/* With crossmnt, a child's export lies beneath its parent's just as its mount point does. */
static bool is_automatic(const struct pnr_mounts *mounts, const struct pnr_mount *child)
{
	PNR_EACH(parent, mounts) {
		if (parent->id != child->parent_id || !parent->nfs)
			continue;

		const char *beneath = pnr_after(child->path, parent->path);
		char *expected = PNR_FMT("%s%s", pnr_mount_export(parent), beneath ?: "");

		pnr_path_tidy(expected);
		return beneath && *beneath && pnr_equal(child->address, parent->address) &&
		       pnr_equal(pnr_mount_export(child), expected);
	}
	return false;
}

static int append_mount(struct libmnt_fs *fs, struct pnr_mounts *mounts)
{
	struct pnr_mount *mount = PNR_APPEND(mounts);

	if (!mount)
		return -ENOMEM;
	*mount = (struct pnr_mount){
		.id = mnt_fs_get_id(fs),
		.parent_id = mnt_fs_get_parent_id(fs),
		.device = mnt_fs_get_devno(fs),
		.path = strdup(mnt_fs_get_target(fs) ?: ""),
		.source = strdup(mnt_fs_get_source(fs) ?: ""),
		.type = strdup(mnt_fs_get_fstype(fs) ?: ""),
		.options = strdup(mnt_fs_get_options(fs) ?: ""),
	};
	if (!mount->path || !mount->source || !mount->type || !mount->options)
		return -ENOMEM;
	mount->nfs = pnr_list_has("nfs,nfs4", mount->type);
	if (mount->nfs)
		read_nfs_options(mount);
	return 0;
}

int pnr_mounts_parse(const struct pnr_text *mountinfo, struct pnr_mounts *mounts)
{
	if (!mountinfo->length)
		return 0;

	PNR_AUTO(fclose) FILE *stream = fmemopen(mountinfo->data, mountinfo->length, "r");
	PNR_AUTO(table) struct libmnt_table *table = mnt_new_table();
	PNR_AUTO(free) struct libmnt_iter *cursor = mnt_new_iter(MNT_ITER_FORWARD);
	struct libmnt_fs *fs;

	if (!stream || !table || !cursor)
		return -ENOMEM;

	int r = mnt_table_parse_stream(table, stream, "mountinfo");

	while (r == 0 && mnt_table_next_fs(table, cursor, &fs) == 0)
		r = append_mount(fs, mounts);
	PNR_EACH(mount, mounts)
		mount->automatic = r == 0 && mount->nfs && is_automatic(mounts, mount);
	return r;
}

static bool has_nfs(const struct pnr_mounts *mounts)
{
	PNR_EACH(mount, mounts)
		if (mount->nfs)
			return true;
	return false;
}

int pnr_mounts_read(const struct pnr_ctx *ctx, struct pnr_mounts *ret, struct pnr_error *err)
{
	PNR_AUTO(text) struct pnr_text text = { 0 };
	int r = pnr_file_read(PNR_PATH(ctx, "/proc/self/mountinfo"), PNR_MOUNTS_MAX_SIZE, &text);

	pnr_drop_mounts(ret);
	if (r == -ENOENT && ctx->offline)
		return 0;
	if (r == 0)
		r = pnr_mounts_parse(&text, ret);
	if (r == 0 && has_nfs(ret)) {
		r = pnr_file_read(PNR_PATH(ctx, "/proc/self/mountstats"), PNR_MOUNTS_MAX_SIZE,
				  &text);
		pnr_mounts_parse_stats(&text, ret);
	}
	return r < 0 ? pnr_fail_errno(err, r, "cannot read the list of mounts in /proc") : 0;
}

void pnr_drop_mounts(struct pnr_mounts *mounts)
{
	PNR_EACH(mount, mounts) {
		free(mount->path);
		free(mount->source);
		free(mount->type);
		free(mount->options);
	}
	free(mounts->items);
	*mounts = (struct pnr_mounts){ 0 };
}

const struct pnr_mount *pnr_mounts_at(const struct pnr_mounts *mounts, const char *path)
{
	for (size_t i = mounts->count; i-- > 0;)
		if (pnr_equal(mounts->items[i].path, path) &&
		    !pnr_equal(mounts->items[i].type, "autofs"))
			return &mounts->items[i];
	return NULL;
}

const struct pnr_mount *pnr_mounts_trigger_at(const struct pnr_mounts *mounts, const char *path)
{
	PNR_EACH(mount, mounts)
		if (pnr_equal(mount->path, path) && pnr_equal(mount->type, "autofs"))
			return mount;
	return NULL;
}

const struct pnr_mount *pnr_mounts_holding(const struct pnr_mounts *mounts, const char *path)
{
	const struct pnr_mount *best = NULL;

	PNR_EACH(mount, mounts)
		if (pnr_path_within(path, mount->path) &&
		    (!best || strlen(mount->path) >= strlen(best->path)))
			best = mount;
	return best;
}

enum pnr_transport pnr_mount_transport(const struct pnr_mount *mount)
{
	return mount->connections && mount->rdma_connections == mount->connections ? PNR_RDMA
										   : PNR_TCP;
}

const char *pnr_mount_export(const struct pnr_mount *mount)
{
	const char *colon = strstr(mount->source, ":/");

	return colon ? colon + 1 : "";
}

bool pnr_mount_is_bind_of(const struct pnr_mount *other, const struct pnr_mount *mount)
{
	bool is_copy =
		pnr_equal(other->path, mount->path) && pnr_equal(other->source, mount->source);

	return other->device == mount->device && !is_copy &&
	       pnr_path_within(pnr_mount_export(other), pnr_mount_export(mount));
}
