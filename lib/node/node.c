/* Joins fstab, units, storage.cfg and the live mounts into the node's shares, in linear time. */
#include "node/node.h"

#include "base/array.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "fstab-gen/entry.h"
#include "node/plugin.h"
#include "node/stanza.h"

/* Looking at a path on any of these may wait for a server or a daemon. */
#define REMOTE_TYPES "nfs,nfs4,cifs,smb3,ceph,9p,autofs,fuse"
#define MAX_BINDS 8

const struct pnr_share *pnr_node_managed(const struct pnr_node *node, const char *id)
{
	const struct pnr_share *share = pnr_index_get(&node->shares_by_id, id);

	return share && share->kind == PNR_MANAGED ? share : NULL;
}

const struct pnr_stanza *pnr_node_stanza(const struct pnr_node *node, const char *id)
{
	return pnr_index_get(&node->stanzas, id);
}

static bool is_local(const void *data, const char *path)
{
	const struct pnr_node *node = data;

	return !pnr_index_above(&node->shares_by_path, path) &&
	       !pnr_index_above(&node->remote_mounts, path);
}

/* A bind mount of a share is listed among the mounts like any other NFS mount. */
static struct pnr_share *origin_of(const struct pnr_node *node, struct pnr_share *share)
{
	if (share->kind == PNR_MOUNT_ONLY && share->mount)
		PNR_EACH(other, &node->shares)
			if ((*other)->kind != PNR_MOUNT_ONLY && (*other)->mount &&
			    pnr_mount_is_bind_of(share->mount, (*other)->mount))
				return *other;
	return share;
}

struct pnr_share *pnr_node_share_under(const struct pnr_node *node, const char *path)
{
	char pending[PATH_MAX], resolved[PATH_MAX];

	if (!path || path[0] != '/' || !PNR_COPY(pending, path))
		return NULL;
	for (unsigned i = 0; i < MAX_BINDS; i++) {
		if (pnr_path_resolve_where(node->ctx, pending, is_local, node, resolved) < 0)
			return NULL;

		struct pnr_share *share = pnr_index_above(&node->shares_by_path, resolved);
		const struct pnr_fstab_entry *bind = pnr_index_above(&node->binds, resolved);

		if (share || !bind)
			return share ? origin_of(node, share) : NULL;
		pnr_format(pending, sizeof(pending), "%s/%s", bind->source,
			   resolved + strlen(bind->path));
	}
	return NULL;
}

/* A share may also be mounted on one directory of a storage, such as /var/lib/vz/dump. */
struct pnr_share *pnr_node_share_of(const struct pnr_node *node, const char *id,
				    const char *content)
{
	const struct pnr_stanza *stanza = pnr_node_stanza(node, id);
	const char *path = pnr_stanza_get(stanza, "path");
	struct pnr_share *share =
		pnr_index_get(&node->shares_by_id, stanza ? pnr_stanza_guard_id(stanza) : id);
	char folder[512] = "";

	if (share || !path)
		return share;
	if (content)
		pnr_content_folder(content, pnr_stanza_get(stanza, "content-dirs"), folder,
				   sizeof(folder));
	return pnr_node_share_under(node, PNR_FMT("%s/%s", path, folder));
}

/* @id is NULL for a share that is not managed. */
static struct pnr_share *add_share(struct pnr_node *node, enum pnr_kind kind, const char *id,
				   const char *path)
{
	struct pnr_share *share = calloc(1, sizeof(*share)),
			 **slot = share ? PNR_APPEND(&node->shares) : NULL;

	if (!slot) {
		free(share);
		node->shares.failed = true;
		return NULL;
	}
	*slot = share;
	share->kind = kind;
	share->name = id ? share->storage.id : share->storage.path;
	share->options = "";
	share->mount = pnr_mounts_at(&node->mounts, path);
	share->stanza = pnr_node_stanza(node, id);
	PNR_COPY(share->storage.id, id ?: "");
	PNR_COPY(share->storage.path, path);
	pnr_path_tidy(share->storage.path);
	if (id)
		pnr_index_put(&node->shares_by_id, id, share);
	pnr_index_put(&node->shares_by_path, share->storage.path, share);
	return share;
}

