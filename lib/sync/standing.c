/* How this node stands to the definition of a storage, and what it must do about that. */
#include "sync/internal.h"

#include "cluster/vouch.h"
#include "node/dependents.h"
#include "node/live.h"

int pnr_sync_view_read(const struct pnr_ctx *ctx, struct pnr_sync_view *view, struct pnr_error *err)
{
	return pnr_node_read(ctx, PNR_READ_USUAL, &view->node, err)
		       ?: pnr_node_check_config(&view->node, err)
		       ?: pnr_definitions_read(&view->node, &view->definitions, err)
 ?: pnr_generations_read(ctx, &view->generations, err);
}

void pnr_drop_sync_view(struct pnr_sync_view *view)
{
	json_object_put(view->generations);
	pnr_drop_definitions(&view->definitions);
	pnr_drop_node(&view->node);
}

void pnr_drop_standing(struct pnr_standing *standing)
{
	pnr_drop_text(&standing->detail);
	pnr_drop_text(&standing->together);
	json_object_put(standing->details);
	json_object_put(standing->guests);
}

static void require(struct pnr_standing *standing, enum pnr_sync_action action, const char *detail)
{
	standing->sync = "pending";
	standing->action = action;
	standing->details = standing->details ?: json_object_new_array();
	pnr_json_append(standing->details, pnr_json_text(detail));
	pnr_text_join(&standing->detail, "; ", detail);
}

static void add_guests(struct pnr_standing *standing, json_object *vmids)
{
	standing->guests = standing->guests ?: json_object_new_array();
	PNR_JSON_EACH(vmid, vmids) {
		bool is_listed = false;

		PNR_JSON_EACH(listed, standing->guests)
			is_listed |= json_object_equal(listed, vmid);
		if (!is_listed)
			pnr_json_append(standing->guests, json_object_get(vmid));
	}
	json_object_put(vmids);
}

/* Anything that may use @share keeps the standing's action from being taken. */
static void check_idle(struct pnr_sync_view *view, const struct pnr_share *share,
		       struct pnr_standing *standing)
{
	PNR_AUTO(activity) struct pnr_activity activity = { 0 };

	if (pnr_node_find_dependents(&view->node, NULL) < 0 ||
	    pnr_share_activity(&view->node, share, &activity, NULL) < 0)
		return require(standing, PNR_SYNC_NOTHING, "the guests could not be read");
	if (pnr_is_idle(&activity))
		return;
	require(standing, PNR_SYNC_NOTHING,
		PNR_FMT("%s is in use by %s", share->name, pnr_activity_text(&activity)));
	add_guests(standing, pnr_share_active_vmids(&view->node, share));
}

/* It is the keeper that mounts the share again. */
static void join_remount(struct pnr_sync_view *view, const struct pnr_share *share,
			 struct pnr_standing *standing)
{
	struct pnr_keeper_state keeper;

	if (share->kind != PNR_MANAGED || !share->line)
		return require(standing, PNR_SYNC_NOTHING,
			       PNR_FMT("%s shares its connections, and is not managed by "
				       "pve-nfs-rdma",
				       share->name));
	pnr_keeper_state_load(view->node.ctx, share->name, &keeper);
	if (!keeper.is_current)
		require(standing, PNR_SYNC_NOTHING,
			PNR_FMT("the keeper of %s does not run", share->name));
	check_idle(view, share, standing);
	pnr_text_join(&standing->together, ",", share->name);
}

/* The kernel sets the number of connections when the first of the mounts that share them is made.
 */
static void compare_mount(struct pnr_sync_view *view, const struct pnr_share *share,
			  struct pnr_standing *standing)
{
	const struct pnr_node *node = &view->node;
	PNR_AUTO(text) struct pnr_text differences = { 0 };
	bool needs_neighbours = pnr_waits_for_neighbours(node->ctx, &node->mounts, share);
	/* A mount that had to fall back to TCP is what prefer-rdma allows. */
	struct pnr_storage wanted =
		share->storage.prefer_rdma
			? pnr_storage_over(&share->storage, pnr_mount_transport(share->mount))
			: share->storage;

	pnr_live_remount_reasons(node->ctx, &node->mounts, &wanted, share->mount, &differences);
	if (!differences.length && !needs_neighbours)
		return;
	require(standing, PNR_SYNC_REMOUNT,
		PNR_FMT("on the live mount %s",
			differences.data
				?: PNR_FMT("the number of connections is %u, not %u",
					   share->mount->connections, wanted.nconnect ?: 1)));
	join_remount(view, share, standing);
	if (!needs_neighbours)
		return;
	PNR_EACH(item, &view->node.shares) {
		const struct pnr_share *other = *item;

		if (other != share && pnr_mounts_share_client(share->mount, other->mount))
			join_remount(view, other, standing);
	}
}

