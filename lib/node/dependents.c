#include "node/dependents.h"

#include <sys/file.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/path.h"
#include "host/holders.h"
#include "node/stanza.h"
#include "pve-config/references.h"
#include "pve-config/schema.h"

bool pnr_guest_is_local(const struct pnr_node *node, const struct pnr_guest *guest)
{
	return !node->members.self[0] || pnr_equal(guest->node, node->members.self);
}

static bool is_for_this_node(const struct pnr_node *node, const struct pnr_reference *reference)
{
	return !reference->node[0] || !node->members.self[0] ||
	       pnr_equal(reference->node, node->members.self);
}

/*
 * "iso/a.iso" has the content iso, and "100/vm-100-disk-0.raw" is an image. On a local storage, the
 * file or a directory above it may be a link into a share.
 */
static struct pnr_share *share_of_file(const struct pnr_node *node, const char *id,
				       const char *name)
{
	const struct pnr_stanza *stanza = pnr_node_stanza(node, id);
	const char *type = PNR_FMT("%.*s", (int)strcspn(name, "/"), name);
	const char *path = pnr_stanza_get(stanza, "path");
	bool is_typed = pnr_list_has("iso,vztmpl,snippets,import", type);
	struct pnr_share *share = pnr_node_share_of(node, id, NULL);
	char folder[512];

	if (share || !path)
		return share;
	pnr_content_folder(is_typed ? type : "images", pnr_stanza_get(stanza, "content-dirs"),
			   folder, sizeof(folder));
	return pnr_node_share_under(
		node, PNR_FMT("%s/%s/%s", path, folder, name + (is_typed ? strlen(type) : 0)));
}

static struct pnr_share *share_of_volume(const struct pnr_node *node,
					 const struct pnr_references *references,
					 const struct pnr_volume *volume)
{
	if (volume->storage)
		return share_of_file(node, volume->storage, volume->name);
	if (volume->mapped)
		PNR_EACH(reference, references)
			if (pnr_equal(reference->mapping, volume->name) &&
			    is_for_this_node(node, reference))
				return pnr_node_share_under(node, reference->target);
	return pnr_node_share_under(node, volume->name);
}

static bool is_own_id(const struct pnr_node *node, const struct pnr_share *share, const char *id)
{
	return id &&
	       (pnr_index_get(&node->shares_by_id, id) == share || pnr_equal(id, share->name));
}

static bool add_guest(const struct pnr_node *node, const struct pnr_references *references,
		      const struct pnr_guest *guest)
{
	PNR_EACH(volume, &guest->config) {
		struct pnr_share *share = share_of_volume(node, references, volume);

		if (!share)
			continue;

		__typeof__(share->dependents.guests) *guests = &share->dependents.guests;
		bool is_listed = guests->count && guests->items[guests->count - 1].guest == guest;
		struct pnr_dependent_guest *entry =
			is_listed ? &guests->items[guests->count - 1] : PNR_APPEND(guests);

		if (!entry)
			return false;
		entry->guest = guest;
		/* No wait helps a volume on a storage that Proxmox VE does not use here. */
		entry->needs_it |= volume->needed &&
				   (!volume->storage ||
				    pnr_stanza_is_used_on(pnr_node_stanza(node, volume->storage),
							  node->members.self));
	}
	return true;
}

static void add_job(const struct pnr_node *node, const struct pnr_reference *reference)
{
	const char *target = reference->target;
	struct pnr_share *share = target[0] == '/' ? pnr_node_share_under(node, target)
						   : pnr_node_share_of(node, target, "backup");

	if (!share || !is_for_this_node(node, reference))
		return;

	struct pnr_text *jobs = is_own_id(node, share, target) ? &share->dependents.jobs_by_id
							       : &share->dependents.jobs;
	size_t length = strlen(reference->by);

	/* A job may name it twice, for the backup and for fleecing. */
	if (jobs->length < length || !pnr_equal(jobs->data + jobs->length - length, reference->by))
		pnr_text_join(jobs, ", ", reference->by);
}

/* A bind mount, an image or a swap file from the share, or a mount beneath it. */
static void add_line(const struct pnr_node *node, const struct pnr_fstab_entry *entry)
{
	struct pnr_share *above = pnr_index_above(&node->shares_by_path,
						  pnr_path_to_parent(PNR_FMT("%s", entry->path)));
	struct pnr_share *share = above ?: pnr_node_share_under(node, entry->source);

	if (share && share->line != entry)
		pnr_text_join(&share->dependents.lines, ", ",
			      PNR_FMT("line %u of fstab, for %s", entry->line.number, entry->path));
}

/* As when /var/lib/vz/dump is a link into a share. A share on that very directory can just go. */
static void add_folders(const struct pnr_node *node, const struct pnr_stanza *stanza)
{
	const char *path = pnr_stanza_get(stanza, "path");
	char *rest = PNR_FMT("%s", pnr_stanza_get(stanza, "content") ?: "");

	if (!path || !pnr_stanza_is_used_on(stanza, node->members.self) ||
	    pnr_node_share_of(node, stanza->id, NULL))
		return;
	for (const char *type; (type = strsep(&rest, ","));) {
		struct pnr_share *share = pnr_node_share_of(node, stanza->id, type);

		if (share && !pnr_path_within(share->storage.path, path))
			pnr_text_join(
				&share->dependents.folders, ", ",
				PNR_FMT("the %s directory of the storage '%s'", type, stanza->id));
	}
}