/* @entry is a line of fstab, or one that stands for a stanza or a mount. */
static struct pnr_share *read_share(struct pnr_node *node, enum pnr_kind kind,
				    const struct pnr_fstab_entry *entry)
{
	struct pnr_share *share = add_share(node, kind, entry->id, entry->path);
	struct pnr_fstab_entry readable = *entry;
	struct pnr_storage storage;

	if (!share)
		return NULL;
	/* Other people may mount where we would refuse to. */
	if (!entry->id)
		readable.path = (char *)"/mnt";
	if (pnr_entry_read(&readable, &storage, NULL, &share->error) == 0) {
		PNR_COPY(storage.path, share->storage.path);
		share->storage = storage;
	}
	share->options = entry->options;
	return share;
}

static bool is_free(const struct pnr_node *node, const char *path)
{
	return path && !pnr_index_get(&node->shares_by_path, path);
}

static void add_line(struct pnr_node *node, enum pnr_kind kind, const struct pnr_fstab_entry *entry)
{
	struct pnr_share *share = read_share(node, kind, entry);

	if (share)
		share->line = entry;
}

static void add_unit(struct pnr_node *node, const struct pnr_unit *unit)
{
	struct pnr_share *share = read_share(node, PNR_HAND_MADE, &unit->entry);

	if (share)
		share->unit = unit;
}

static void add_stanza(struct pnr_node *node, const struct pnr_stanza *stanza)
{
	const char *path = pnr_stanza_get(stanza, "path");
	char source[PNR_SOURCE_SIZE];

	if (pnr_stanza_is_ours(stanza) && !pnr_node_managed(node, stanza->id)) {
		add_share(node, PNR_MANAGED, stanza->id, path);
	} else if (pnr_stanza_is(stanza, "nfs") && is_free(node, path)) {
		struct pnr_fstab_entry entry = pnr_stanza_entry(stanza, source);
		struct pnr_share *share = read_share(node, PNR_PVE_NFS, &entry);

		if (share)
			share->stanza = stanza;
	}
}

static void add_mount(struct pnr_node *node, const struct pnr_mount *mount)
{
	struct pnr_fstab_entry entry = {
		.source = mount->source,
		.type = mount->type,
		.path = mount->path,
		.options = mount->options,
		.nfs = true,
	};

	if (pnr_list_has(REMOTE_TYPES,
			 PNR_FMT("%.*s", (int)strcspn(mount->type, "."), mount->type)))
		pnr_index_put(&node->remote_mounts, mount->path, mount);
	if (mount->nfs && !mount->automatic && is_free(node, mount->path))
		read_share(node, PNR_MOUNT_ONLY, &entry);
}

static void add_use(struct pnr_share *share, const struct pnr_stanza *stanza)
{
	PNR_AUTO(text) struct pnr_text folders = { 0 };
	struct pnr_use *use = &share->use;

	pnr_text_printf(&folders, "%s", use->folders);
	pnr_stanza_folders(stanza, share->storage.path, &folders);
	PNR_COPY(use->folders, pnr_text_string(&folders));
	use->holds_guests |= pnr_stanza_holds(stanza, PNR_GUEST_DISKS);
	use->needs_writing |= pnr_stanza_holds(stanza, PNR_GUEST_DISKS ",backup");
}

/* The first storage on a share that is not managed gives it its name. */
static void place_storage(struct pnr_node *node, const struct pnr_stanza *stanza)
{
	struct pnr_share *share = pnr_node_share_of(node, stanza->id, NULL);
	bool is_used = pnr_stanza_is_used_on(stanza, node->members.self);

	if (!share)
		return;
	if (is_used)
		add_use(share, stanza);
	if (is_used && !share->stanza && share->kind != PNR_MANAGED)
		share->stanza = stanza;
	if (share->stanza == stanza || !pnr_stanza_applies_to(stanza, node->members.self))
		return;

	const struct pnr_stanza **slot = PNR_APPEND(&share->dependents.storages);

	if (slot)
		*slot = stanza;
	node->shares.failed |= !slot;
}

static bool is_another_storage(const struct pnr_share *share, const struct pnr_stanza *stanza)
{
	return stanza && !stanza->broken && !pnr_stanza_is_ours(stanza) &&
	       (!pnr_list_has("dir,nfs," PNR_PLUGIN_TYPE, stanza->type) ||
		!pnr_path_within(pnr_stanza_get(stanza, "path"), share->storage.path));
}

