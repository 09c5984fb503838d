#include "doctor/state.h"

#include <sys/utsname.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "fstab-gen/entry.h"
#include "node/stanza.h"
#include "pve-config/pmxcfs.h"

static void read_node_name(struct exam *exam)
{
	const char *file = PNR_PATH(exam->ctx, "/etc/hostname");
	struct utsname names;

	if (!exam->ctx->offline && uname(&names) == 0)
		PNR_COPY(exam->node, names.nodename);
	else
		pnr_file_read_line(file, exam->node, sizeof(exam->node));
	exam->node[strcspn(exam->node, ". \t\r")] = '\0';
}

static int read_node(struct exam *exam, struct pnr_error *err)
{
	const struct pnr_ctx *ctx = exam->ctx;
	int r = pnr_ports_read(ctx, &exam->ports, err);

	exam->has_sysfs = access(PNR_PATH(ctx, "/sys/class"), F_OK) == 0;
	read_node_name(exam);
	pnr_fstab_file_read(ctx, &exam->fstab, &exam->fstab_error);
	if (pnr_pmxcfs_check_mounted(ctx, &exam->config_error) == 0)
		pnr_config_load(ctx, &exam->config_text, &exam->config, &exam->config_error);
	return r < 0 ? r : pnr_mounts_read(ctx, &exam->mounts, err);
}

bool pnr_exam_stanza_applies(const struct exam *exam, const struct pnr_stanza *stanza)
{
	return !stanza->broken && !pnr_stanza_says(stanza, "disable", "1") &&
	       (!exam->node[0] || pnr_stanza_applies_to(stanza, exam->node));
}

static bool lies_on(const struct pnr_stanza *stanza, const char *mount_point)
{
	const char *path = pnr_stanza_get(stanza, "path");

	return path && *mount_point && pnr_list_has("dir,nfs", stanza->type) &&
	       pnr_path_within(path, mount_point);
}

const struct exam_share *pnr_exam_share_under(const struct exam *exam,
					      const struct pnr_stanza *stanza)
{
	PNR_EACH(share, &exam->shares)
		if (lies_on(stanza, share->storage.path))
			return share;
	return NULL;
}

/* Several storages may keep folders on one share. */
static void find_stanza(const struct exam *exam, struct exam_share *share)
{
	PNR_EACH(stanza, &exam->config) {
		if (!lies_on(stanza, share->storage.path) || !pnr_exam_stanza_applies(exam, stanza))
			continue;

		share->holds_guests |= pnr_stanza_holds(stanza, PNR_GUEST_DISKS);
		if (!share->stanza || pnr_equal(stanza->id, share->storage.id))
			share->stanza = stanza;
	}
}

static bool is_wanted(const struct exam *exam, const struct exam_share *share)
{
	const struct pnr_storage *storage = &share->storage;
	struct pnr_storage named = { 0 };

	/* Unless they are asked for, mounts over TCP matter only where a dir storage needs them. */
	if (!exam->target)
		return storage->id[0] || storage->transport == PNR_RDMA ||
		       storage->port == PNR_RDMA_PORT ||
		       (share->stanza && share->origin != EXAM_STANZA &&
			pnr_equal(share->stanza->type, "dir"));
	if (exam->target[0] == '/') {
		char *path = PNR_FMT("%s", exam->target);

		pnr_path_tidy(path);
		return pnr_path_within(path, storage->path);
	}

	const struct pnr_stanza *stanza = pnr_config_find(&exam->config, exam->target);

	if (stanza || pnr_fstab_by_id(&exam->fstab.entries, exam->target))
		return pnr_equal(storage->id, exam->target) ||
		       (stanza && lies_on(stanza, storage->path));
	if (pnr_storage_set_source(&named, exam->target, NULL) == 0)
		return pnr_equal(PNR_SOURCE(&named), PNR_SOURCE(storage));
	return pnr_storage_set_server(&named, exam->target, NULL) == 0 &&
	       strcasecmp(named.server, storage->server) == 0 &&
	       (storage->id[0] || storage->transport == PNR_RDMA);
}

static bool is_known(const struct exam *exam, const char *path)
{
	PNR_EACH(share, &exam->shares)
		if (pnr_equal(share->storage.path, path))
			return true;
	return false;
}

/* An entry that makes no sense is left to the review of its file. False without memory. */
static bool consider(struct exam *exam, const struct pnr_fstab_entry *entry,
		     enum exam_origin origin)
{
	struct exam_share share = { .origin = origin, .entry = *entry };
	const struct pnr_mount *mount = pnr_mounts_at(&exam->mounts, entry->path);
	struct pnr_fstab_entry readable = *entry;
	char any_path[] = "/mnt";

	/* Other people may mount where we would refuse to. */
	if (!entry->id)
		readable.path = any_path;
	if (pnr_entry_read(&readable, &share.storage, NULL, NULL) < 0 ||
	    !PNR_COPY(share.storage.path, entry->path) || is_known(exam, entry->path))
		return true;
	share.entry.source = NULL;
	share.mount = mount && mount->nfs ? mount : NULL;
	find_stanza(exam, &share);
	PNR_COPY(share.name, entry->id ? entry->id : share.stanza ? share.stanza->id : entry->path);
	if (!is_wanted(exam, &share))
		return true;

	struct exam_share *added = PNR_APPEND(&exam->shares);