/* Whoever has pointed the line at a replica must not find the original there again unasked. */
static int refuse_edit(const struct pnr_share *share, const struct pnr_trust *trust,
		       const struct pnr_storage *wanted, struct pnr_error *err)
{
	const struct pnr_storage *line = &share->storage;
	const char *defined = PNR_SOURCE(wanted);

	if (!trust->line || !trust->generation.name[0] || share->error.code[0] ||
	    PNR_LINE_HASH(line) == trust->line || pnr_trust_knows(trust, PNR_LINE_HASH(line)) ||
	    pnr_equal(PNR_SOURCE(line), defined))
		return 0;
	return pnr_refuse_source(
		line, "someone has written it into fstab, and it may hold other data",
		PNR_FMT("to go back to %s, run '%s'", defined, PNR_ADD_COMMAND(share)), err);
}

static int refuse_split(const struct pnr_share *share, const struct pnr_generation *generation,
			struct pnr_error *err)
{
	struct pnr_health split = pnr_split_health(share->name, "");

	if (!generation->differing[0])
		return 0;
	return pnr_fail(err, ENOMEDIUM, PNR_E_WRONG_SHARE, "cannot follow the definition",
			split.cause, split.remedy);
}

/* The keeper has yet to let in a mount of the generation that holds. */
static bool is_settling(const struct pnr_share *share, const struct pnr_trust *trust,
			const struct pnr_generation *generation,
			const struct pnr_keeper_state *keeper)
{
	enum pnr_fault fault = keeper->health.fault;

	if (!keeper->is_current || pnr_share_is_read_only(share))
		return false;
	return fault == PNR_FAULT_UNPROVEN || fault == PNR_FAULT_NODES_DIFFER ||
	       (trust->next && fault == PNR_FAULT_WRONG_EXPORT) ||
	       (trust->generation.name[0] && generation->number > trust->generation.number);
}

static void compare_line(struct pnr_sync_view *view, const struct pnr_definition *definition,
			 const struct pnr_share *share, struct pnr_standing *standing)
{
	const struct pnr_storage wanted =
		pnr_definition_mount_for(definition, view->node.members.self);
	PNR_AUTO(json) json_object *differences = pnr_storage_describe(&share->storage, &wanted);
	struct pnr_generation generation =
		pnr_generation_parse(pnr_json_get(view->generations, share->name));
	struct pnr_keeper_state keeper;
	struct pnr_trust trust;

	standing->sync = "applied";
	pnr_keeper_state_load(view->node.ctx, share->name, &keeper);
	pnr_trust_load(view->node.ctx, share->name, &trust);
	if (refuse_split(share, &generation, &standing->refusal) < 0 ||
	    refuse_edit(share, &trust, &wanted, &standing->refusal) < 0)
		return;
	if (differences)
		require(standing, PNR_SYNC_ADD,
			PNR_FMT("in fstab %s", json_object_get_string(differences)));
	else if (definition->is_untried)
		require(standing, PNR_SYNC_ADD, "no node has tried it yet");
	else if (keeper.age < 0)
		require(standing, PNR_SYNC_ADD, "its keeper has never run");
	else if (share->mount && share->mount->nfs)
		compare_mount(view, share, standing);
	standing->is_settling =
		!standing->detail.length && is_settling(share, &trust, &generation, &keeper);
}

void pnr_standing_find(struct pnr_sync_view *view, const struct pnr_definition *definition,
		       struct pnr_standing *ret)
{
	const char *self = view->node.members.self;
	const struct pnr_stanza *stanza = pnr_node_stanza(&view->node, definition->id);
	const struct pnr_share *share = pnr_node_managed(&view->node, definition->id);
	bool is_used = pnr_stanza_is_ours(stanza) && pnr_stanza_is_used_on(stanza, self);
	const struct pnr_exception *exception = pnr_definition_exception(definition, self);
	bool has_line = share && share->line;

	/* A removal is noted before its stanza goes, and may yet be taken back. */
	if ((exception->part == PNR_CLEANS_UP && !is_used) ||
	    pnr_definition_has_moved(definition, &view->node)) {
		require(ret, PNR_SYNC_REMOVE, "it has been removed from the cluster");
		if (has_line)
			check_idle(view, share, ret);
	} else if (definition->state != PNR_DEFINED) {
		return;
	} else if (exception->part == PNR_STAYS_OUT) {
		ret->sync = PNR_LEFT_OUT;
	} else if (!is_used && !(has_line && share->use.registration == PNR_NEVER_REGISTERED)) {
		/* It may be put to use at any moment, and it shares its connections meanwhile. */
		if (has_line && (!stanza || pnr_stanza_is_ours(stanza)))
			compare_line(view, definition, share, ret);
		if (!ret->detail.length)
			ret->sync = "not-used";
	} else if (has_line) {
		compare_line(view, definition, share, ret);
	} else {
		require(ret, PNR_SYNC_ADD, "it has not been added yet");
	}
}