/* Without quorum, /etc/pve may be out of date, so only good news counts. */
static enum pnr_registration registration_of(const struct pnr_node *node,
					     const struct pnr_share *share)
{
	const struct pnr_stanza *stanza = share->use.id_is_taken ? NULL : share->stanza;

	if (pnr_stanza_is_used_on(stanza, node->members.self))
		return PNR_REGISTERED;
	if (!node->has_config || !node->pmxcfs.quorate || (stanza && stanza->broken))
		return PNR_REGISTRATION_UNKNOWN;
	if (stanza)
		return pnr_stanza_applies_to(stanza, node->members.self) ? PNR_DISABLED
									 : PNR_OTHER_NODES;
	return pnr_guard_was_registered(node->ctx, share->storage.id) ? PNR_REMOVED
								      : PNR_NEVER_REGISTERED;
}

static struct pnr_add_flags add_flags_for(const struct pnr_node *node,
					  const struct pnr_share *share)
{
	if (share->kind != PNR_MANAGED || (share->stanza && !pnr_stanza_is_ours(share->stanza)))
		return (struct pnr_add_flags){ .adopt = true };

	bool adopt = pnr_units_adoptable(&node->units, share->storage.path) ||
		     (!share->line && pnr_fstab_by_path(&node->fstab.entries, share->storage.path));

	return (struct pnr_add_flags){
		.adopt = adopt,
		.all_nodes = !share->line && !adopt,
		.no_register = share->line && share->use.registration == PNR_NEVER_REGISTERED,
	};
}

static void complete(const struct pnr_node *node, struct pnr_share *share)
{
	const char *path = pnr_stanza_get(share->stanza, "path");

	if (share->kind == PNR_MANAGED) {
		share->use.id_is_taken = is_another_storage(share, share->stanza);
		share->use.registration = registration_of(node, share);
		share->use.lacks_plugin = pnr_stanza_is(share->stanza, PNR_PLUGIN_TYPE) &&
					  pnr_plugin_is_missing(node->ctx);
	} else if (share->stanza) {
		share->name = share->stanza->id;
	}
	share->use.add_flags = add_flags_for(node, share);
	if (path && pnr_path_within(path, share->storage.path))
		PNR_COPY(share->use.base, path + strlen(share->storage.path));
	pnr_path_tidy(share->use.base);
	if (pnr_equal(share->use.base, "/"))
		share->use.base[0] = '\0';
}

/* Whether there has been memory for everything. */
static bool is_whole(const struct pnr_node *node)
{
	return !node->shares.failed && !node->shares_by_id.failed && !node->shares_by_path.failed &&
	       !node->stanzas.failed && !node->binds.failed && !node->remote_mounts.failed;
}

/* The first that names a mount point gets its share. */
static void find_shares(struct pnr_node *node)
{
	PNR_EACH(stanza, &node->config)
		pnr_index_put(&node->stanzas, stanza->id, stanza);
	PNR_EACH(entry, &node->fstab.entries)
		if (pnr_fstab_has(entry, "bind") || pnr_fstab_has(entry, "rbind"))
			pnr_index_put(&node->binds, entry->path, entry);
	PNR_EACH(entry, &node->fstab.entries)
		if (entry->id && !pnr_node_managed(node, entry->id))
			add_line(node, PNR_MANAGED, entry);
	PNR_EACH(unit, &node->units)
		if (unit->entry.nfs && is_free(node, unit->entry.path))
			add_unit(node, unit);
	PNR_EACH(entry, &node->fstab.entries)
		if (!entry->id && entry->nfs && is_free(node, entry->path))
			add_line(node, PNR_HAND_MADE, entry);
	PNR_EACH(stanza, &node->config)
		add_stanza(node, stanza);
	PNR_EACH(mount, &node->mounts)
		add_mount(node, mount);
	PNR_EACH(stanza, &node->config)
		place_storage(node, stanza);
	PNR_EACH(share, &node->shares)
		complete(node, *share);
}

struct pnr_share *pnr_node_expect_share(struct pnr_node *node, const char *id, const char *path)
{
	struct pnr_share *share = pnr_index_get(&node->shares_by_id, id)
					  ?: pnr_index_get(&node->shares_by_path, path);

