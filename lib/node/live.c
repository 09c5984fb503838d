#include "node/live.h"

#include <libmount.h>
#include <sys/utsname.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/path.h"
#include "base/standby.h"
#include "fstab-gen/entry.h"
#include "host/module.h"
#include "node/state-file.h"
#include "probe/address.h"
#include "probe/probe.h"

/* Proxmox VE's status daemon holds a share for up to 2 s at each of its rounds. */
#define BUSY_TIMEOUT_MS 4000
#define BUSY_POLL_MS 250

/* The kernel rewrites options, so only a state file can tell later what was asked for. */
static void save_state_file(const struct pnr_ctx *ctx, const struct pnr_storage *storage,
			    const char *identity, const struct pnr_mount *mount)
{
	PNR_AUTO(json) json_object *saved = json_object_new_object();

	pnr_json_set_string(saved, "kernel_source", mount->source);
	pnr_json_set_string(saved, "kernel_options", mount->options);
	pnr_json_set_string(saved, "server", storage->server);
	pnr_json_set_string(saved, "export", storage->export);
	pnr_json_set_string(saved, "options", storage->options);
	pnr_json_set_int(saved, "nconnect", storage->nconnect);
	pnr_json_set_string(saved, "identity", identity);
	if (storage->standby[0])
		pnr_json_set_string(saved, "standby", storage->standby);
	pnr_state_file_save(ctx, storage->id, PNR_MOUNT_STATE, saved);
}

/* A move changes the address among a mount's options, and nothing else. */
static bool are_same_options(const char *a, const char *b)
{
	PNR_AUTO(free) char *first = strdup(a), *second = strdup(b);

	return first && second && mnt_optstr_remove_option(&first, "addr") >= 0 &&
	       mnt_optstr_remove_option(&second, "addr") >= 0 && pnr_equal(first, second);
}

/* NULL for a mount that someone else made. */
static json_object *load_state_file(const struct pnr_ctx *ctx, const char *id,
				    const struct pnr_mount *mount)
{
	PNR_AUTO(json) json_object *saved = pnr_state_file_load(ctx, id, PNR_MOUNT_STATE);
	bool matches = pnr_equal(pnr_json_string(saved, "kernel_source"), mount->source) &&
		       are_same_options(pnr_json_string(saved, "kernel_options"), mount->options);

	return matches ? PNR_TAKE(saved) : NULL;
}

static int confirm(const struct pnr_ctx *ctx, const struct pnr_storage *storage,
		   const char *identity, struct pnr_error *err)
{
	const char *what = PNR_FMT("cannot mount %s", PNR_SOURCE(storage));
	PNR_AUTO(mounts) struct pnr_mounts mounts = { 0 };
	int r = pnr_mounts_read(ctx, &mounts, err);
	const struct pnr_mount *mount = pnr_mounts_at(&mounts, storage->path);

	if (r < 0)
		return r;
	if (!mount || !mount->nfs)
		return pnr_fail(err, EIO, PNR_E_MOUNT_FAILED, what,
				"mount.nfs succeeded, but the kernel lists no such mount",
				"see whether the mount point is a symbolic link");
	if (pnr_mount_transport(mount) == storage->transport) {
		if (storage->id[0])
			save_state_file(ctx, storage, identity, mount);
		return 0;
	}
	pnr_unmount(ctx, storage->path, pnr_deadline_in(PNR_UNMOUNT_MS), NULL);
	return pnr_fail(err, EPROTO, PNR_E_CAPTURED, what,
			PNR_FMT("the kernel silently reused the %s connection of an earlier mount",
				pnr_transport_name(pnr_mount_transport(mount))),
			"unmount the server's other shares, or choose another --nfs-version");
}

int pnr_live_address(const struct pnr_ctx *ctx, const struct pnr_storage *storage,
		     char ret[INET6_ADDRSTRLEN], struct pnr_error *err)
{
	struct pnr_addresses addresses;
	int r = pnr_addresses_find(storage->server, storage->ipv6,
				   pnr_ctx_deadline(ctx, PNR_PING_MS), &addresses, err);

	if (r == 0)
		pnr_address_text(&addresses.items[0].any, ret);
	return r;
}

int pnr_live_mount(const struct pnr_ctx *ctx, const struct pnr_storage *storage,
		   const char *address, bool plain, struct pnr_error *err)
{
	pnr_deadline deadline = pnr_ctx_deadline(ctx, PNR_MOUNT_MS);
	char identity[PNR_IDENTITY_SIZE];
	bool on_standby = pnr_list_has(storage->standby, address) && *address;
	struct pnr_storage by_address = *storage;
	struct utsname host;

	uname(&host);
	PNR_COPY(by_address.server, address);
	/* Under another identity, a node that boots onto a standby would wait for its locks. */
	pnr_client_identity(storage, host.nodename, on_standby ? storage->server : address,
			    identity);
	if (plain)
		PNR_COPY(identity, host.nodename);

	int r = pnr_mount_as(ctx, on_standby ? &by_address : storage, identity, deadline, err);

	/* mount.nfs gives up at a name's first address that has no RDMA. */
	if (r < 0 && !plain && !pnr_server_is_address(storage->server) && !pnr_expired(deadline))
		r = pnr_mount_as(ctx, &by_address, identity, deadline, err);
	return r < 0 ? r : confirm(ctx, storage, identity, err);
}

