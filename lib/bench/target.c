/* Finds the share that is to be measured, and the guests that this would slow down. */
#include <sys/stat.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/path.h"
#include "base/task.h"
#include "bench/run.h"
#include "host/disk.h"
#include "node/dependents.h"
#include "node/failover-state.h"
#include "node/live.h"

#define LOOKUP_MS 15000

int pnr_target_managed(const struct pnr_ctx *ctx, const char *id, struct pnr_storage *ret,
		       struct pnr_error *err)
{
	PNR_AUTO(node) struct pnr_node node = { 0 };
	int r = pnr_node_read(ctx, PNR_READ_FSTAB, &node, err);
	const struct pnr_share *share = pnr_node_managed(&node, id);

	if (r < 0)
		return r;
	if (!share)
		return pnr_fail(err, ENOENT, PNR_E_NO_SUCH_STORAGE,
				PNR_FMT("cannot change '%.200s'", id),
				"it is not the ID of a storage that was added on this node",
				"name one that 'pve-nfs-rdma status' lists, or leave out --apply");
	*ret = share->storage;
	return share->error.code[0] ? pnr_pass_on(err, EINVAL, &share->error) : 0;
}

/* Any storage of Proxmox VE that has a path will do, not only ours. */
static int find_storage(const struct pnr_node *node, const char *id, char path[PATH_MAX],
			struct pnr_error *err)
{
	const struct pnr_share *share = pnr_node_managed(node, id);
	const struct pnr_stanza *stanza = pnr_node_stanza(node, id);
	const char *found = share ? share->storage.path : pnr_stanza_get(stanza, "path");

	if (found) {
		pnr_copy(path, PATH_MAX, found);
		return 0;
	}
	if (node->pmxcfs.installed && !node->has_config)
		return pnr_node_check_config(node, err);
	return pnr_fail(err, ENOENT, PNR_E_NO_SUCH_STORAGE, PNR_FMT("cannot measure '%.200s'", id),
			stanza ? "that storage has no directory"
			       : PNR_FMT("this node has no such storage%s",
					 PNR_IS_IT(pnr_config_similar(&node->config, id))),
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
				"it is not a directory", "give a directory on an NFS share");
	pnr_copy(path, PATH_MAX, resolved);
	return 0;
}

static int find_mounted(const struct pnr_node *node, struct pnr_target *target,
			struct pnr_error *err)
{
	PNR_AUTO(text) struct pnr_text source = { 0 };
	int r = pnr_task_run(resolve_folder, target->path, sizeof(target->path),
			     pnr_ctx_deadline(node->ctx, LOOKUP_MS), err);
	const struct pnr_mount *mount = pnr_mounts_holding(&node->mounts, target->path);

	if (r < 0)
		return r;
	if (!mount || !mount->nfs)
		return pnr_fail(
			err, EMEDIUMTYPE, PNR_E_NOT_NFS, PNR_FMT("cannot measure %s", target->path),
			PNR_FMT("it is not on an NFS share, but on %s",
				mount ? PNR_DISK_OF_MOUNT(node->ctx, mount) : "a local disk"),
			"if a share belongs there, it is not mounted: see 'pve-nfs-rdma status'");
	PNR_COPY(target->address, mount->address);
	pnr_text_printf(&source, "%s:%s/%s", mount->address, pnr_mount_export(mount),
			target->path + strlen(mount->path));
	return pnr_live_read(node->ctx, "", mount, &target->share, err)
		       ?: pnr_storage_set_source(&target->share, pnr_text_string(&source), err);
}

static void find_proven(const struct pnr_ctx *ctx, const struct pnr_share *share,
			struct pnr_target *target)
{
	PNR_AUTO(json) json_object *report = json_object_new_object();
	struct pnr_address_list *list = &target->proven;

	pnr_failover_describe(ctx, &share->storage, share->mount, report);
	PNR_JSON_EACH(item, pnr_json_get(report, "addresses")) {
		const char *address = pnr_json_string(item, "address");

		if (!pnr_equal(address, target->address) &&
		    pnr_list_has(PNR_ADDRESS_ACTIVE "," PNR_ADDRESS_READY,
				 pnr_json_string(item, "state")))
			pnr_copy(list->items[list->count++], sizeof(*list->items), address);
	}
}

int pnr_target_find(const struct pnr_node *node, const char *name, struct pnr_target *ret,
		    struct pnr_error *err)
{
	int r = 0;

	if (name[strcspn(name, ":/")] == ':')
		return pnr_server_check_typed(name, err)
			       ?: pnr_storage_set_source(&ret->share, name, err);
	if (strchr(name, '/') || name[0] == '.')
		PNR_COPY(ret->path, name);
	else
		r = find_storage(node, name, ret->path, err);
	r = r ?: find_mounted(node, ret, err);
	if (r == 0 && pnr_node_managed(node, name))
		find_proven(node->ctx, pnr_node_managed(node, name), ret);
	return r;
}

static bool overlaps(const struct pnr_mount *mount, const struct pnr_target *target)
{
	struct pnr_storage share = { 0 };

	if (!mount || !mount->nfs || !pnr_equal(mount->address, target->address))
		return false;
	return pnr_storage_set_source(&share, mount->source, NULL) < 0 ||
	       pnr_path_within(share.export, target->share.export) ||
	       pnr_path_within(target->share.export, share.export);
}

/* Joins their VMIDs by commas. */
static void find_users(const struct pnr_node *node, const struct pnr_share *share,
		       struct pnr_text *running, struct pnr_text *others)
{
	PNR_EACH(entry, &share->dependents.guests) {
		const struct pnr_guest *guest = entry->guest;
		struct pnr_text *list = guest->running ? running : others;
		const char *vmid = PNR_FMT("%u", guest->vmid);

		if ((guest->running || !pnr_guest_is_local(node, guest)) &&
		    !pnr_list_has(list->data, vmid))
			pnr_text_join(list, ",", vmid);
	}
}

int pnr_target_check_users(struct pnr_node *node, const struct pnr_target *target,
			   struct pnr_error *err)
{
	PNR_AUTO(text) struct pnr_text running = { 0 }, others = { 0 };
	struct pnr_error fault;

	if (!node->pmxcfs.installed)
		return 0;
	if (pnr_node_check_config(node, &fault) < 0 || pnr_node_find_dependents(node, &fault) < 0)
		return pnr_fail(err, EBUSY, PNR_E_IN_USE,
				"cannot tell whether guests use the share", fault.cause,
				"add --force to measure all the same");
	PNR_EACH(share, &node->shares)
		if (overlaps((*share)->mount, target))
			find_users(node, *share, &running, &others);
	if (running.length)
		return pnr_fail(err, EBUSY, PNR_E_IN_USE,
				"the benchmark would slow running guests down",
				PNR_FMT("these guests use the share: %s", running.data),
				"move or stop them, or add --force");
	if (others.length)
		pnr_log(node->ctx, LOG_WARNING,
			"guests of other nodes use the share, and may be running: %s", others.data);
	return 0;
}
