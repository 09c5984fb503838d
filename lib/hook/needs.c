/* The managed storages that a guest or a backup needs. */
#include "base/array.h"
#include "base/cleanup.h"
#include "hook/await.h"
#include "node/dependents.h"
#include "node/stanza.h"

static void need(struct pnr_text *ids, const struct pnr_share *share)
{
	if (share && share->kind == PNR_MANAGED && pnr_id_is_valid(share->name) &&
	    !pnr_list_has(ids->data, share->name))
		pnr_text_join(ids, ",", share->name);
}

static int read_node(const struct pnr_ctx *ctx, struct pnr_node *node, struct pnr_error *err)
{
	return pnr_node_read(ctx, PNR_READ_USUAL, node, err) ?: pnr_node_check_config(node, err);
}

int pnr_needs_of_guest(const struct pnr_ctx *ctx, unsigned vmid, struct pnr_text *ids,
		       struct pnr_error *err)
{
	PNR_AUTO(node) struct pnr_node node = { 0 };
	int r = read_node(ctx, &node, err) ?: pnr_node_find_dependents(&node, err);
	bool exists = false;

	if (r < 0)
		return r;
	PNR_EACH(guest, &node.guests)
		exists |= guest->vmid == vmid;
	if (!exists)
		return pnr_fail(err, ENOENT, PNR_E_NO_GUEST,
				PNR_FMT("cannot find the guest %u", vmid),
				"no node has a configuration for it", "check the VMID");
	PNR_EACH(share, &node.shares)
		PNR_EACH(entry, &(*share)->dependents.guests)
			if (entry->guest->vmid == vmid && entry->needs_it)
				need(ids, *share);
	return ids->failed ? pnr_fail_memory(err) : 0;
}

int pnr_needs_of_backup(const struct pnr_ctx *ctx, const char *id, const char *path,
			struct pnr_text *ids, struct pnr_error *err)
{
	PNR_AUTO(node) struct pnr_node node = { 0 };
	int r = read_node(ctx, &node, err);

	if (r < 0)
		return r;

	const struct pnr_stanza *stanza = pnr_node_stanza(&node, id);

	if (!stanza)
		need(ids, pnr_node_share_under(&node, path));
	else if (pnr_stanza_is_used_on(stanza, node.members.self))
		need(ids, pnr_node_share_of(&node, id, "backup"));
	return ids->failed ? pnr_fail_memory(err) : 0;
}