int pnr_live_unmount(const struct pnr_ctx *ctx, const char *path, struct pnr_error *err)
{
	PNR_AUTO(mounts) struct pnr_mounts mounts = { 0 };
	pnr_deadline deadline = pnr_deadline_in(BUSY_TIMEOUT_MS);
	int r = pnr_mounts_read(ctx, &mounts, err);
	const struct pnr_mount *mount = pnr_mounts_at(&mounts, path);

	if (r < 0 || !mount || !mount->nfs)
		return r;
	while ((r = pnr_unmount(ctx, path, pnr_ctx_deadline(ctx, PNR_UNMOUNT_MS), err)) == -EBUSY &&
	       !pnr_expired(deadline))
		pnr_sleep_until(pnr_deadline_in(BUSY_POLL_MS));
	return r;
}

bool pnr_mounts_share_client(const struct pnr_mount *mount, const struct pnr_mount *other)
{
	return other && other->nfs && other->version == mount->version &&
	       pnr_mount_transport(other) == pnr_mount_transport(mount) &&
	       pnr_equal(other->address, mount->address);
}

bool pnr_live_has_export(const struct pnr_storage *storage, const struct pnr_mount *mount)
{
	char export[PNR_EXPORT_MAX + 1];

	PNR_COPY(export, pnr_mount_export(mount));
	pnr_path_tidy(export);
	return mount->nfs && strcmp(export, storage->export) == 0;
}

void pnr_live_export(const struct pnr_ctx *ctx, const char *id, const struct pnr_mount *mount,
		     char ret[PNR_EXPORT_MAX + 1])
{
	PNR_AUTO(json) json_object *saved = load_state_file(ctx, id, mount);

	pnr_copy(ret, PNR_EXPORT_MAX + 1,
		 saved ? pnr_json_string(saved, "export") : pnr_mount_export(mount));
}

bool pnr_live_has_source(const struct pnr_ctx *ctx, const struct pnr_storage *storage,
			 const struct pnr_mount *mount)
{
	PNR_AUTO(json) json_object *saved = load_state_file(ctx, storage->id, mount);

	if (saved ? !pnr_equal(pnr_json_string(saved, "export"), storage->export)
		  : !pnr_live_has_export(storage, mount))
		return false;
	if (pnr_server_is_address(storage->server))
		return pnr_storage_has_address(storage, mount->address);
	return saved ? pnr_same_host(pnr_json_string(saved, "server"), storage->server)
		     : pnr_after(mount->source, PNR_FMT("%s:", storage->server)) != NULL;
}

enum pnr_connection_limit pnr_live_connection_limit(const struct pnr_ctx *ctx,
						    const struct pnr_mounts *mounts,
						    const struct pnr_mount *mount)
{
	enum pnr_transport transport = pnr_mount_transport(mount);

	if (mount->version != PNR_NFS_3 && transport == PNR_RDMA &&
	    strverscmp(PNR_KERNEL_RELEASE(ctx), PNR_FIRST_KERNEL_WITH_NCONNECT) < 0)
		return PNR_LIMIT_OF_KERNEL;
	PNR_EACH(other, mounts)
		if (other != mount && !other->automatic && pnr_mounts_share_client(mount, other))
			return PNR_LIMIT_OF_NEIGHBOUR;
	return PNR_NO_LIMIT;
}

static void compare(struct pnr_text *ret, const char *name, const char *live, const char *wanted)
{
	if (!pnr_equal(live, wanted))
		pnr_text_join(ret, "; ",
			      PNR_FMT("%s is %s, not %s", name, *live ? live : "none",
				      *wanted ? wanted : "none"));
}

static void compare_numbers(struct pnr_text *ret, const char *name, unsigned live, unsigned wanted)
{
	compare(ret, name, PNR_FMT("%u", live ? live : 1), PNR_FMT("%u", wanted ? wanted : 1));
}

static void compare_connection(const struct pnr_storage *storage, const struct pnr_mount *mount,
			       struct pnr_text *ret)
{
	enum pnr_transport transport = pnr_mount_transport(mount);

	if (transport == storage->transport) {
		if (storage->port || transport == PNR_RDMA)
			compare_numbers(ret, "the port", mount->port, pnr_storage_port(storage));
	} else if (transport == PNR_TCP || !storage->prefer_rdma) {
		compare(ret, "the transport", pnr_transport_name(transport),
			pnr_transport_name(storage->transport));
	}
	if (storage->version != PNR_NFS_ANY)
		compare(ret, "the version", pnr_nfs_version_name(mount->version),
			pnr_nfs_version_name(storage->version));
	/* A name may stand for other addresses each time, which is no reason to remount. */
	if (pnr_server_is_address(storage->server) &&
	    !pnr_storage_has_address(storage, mount->address))
		compare(ret, "the address", mount->address, storage->server);
}

