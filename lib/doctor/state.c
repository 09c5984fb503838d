#include "doctor/state.h"

#include <sys/utsname.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "fstab-gen/entry.h"
#include "node/stanza.h"
#include "pve-config/pmxcfs.h"

static void read_node_name(struct doctor_state *doctor)
{
	const char *file = PNR_PATH(doctor->ctx, "/etc/hostname");
	struct utsname names;

	if (!doctor->ctx->offline && uname(&names) == 0)
		PNR_COPY(doctor->node, names.nodename);
	else
		pnr_file_read_line(file, doctor->node, sizeof(doctor->node));
	doctor->node[strcspn(doctor->node, ". \t\r")] = '\0';
}

static int read_node(struct doctor_state *doctor, struct pnr_error *err)
{
	const struct pnr_ctx *ctx = doctor->ctx;
	int r = pnr_ports_read(ctx, &doctor->ports, err);

	doctor->has_sysfs = access(PNR_PATH(ctx, "/sys/class"), F_OK) == 0;
	read_node_name(doctor);
	pnr_fstab_file_read(ctx, &doctor->fstab, &doctor->fstab_error);
	if (pnr_pmxcfs_check_mounted(ctx, &doctor->config_error) == 0)
		pnr_config_load(ctx, &doctor->config_text, &doctor->config, &doctor->config_error);
	return r < 0 ? r : pnr_mounts_read(ctx, &doctor->mounts, err);
}

bool pnr_doctor_stanza_applies(const struct doctor_state *doctor, const struct pnr_stanza *stanza)
{
	return !stanza->broken && !pnr_stanza_says(stanza, "disable", "1") &&
	       (!doctor->node[0] || pnr_stanza_applies_to(stanza, doctor->node));
}

static bool lies_on(const struct pnr_stanza *stanza, const char *mount_point)
{
	const char *path = pnr_stanza_get(stanza, "path");

	return path && *mount_point && pnr_list_has("dir,nfs", stanza->type) &&
	       pnr_path_within(path, mount_point);
}

const struct doctor_share *pnr_doctor_share_under(const struct doctor_state *doctor,
						  const struct pnr_stanza *stanza)
{
	PNR_EACH(share, &doctor->shares)
		if (lies_on(stanza, share->storage.path))
			return share;
	return NULL;
}

/* Several storages may keep folders on one share. */
static void find_stanza(const struct doctor_state *doctor, struct doctor_share *share)
{
	PNR_EACH(stanza, &doctor->config) {
		if (!lies_on(stanza, share->storage.path) ||
		    !pnr_doctor_stanza_applies(doctor, stanza))
			continue;

		share->holds_guests |= pnr_stanza_holds(stanza, PNR_GUEST_DISKS);
		if (!share->stanza || pnr_equal(stanza->id, share->storage.id))
			share->stanza = stanza;
	}
}

static bool is_wanted(const struct doctor_state *doctor, const struct doctor_share *share)
{
	const struct pnr_storage *storage = &share->storage;
	struct pnr_storage named = { 0 };

	/* Unless they are asked for, mounts over TCP matter only where a dir storage needs them. */
	if (!doctor->target)
		return storage->id[0] || storage->transport == PNR_RDMA ||
		       storage->port == PNR_RDMA_PORT ||
		       (share->stanza && share->origin != FROM_STANZA &&
			pnr_equal(share->stanza->type, "dir"));
	if (doctor->target[0] == '/') {
		char *path = PNR_FMT("%s", doctor->target);

		pnr_path_tidy(path);
		return pnr_path_within(path, storage->path);
	}

	const struct pnr_stanza *stanza = pnr_config_find(&doctor->config, doctor->target);

	if (stanza || pnr_fstab_by_id(&doctor->fstab.entries, doctor->target))
		return pnr_equal(storage->id, doctor->target) ||
		       (stanza && lies_on(stanza, storage->path));
	if (pnr_storage_set_source(&named, doctor->target, NULL) == 0)
		return pnr_equal(PNR_SOURCE(&named), PNR_SOURCE(storage));
	return pnr_storage_set_server(&named, doctor->target, NULL) == 0 &&
	       strcasecmp(named.server, storage->server) == 0 &&
	       (storage->id[0] || storage->transport == PNR_RDMA);
}

static bool is_known(const struct doctor_state *doctor, const char *path)
{
	PNR_EACH(share, &doctor->shares)
		if (pnr_equal(share->storage.path, path))
			return true;
	return false;
}

/* An entry that makes no sense is left to the review of its file. False without memory. */
static bool consider(struct doctor_state *doctor, const struct pnr_fstab_entry *entry,
		     enum doctor_origin origin)
{
	struct doctor_share share = { .origin = origin, .entry = *entry };
	const struct pnr_mount *mount = pnr_mounts_at(&doctor->mounts, entry->path);
	struct pnr_fstab_entry readable = *entry;
	char any_path[] = "/mnt";

	/* Other people may mount where we would refuse to. */
	if (!entry->id)
		readable.path = any_path;
	if (pnr_entry_read(&readable, &share.storage, NULL, NULL) < 0 ||
	    !PNR_COPY(share.storage.path, entry->path) || is_known(doctor, entry->path))
		return true;
	share.entry.source = NULL;
	share.mount = mount && mount->nfs ? mount : NULL;
	find_stanza(doctor, &share);
	PNR_COPY(share.name, entry->id ? entry->id : share.stanza ? share.stanza->id : entry->path);
	if (!is_wanted(doctor, &share))
		return true;