int pnr_node_find_dependents(struct pnr_node *node, struct pnr_error *err)
{
	PNR_AUTO(references) struct pnr_references references = { 0 };

	if (node->knows_dependents)
		return 0;

	int r = node->has_config ? pnr_guests_read(node->ctx, &node->guests, err) : 0;

	if (r == 0 && node->has_config)
		r = pnr_references_read(node->ctx, &references, err);
	if (r < 0)
		return r;
	PNR_EACH(guest, &node->guests)
		if (!add_guest(node, &references, guest))
			return pnr_fail_memory(err);
	PNR_EACH(reference, &references)
		add_job(node, reference);
	PNR_EACH(stanza, &node->config)
		add_folders(node, stanza);
	PNR_EACH(entry, &node->fstab.entries)
		add_line(node, entry);
	node->knows_dependents = true;
	return 0;
}

void pnr_share_boot_guests(const struct pnr_node *node, const struct pnr_share *share,
			   struct pnr_text *ret)
{
	PNR_EACH(entry, &share->dependents.guests)
		if (entry->needs_it && entry->guest->config.on_boot &&
		    pnr_guest_is_local(node, entry->guest))
			pnr_text_join(ret, ", ", PNR_GUEST_NAME(entry->guest));
}

bool pnr_share_has_boot_guests(const struct pnr_node *node, const struct pnr_share *share)
{
	PNR_AUTO(text) struct pnr_text guests = { 0 };

	pnr_share_boot_guests(node, share, &guests);
	return guests.length;
}

bool pnr_share_is_needed_at_boot(const struct pnr_node *node, const struct pnr_share *share)
{
	return share->use.holds_guests || pnr_share_has_boot_guests(node, share);
}

static bool is_active(const struct pnr_node *node, const struct pnr_guest *guest)
{
	return guest->running || guest->busy ||
	       (guest->config.locked && pnr_guest_is_local(node, guest));
}

void pnr_share_guests_on(const struct pnr_share *share, const char *name, struct pnr_text *ret)
{
	PNR_EACH(entry, &share->dependents.guests)
		if (pnr_equal(entry->guest->node, name))
			pnr_text_join(ret, ", ", PNR_GUEST_NAME(entry->guest));
}

void pnr_share_active_guests(const struct pnr_node *node, const struct pnr_share *share,
			     struct pnr_text *ret)
{
	PNR_EACH(entry, &share->dependents.guests)
		if (is_active(node, entry->guest))
			pnr_text_join(ret, ", ", PNR_GUEST_NAME(entry->guest));
}

/* The lowest, since whatever covers a share holds it. */
static const struct pnr_mount *lowest_at(const struct pnr_mounts *mounts, const char *path)
{
	PNR_EACH(mount, mounts)
		if (mount->nfs && pnr_equal(mount->path, path))
			return mount;
	return NULL;
}

int pnr_share_activity(const struct pnr_node *node, const struct pnr_share *share,
		       struct pnr_activity *ret, struct pnr_error *err)
{
	const struct pnr_mount *mount = lowest_at(&node->mounts, share->storage.path);
	PNR_AUTO(text) struct pnr_text siblings = { 0 };

	pnr_share_active_guests(node, share, &ret->guests);
	if (mount) {
		/* Storages of one server can share a device without holding each other. */
		PNR_EACH(other, &node->shares)
			if ((*other)->kind != PNR_MOUNT_ONLY)
				pnr_text_join(&siblings, ",", (*other)->storage.path);
		pnr_holders_find(node->ctx, &node->mounts, mount, siblings.data, &ret->holders);
	}
	return ret->guests.failed || ret->holders.failed ? pnr_fail_memory(err) : 0;
}

void pnr_drop_activity(struct pnr_activity *activity)
{
	pnr_drop_text(&activity->guests);
	pnr_drop_text(&activity->holders);
}

bool pnr_is_idle(const struct pnr_activity *activity)
{
	return !activity->guests.length && !activity->holders.length;
}

const char *pnr_activity_text(const struct pnr_activity *activity)
{
	return pnr_text_string(activity->guests.length ? &activity->guests : &activity->holders);
}

json_object *pnr_share_active_vmids(const struct pnr_node *node, const struct pnr_share *share)
{
	json_object *vmids = json_object_new_array();

	PNR_EACH(entry, &share->dependents.guests)
		if (is_active(node, entry->guest))
			pnr_json_append(vmids, json_object_new_int64(entry->guest->vmid));
	return vmids;
}

int pnr_share_hold_back_guests(const struct pnr_ctx *ctx, const struct pnr_share *share,
			       struct pnr_guest_locks *locks, struct pnr_error *err)
{
	PNR_EACH(entry, &share->dependents.guests) {
		int *fd = PNR_APPEND(locks);

		if (!fd)
			return pnr_fail_memory(err);
		*fd = pnr_guest_lock(ctx, entry->guest, true);
	}
	return 0;
}

void pnr_drop_guest_locks(struct pnr_guest_locks *locks)
{
	/* A child that is stuck on a share has the descriptors too. */
	PNR_EACH(fd, locks) {
		flock(*fd, LOCK_UN);
		pnr_drop_close(fd);
	}
	free(locks->items);
}