	if (!share && (share = add_share(node, PNR_MOUNT_ONLY, id, path)))
		PNR_EACH(stanza, &node->config)
			if (pnr_node_share_of(node, stanza->id, NULL) == share)
				place_storage(node, stanza);
	if (share)
		pnr_index_put(&node->shares_by_id, id, share);
	return is_whole(node) ? share : NULL;
}

int pnr_fstab_file_read(const struct pnr_ctx *ctx, struct pnr_fstab_file *file,
			struct pnr_error *err)
{
	pnr_drop_fstab_file(file);

	int r = pnr_path_resolve(ctx, PNR_FSTAB_PATH, file->path);

	if (r == 0)
		r = pnr_file_read(PNR_PATH(ctx, "%s", file->path), PNR_FSTAB_MAX_SIZE, &file->text);
	if (r == -EFBIG)
		return pnr_fail(err, EFBIG, PNR_E_TOO_LARGE, "cannot read " PNR_FSTAB_PATH,
				PNR_FMT("it is larger than %d MiB", PNR_FSTAB_MAX_SIZE >> 20),
				"see whether something has written into it by mistake");
	if (r < 0 && r != -ENOENT)
		return pnr_fail_errno(err, r, "cannot read " PNR_FSTAB_PATH);
	return pnr_fstab_parse(&file->text, &file->entries, err);
}

void pnr_drop_fstab_file(struct pnr_fstab_file *file)
{
	pnr_drop_fstab(&file->entries);
	pnr_drop_text(&file->text);
}

static int read_config(struct pnr_node *node, struct pnr_error *err)
{
	const struct pnr_ctx *ctx = node->ctx;

	node->has_config =
		pnr_pmxcfs_state(ctx, &node->pmxcfs, &node->config_error) == 0 &&
		pnr_config_load(ctx, &node->config_text, &node->config, &node->config_error) == 0;
	if (node->has_config)
		return pnr_members_read(ctx, &node->members, err);
	pnr_drop_config(&node->config);
	pnr_drop_text(&node->config_text);
	return pnr_config_parse(&node->config_text, pnr_pve_installed(ctx), &node->config, err);
}

int pnr_node_read(const struct pnr_ctx *ctx, enum pnr_reading reading, struct pnr_node *node,
		  struct pnr_error *err)
{
	bool tolerant = reading == PNR_READ_ALL;
	int r = pnr_fstab_file_read(ctx, &node->fstab, tolerant ? &node->fstab_error : err);

	node->ctx = ctx;
	pnr_host_name(ctx, node->members.self);
	if (tolerant || (r == 0 && reading == PNR_READ_USUAL && !ctx->offline))
		r = pnr_mounts_read(ctx, &node->mounts, err);
	if (r < 0)
		return r;
	if (reading != PNR_READ_FSTAB)
		r = read_config(node, tolerant ? &node->config_error : err);
	if (r < 0 && !tolerant)
		return r;
	if (reading != PNR_READ_FSTAB &&
	    !pnr_mount_units_read(ctx, &node->fstab.entries, &node->units))
		return pnr_fail_memory(err);
	find_shares(node);
	return is_whole(node) ? 0 : pnr_fail_memory(err);
}

int pnr_node_check_config(const struct pnr_node *node, struct pnr_error *err)
{
	return node->has_config ? 0 : pnr_pass_on(err, ENOTCONN, &node->config_error);
}

void pnr_drop_node(struct pnr_node *node)
{
	PNR_EACH(share, &node->shares) {
		struct pnr_dependents *dependents = &(*share)->dependents;

		free(dependents->storages.items);
		free(dependents->guests.items);
		pnr_drop_text(&dependents->jobs);
		pnr_drop_text(&dependents->jobs_by_id);
		pnr_drop_text(&dependents->folders);
		pnr_drop_text(&dependents->lines);
		free(*share);
	}
	free(node->shares.items);
	pnr_drop_index(&node->shares_by_id);
	pnr_drop_index(&node->shares_by_path);
	pnr_drop_index(&node->stanzas);
	pnr_drop_index(&node->binds);
	pnr_drop_index(&node->remote_mounts);
	pnr_drop_guests(&node->guests);
	pnr_drop_config(&node->config);
	pnr_drop_text(&node->config_text);
	pnr_drop_members(&node->members);
	pnr_drop_units(&node->units);
	pnr_drop_mounts(&node->mounts);
	pnr_drop_fstab_file(&node->fstab);
}