	struct doctor_share *added = PNR_APPEND(&doctor->shares);

	if (added)
		*added = share;
	return added;
}

static bool consider_stanza(struct doctor_state *doctor, const struct pnr_stanza *stanza)
{
	struct pnr_storage storage = { 0 };

	if (!pnr_doctor_stanza_applies(doctor, stanza) || !pnr_equal(stanza->type, "nfs"))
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

	return consider(doctor, &entry, FROM_STANZA);
}

static bool consider_mount(struct doctor_state *doctor, const struct pnr_mount *mount)
{
	struct pnr_fstab_entry entry = {
		.source = mount->source,
		.type = mount->type,
		.path = mount->path,
		.options = mount->options,
		.nfs = true,
	};

	return !mount->nfs || consider(doctor, &entry, FROM_MOUNTS);
}

static bool find_shares(struct doctor_state *doctor)
{
	PNR_EACH(entry, &doctor->fstab.entries)
		if (entry->nfs && !consider(doctor, entry, FROM_FSTAB))
			return false;
	PNR_EACH(stanza, &doctor->config)
		if (!consider_stanza(doctor, stanza))
			return false;
	PNR_EACH(mount, &doctor->mounts)
		if (!consider_mount(doctor, mount))
			return false;
	return true;
}

static struct doctor_server *server_of(const struct doctor_state *doctor,
				       const struct pnr_storage *storage)
{
	PNR_EACH(server, &doctor->servers)
		if (pnr_equal(server->storage.server, storage->server) &&
		    server->storage.transport == storage->transport &&
		    server->storage.ipv6 == storage->ipv6 &&
		    pnr_storage_port(&server->storage) == pnr_storage_port(storage))
			return server;
	return NULL;
}

static bool add_server(struct doctor_state *doctor, const struct pnr_storage *storage)
{
	if (server_of(doctor, storage))
		return true;

	struct doctor_server *server = PNR_APPEND(&doctor->servers);

	if (!server)
		return false;
	PNR_COPY(server->storage.server, storage->server);
	server->storage.transport = storage->transport;
	server->storage.ipv6 = storage->ipv6;
	server->storage.port = storage->port;
	return true;
}

/* For a target that this node has no share for: a server, or an export, that is yet to be added. */
static int take_argument(struct doctor_state *doctor, struct pnr_error *err)
{
	const char *what = PNR_FMT("cannot check '%.200s'", doctor->target);
	const struct pnr_stanza *stanza = pnr_config_find(&doctor->config, doctor->target);
	struct pnr_storage storage = { .transport = PNR_RDMA };
	bool is_source = strstr(doctor->target, ":/");

	if (pnr_fstab_by_id(&doctor->fstab.entries, doctor->target) ||
	    (stanza && (stanza->broken || pnr_list_has("dir,nfs", stanza->type))))
		return 0; /* the checks of the two files say what is wrong with it */
	if (stanza || doctor->target[0] == '/')
		return pnr_fail(err, ENOENT, PNR_E_NO_SUCH_STORAGE, what, "it is not on NFS",
				"run 'pve-nfs-rdma doctor' alone to check every share");

	int r = is_source ? pnr_storage_set_source(&storage, doctor->target, err)
			  : pnr_storage_set_server(&storage, doctor->target, err);

	if (r < 0)
		return r;

	struct doctor_share *share = PNR_APPEND(&doctor->shares);

	if (!share)
		return pnr_fail_memory(err);
	*share = (struct doctor_share){ .origin = FROM_ARGUMENT, .storage = storage };
	PNR_COPY(share->name, is_source ? PNR_SOURCE(&storage) : storage.server);
	return 0;
}

int pnr_doctor_open(struct doctor_state *doctor, const char *target, struct pnr_error *err)
{
	int r = read_node(doctor, err);

	doctor->target = target;
	if (r == 0 && !find_shares(doctor))
		r = pnr_fail_memory(err);
	if (r == 0 && target && !doctor->shares.count)
		r = take_argument(doctor, err);
	if (r < 0)
		return r;
	PNR_EACH(share, &doctor->shares)
		if (!add_server(doctor, &share->storage))
			return pnr_fail_memory(err);
	PNR_EACH(share, &doctor->shares)
		share->server = server_of(doctor, &share->storage);
	doctor->wants_rdma = !doctor->servers.count;
	PNR_EACH(server, &doctor->servers)
		doctor->wants_rdma |= server->storage.transport == PNR_RDMA;
	return 0;
}

void pnr_drop_doctor(struct doctor_state *doctor)
{
	PNR_EACH(share, &doctor->shares)
		pnr_drop_text(&share->blocked);
	PNR_EACH(server, &doctor->servers)
		pnr_drop_text(&server->blocked);
	free(doctor->shares.items);
	free(doctor->servers.items);
	pnr_drop_text(&doctor->blocked);
	pnr_drop_ports(&doctor->ports);
	pnr_drop_mounts(&doctor->mounts);
	pnr_drop_config(&doctor->config);
	pnr_drop_text(&doctor->config_text);
	pnr_drop_fstab_file(&doctor->fstab);
	json_object_put(doctor->counters);
}