static void compare_with_state_file(const struct pnr_storage *storage,
				    const struct pnr_mount *mount, json_object *saved,
				    struct pnr_text *ret)
{
	/* Callbacks go by the address that was mounted, wherever the connections have moved. */
	if (!pnr_server_is_address(storage->server) ||
	    (pnr_storage_has_address(storage, mount->address) &&
	     pnr_server_is_address(pnr_json_string(saved, "server")) &&
	     !pnr_storage_has_address(storage, pnr_json_string(saved, "server"))))
		compare(ret, "the server", pnr_json_string(saved, "server"), storage->server);
	compare(ret, "the export", pnr_json_string(saved, "export"), storage->export);
	compare(ret, "the option list", pnr_json_string(saved, "options"), storage->options);
}

static void compare_with_kernel(const struct pnr_storage *storage, const struct pnr_mount *mount,
				struct pnr_text *ret)
{
	char *rest = PNR_FMT("ro,soft,softerr,noac,nocto,noatime,nosuid,nodev,noexec"), *flag;

	if (!pnr_live_has_export(storage, mount))
		compare(ret, "the export", pnr_mount_export(mount), storage->export);
	while ((flag = strsep(&rest, ",")))
		compare(ret, flag, pnr_list_has(mount->options, flag) ? "on" : "off",
			pnr_list_has(storage->options, flag) ? "on" : "off");
}

void pnr_live_differences(const struct pnr_ctx *ctx, const struct pnr_storage *storage,
			  const struct pnr_mount *mount, struct pnr_text *ret)
{
	PNR_AUTO(json) json_object *saved = load_state_file(ctx, storage->id, mount);

	if (!mount->nfs) {
		compare(ret, "the file system", mount->type, "NFS");
		return;
	}
	compare_connection(storage, mount, ret);
	if (mount->connections != (storage->nconnect ?: 1))
		compare_numbers(ret, "nconnect",
				saved ? pnr_json_int(saved, "nconnect") : mount->nconnect,
				storage->nconnect);
	if (saved)
		compare_with_state_file(storage, mount, saved, ret);
	else
		compare_with_kernel(storage, mount, ret);
}

void pnr_live_remount_reasons(const struct pnr_ctx *ctx, const struct pnr_mounts *mounts,
			      const struct pnr_storage *storage, const struct pnr_mount *mount,
			      struct pnr_text *ret)
{
	enum pnr_connection_limit limit = pnr_live_connection_limit(ctx, mounts, mount);
	struct pnr_storage attainable = *storage;

	if (limit == PNR_LIMIT_OF_NEIGHBOUR)
		attainable.nconnect = mount->connections;
	pnr_live_differences(ctx, &attainable, mount, ret);
	if (!ret->length && limit == PNR_NO_LIMIT)
		compare_numbers(ret, "the number of connections", mount->connections,
				storage->nconnect);
}

bool pnr_live_change_is_pending(const struct pnr_ctx *ctx, const struct pnr_storage *storage,
				const struct pnr_mount *mount)
{
	PNR_AUTO(json) json_object *saved = load_state_file(ctx, storage->id, mount);
	PNR_AUTO(text) struct pnr_text differences = { 0 };

	pnr_live_differences(ctx, storage, mount, &differences);
	return differences.length && saved &&
	       !pnr_sync_has_failed(ctx, storage->id, &(struct pnr_error){ 0 }) &&
	       (storage->transport == PNR_TCP || pnr_mount_transport(mount) == PNR_RDMA);
}

void pnr_live_identity(const struct pnr_ctx *ctx, const char *id, const struct pnr_mount *mount,
		       char ret[PNR_IDENTITY_SIZE])
{
	PNR_AUTO(json) json_object *saved = load_state_file(ctx, id, mount);

	pnr_copy(ret, PNR_IDENTITY_SIZE, pnr_json_string(saved, "identity"));
}

int pnr_live_read(const struct pnr_ctx *ctx, const char *id, const struct pnr_mount *mount,
		  struct pnr_storage *ret, struct pnr_error *err)
{
	PNR_AUTO(json) json_object *saved = load_state_file(ctx, id, mount);
	struct pnr_storage storage = { 0 };
	int r = pnr_storage_set_source(&storage, mount->source, err);

	PNR_COPY(storage.id, id);
	PNR_COPY(storage.path, mount->path);
	if (r == 0)
		r = pnr_storage_set_server(
			&storage, saved ? pnr_json_string(saved, "server") : mount->address, err);
	if (r == 0)
		r = pnr_entry_set_options(&storage, mount->options, NULL, err);
	if (r < 0)
		return r;
	if (saved) {
		PNR_COPY(storage.options, pnr_json_string(saved, "options"));
		storage.nconnect = pnr_json_int(saved, "nconnect");
		pnr_storage_set_standby(&storage, pnr_json_string(saved, "standby"), NULL);
	}
	/* A captured mount still shows the port that it asked for. */
	if (storage.transport == PNR_TCP && storage.port == PNR_RDMA_PORT)
		storage.port = 0;
	*ret = storage;
	return 0;
}