	if (added)
		*added = share;
	return added;
}

static bool consider_stanza(struct exam *exam, const struct pnr_stanza *stanza)
{
	struct pnr_storage storage = { 0 };

	if (!pnr_exam_stanza_applies(exam, stanza) || !pnr_equal(stanza->type, "nfs"))
		return true;
	PNR_COPY(storage.server, pnr_stanza_get(stanza, "server"));
	PNR_COPY(storage.export, pnr_stanza_get(stanza, "export"));

	struct pnr_fstab_entry entry = {
		.source = PNR_SOURCE(&storage),
		.type = stanza->type,
		.path = (char *)pnr_stanza_get(stanza, "path"),
		.options = (char *)(pnr_stanza_get(stanza, "options") ?: ""),
		.nfs = true,
	};

	return consider(exam, &entry, EXAM_STANZA);
}

static bool consider_mount(struct exam *exam, const struct pnr_mount *mount)
{
	struct pnr_fstab_entry entry = {
		.source = mount->source,
		.type = mount->type,
		.path = mount->path,
		.options = mount->options,
		.nfs = true,
	};

	return !mount->nfs || consider(exam, &entry, EXAM_MOUNTED);
}

static bool find_shares(struct exam *exam)
{
	PNR_EACH(entry, &exam->fstab.entries)
		if (entry->nfs && !consider(exam, entry, EXAM_FSTAB))
			return false;
	PNR_EACH(stanza, &exam->config)
		if (!consider_stanza(exam, stanza))
			return false;
	PNR_EACH(mount, &exam->mounts)
		if (!consider_mount(exam, mount))
			return false;
	return true;
}

static struct exam_server *server_of(const struct exam *exam, const struct pnr_storage *storage)
{
	PNR_EACH(server, &exam->servers)
		if (pnr_equal(server->storage.server, storage->server) &&
		    server->storage.transport == storage->transport &&
		    server->storage.ipv6 == storage->ipv6 &&
		    pnr_storage_port(&server->storage) == pnr_storage_port(storage))
			return server;
	return NULL;
}

static bool add_server(struct exam *exam, const struct pnr_storage *storage)
{
	if (server_of(exam, storage))
		return true;

	struct exam_server *server = PNR_APPEND(&exam->servers);

	if (!server)
		return false;
	PNR_COPY(server->storage.server, storage->server);
	server->storage.transport = storage->transport;
	server->storage.ipv6 = storage->ipv6;
	server->storage.port = storage->port;
	return true;
}

/* For a target that this node has no share for: a server, or an export, that is yet to be added. */
static int take_argument(struct exam *exam, struct pnr_error *err)
{
	const char *what = PNR_FMT("cannot check '%.200s'", exam->target);
	const struct pnr_stanza *stanza = pnr_config_find(&exam->config, exam->target);
	struct pnr_storage storage = { .transport = PNR_RDMA };
	bool is_source = strstr(exam->target, ":/");

	if (pnr_fstab_by_id(&exam->fstab.entries, exam->target) ||
	    (stanza && (stanza->broken || pnr_list_has("dir,nfs", stanza->type))))
		return 0; /* the checks of the two files say what is wrong with it */
	if (stanza || exam->target[0] == '/')
		return pnr_fail(err, ENOENT, "no-such-storage", what, "it is not on NFS",
				"run 'pve-nfs-rdma doctor' alone to check every share");

	int r = is_source ? pnr_storage_set_source(&storage, exam->target, err)
			  : pnr_storage_set_server(&storage, exam->target, err);

	if (r < 0)
		return r;

	struct exam_share *share = PNR_APPEND(&exam->shares);

	if (!share)
		return pnr_fail_memory(err);
	*share = (struct exam_share){ .origin = EXAM_ARGUMENT, .storage = storage };
	PNR_COPY(share->name, is_source ? PNR_SOURCE(&storage) : storage.server);
	return 0;
}

int pnr_exam_open(struct exam *exam, const char *target, struct pnr_error *err)
{
	int r = read_node(exam, err);

	exam->target = target;
	if (r == 0 && !find_shares(exam))
		r = pnr_fail_memory(err);
	if (r == 0 && target && !exam->shares.count)
		r = take_argument(exam, err);
	if (r < 0)
		return r;
	PNR_EACH(share, &exam->shares)
		if (!add_server(exam, &share->storage))
			return pnr_fail_memory(err);
	PNR_EACH(share, &exam->shares)
		share->server = server_of(exam, &share->storage);
	exam->wants_rdma = !exam->servers.count;
	PNR_EACH(server, &exam->servers)
		exam->wants_rdma |= server->storage.transport == PNR_RDMA;
	return 0;
}

void pnr_drop_exam(struct exam *exam)
{
	PNR_EACH(share, &exam->shares)
		pnr_drop_text(&share->blocked);
	PNR_EACH(server, &exam->servers)
		pnr_drop_text(&server->blocked);
	free(exam->shares.items);
	free(exam->servers.items);
	pnr_drop_text(&exam->blocked);
	pnr_drop_ports(&exam->ports);
	pnr_drop_mounts(&exam->mounts);
	pnr_drop_config(&exam->config);
	pnr_drop_text(&exam->config_text);
	pnr_drop_fstab_file(&exam->fstab);
	json_object_put(exam->counters);
}
