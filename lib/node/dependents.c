#include "node/dependents.h"

#include "base/array.h"
#include "base/cleanup.h"
#include "host/holders.h"
#include "node/stanza.h"

static bool is_active(const struct pnr_node *node, const struct pnr_guest *guest)
{
	return guest->running || (guest->locked && pnr_equal(guest->node, node->members.self));
}

/* Other storages of the same server can share a device without holding each other. */
static void list_nfs_paths(const struct pnr_node *node, struct pnr_text *ret)
{
	PNR_EACH(entry, &node->fstab.entries)
		if (entry->nfs)
			pnr_text_join(ret, ",", entry->path);
	PNR_EACH(stanza, &node->config)
		if (pnr_stanza_is(stanza, "nfs"))
			pnr_text_join(ret, ",", pnr_stanza_get(stanza, "path"));
}

/* The lowest, since whatever covers a share holds it. */
static const struct pnr_mount *share_at(const struct pnr_mounts *mounts, const char *path)
{
	PNR_EACH(mount, mounts)
		if (mount->nfs && pnr_equal(mount->path, path))
			return mount;
	return NULL;
}

int pnr_dependents_find(const struct pnr_node *node, const char *id, const char *path,
			struct pnr_dependents *dependents, struct pnr_error *err)
{
	const struct pnr_mount *mount = share_at(&node->mounts, path);
	PNR_AUTO(text) struct pnr_text siblings = { 0 };
	int r = node->has_config ? pnr_guests_using(node->ctx, id, path, &dependents->guests, err)
				 : 0;

	if (r < 0)
		return r;
	PNR_EACH(guest, &dependents->guests)
		if (is_active(node, guest))
			pnr_text_join(&dependents->active_guests, ", ", PNR_GUEST_NAME(guest));
	if (mount) {
		list_nfs_paths(node, &siblings);
		pnr_holders_find(node->ctx, &node->mounts, mount, siblings.data,
				 &dependents->holders);
	}
	return dependents->active_guests.failed || dependents->holders.failed ? pnr_fail_memory(err)
									      : 0;
}

void pnr_drop_dependents(struct pnr_dependents *dependents)
{
	pnr_drop_guests(&dependents->guests);
	pnr_drop_text(&dependents->active_guests);
	pnr_drop_text(&dependents->holders);
}

bool pnr_dependents_idle(const struct pnr_dependents *dependents)
{
	return !dependents->active_guests.length && !dependents->holders.length;
}

const char *pnr_dependents_text(const struct pnr_dependents *dependents)
{
	return pnr_text_string(dependents->active_guests.length ? &dependents->active_guests
								: &dependents->holders);
}

json_object *pnr_dependents_vmids(const struct pnr_node *node,
				  const struct pnr_dependents *dependents)
{
	json_object *vmids = json_object_new_array();

	PNR_EACH(guest, &dependents->guests)
		if (is_active(node, guest))
			pnr_json_append(vmids, json_object_new_int64(guest->vmid));
	return vmids;
}
