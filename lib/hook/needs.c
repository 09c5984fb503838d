/* From volumes to the storages of ours that they lie on. */
#include "base/array.h"
#include "base/cleanup.h"
#include "base/path.h"
#include "hook/await.h"
#include "node/node.h"
#include "pve-config/guests.h"

static void need(struct pnr_text *ids, const char *id)
{
	if (id && pnr_id_is_valid(id) && !pnr_list_has(ids->data, id))
		pnr_text_join(ids, ",", id);
}

/* Another storage may keep its folder on one of our shares, and a bind mount names none at all. */
static void add_needs(const struct pnr_node *node, const char *id, const char *path,
		      struct pnr_text *ids)
{
	const struct pnr_stanza *stanza = id ? pnr_config_find(&node->config, id) : NULL;

	if (stanza) {
		path = pnr_stanza_get(stanza, "path");
		need(ids, pnr_after(pnr_stanza_get(stanza, "is_mountpoint") ?: "",
				    PNR_GUARD_FOLDER "/"));
	}
	PNR_EACH(entry, &node->fstab.entries)
		if (path && pnr_path_within(path, entry->path))
			need(ids, entry->id);
}

int pnr_needs_of_guest(const struct pnr_ctx *ctx, unsigned vmid, struct pnr_text *ids,
		       struct pnr_error *err)
{
	PNR_AUTO(guest_config) struct pnr_guest_config guest = { 0 };
	PNR_AUTO(node) struct pnr_node node = { 0 };
	int r = pnr_guest_volumes(ctx, vmid, &guest, err);

	if (r < 0 || (r = pnr_node_observe(ctx, &node, err)) < 0)
		return r;
	PNR_EACH(volume, &guest)
		if (volume->needed)
			add_needs(&node, volume->storage, volume->storage ? NULL : volume->name,
				  ids);
	return ids->failed ? pnr_fail_memory(err) : 0;
}

int pnr_needs_of_backup(const struct pnr_ctx *ctx, const char *id, const char *path,
			struct pnr_text *ids, struct pnr_error *err)
{
	PNR_AUTO(node) struct pnr_node node = { 0 };
	char folder[PATH_MAX];
	int r = pnr_node_observe(ctx, &node, err);

	if (r < 0)
		return r;
	PNR_COPY(folder, path ?: "");
	pnr_path_tidy(folder);
	add_needs(&node, id, folder[0] == '/' ? folder : NULL, ids);
	return ids->failed ? pnr_fail_memory(err) : 0;
}
