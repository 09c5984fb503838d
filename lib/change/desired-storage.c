/* The mount that add wants. */
#include "base/array.h"
#include "base/cleanup.h"
#include "base/path.h"
#include "change/adopt.h"
#include "change/desired.h"
#include "fstab-gen/entry.h"
#include "node/live.h"
#include "node/stanza.h"

static int choose_type(struct pnr_plan *plan, struct pnr_error *err)
{
	const char *type = pnr_request_get(plan->request, PNR_FLAG_TYPE);

	plan->want.kind = pnr_equal(type, "nfs") ? PNR_PVE_NFS : PNR_MANAGED;
	if (type && !pnr_equal(type, pnr_plan_type(plan)))
		return pnr_fail(err, EINVAL, PNR_E_USAGE,
				PNR_FMT("cannot use '%s' as a type", type), "there is no such type",
				"choose dir, " PNR_PLUGIN_TYPE " or nfs");
	if (pnr_request_has(plan->request, PNR_FLAG_THIS_NODE))
		return pnr_fail(err, EINVAL, PNR_E_USAGE, PNR_PLAN_WHAT(plan),
				"--this-node is for remove", "leave it out");
	return 0;
}

/* A share has one fstab line and one keeper, whatever storages lie on it. */
static int refuse_inner_storage(const struct pnr_plan *plan, struct pnr_error *err)
{
	const struct pnr_share *share =
		plan->now.stanza && !plan->now.line
			? pnr_node_share_of(plan->node, plan->request->id, NULL)
			: NULL;

	if (!share || share->stanza == plan->now.stanza ||
	    (share->kind != PNR_MANAGED && share->kind != PNR_PVE_NFS))
		return 0;
	return pnr_fail(err, EEXIST, PNR_E_PATH_IN_USE, PNR_PLAN_WHAT(plan),
			PNR_FMT("it lies on the share of the storage '%s', and is mounted and "
				"guarded along with that",
				share->name),
			PNR_FMT("run '%s' instead", PNR_ADD_COMMAND(share)));
}

static int check_stanza(struct pnr_plan *plan, struct pnr_error *err)
{
	const struct pnr_stanza *stanza = plan->now.stanza;
	bool pve_nfs = plan->want.kind == PNR_PVE_NFS;

	if (!stanza || (pve_nfs ? pnr_stanza_is(stanza, "nfs") : pnr_stanza_is_ours(stanza)))
		return 0;

	const char *cause = PNR_FMT("storage.cfg has that ID for a%s storage of the type %s",
				    stanza->broken ? " broken" : "", stanza->type);
	bool adoptable =
		pve_nfs ? pnr_stanza_is_ours(stanza)
			: stanza->line && !pnr_equal(stanza->id, "local") &&
				  (pnr_stanza_is(stanza, "dir") || pnr_stanza_is(stanza, "nfs"));

	if (!adoptable)
		return pnr_fail(err, EEXIST, PNR_E_ID_IN_USE, PNR_PLAN_WHAT(plan), cause,
				"choose another ID");
	plan->want.adopting = true;
	if (pnr_request_has(plan->request, PNR_FLAG_ADOPT) ||
	    (plan->now.line && pnr_request_has(plan->request, PNR_FLAG_NO_REGISTER)))
		return 0;
	return pnr_fail(err, EEXIST, PNR_E_ID_IN_USE, PNR_PLAN_WHAT(plan), cause,
			"choose another ID, or take that storage over with --adopt");
}

static const char *present_path(const struct pnr_plan *plan, const char *registered)
{
	/* A hand-made storage may lie in a folder of its share. */
	const struct pnr_share *holder =
		pnr_stanza_is_directory(plan->now.stanza)
			? pnr_index_above(&plan->node->shares_by_path, registered)
			: NULL;

	if (plan->now.line)
		return plan->now.line->path;
	if (plan->now.base.server[0])
		return plan->now.base.path;
	if (holder && holder->kind != PNR_PVE_NFS)
		return holder->storage.path;
	return registered;
}

static int choose_path(struct pnr_plan *plan, struct pnr_error *err)
{
	const char *given = pnr_request_get(plan->request, PNR_FLAG_PATH);
	const char *registered = plan->now.stanza ? pnr_stanza_get(plan->now.stanza, "path") : NULL;
	const char *present = present_path(plan, registered);
	const char *usual = present ? present : PNR_FMT(PNR_DEFAULT_PATH, plan->request->id);
	int r = pnr_storage_set_path(&plan->want.storage, given ? given : usual, err);

	if (r < 0)
		return r;
	if (plan->now.line && !pnr_equal(plan->now.line->path, plan->want.storage.path))
		present = plan->now.line->path;
	else if (registered && !pnr_path_within(registered, plan->want.storage.path))
		present = registered;
	else
		return 0;
	return pnr_fail(err, EEXIST, PNR_E_ID_IN_USE, PNR_PLAN_WHAT(plan),
			PNR_FMT("its path is %s, not %s, and a path cannot change", present,
				plan->want.storage.path),
			"leave --path out, or remove the storage first");
}

/* A line that agrees stays as it is spelled. */
static void start_from_base(struct pnr_plan *plan)
{
	struct pnr_storage base = plan->now.base;

	if (!base.server[0] || (plan->now.line && plan->now.line->id &&
				!pnr_storage_departures(&plan->now.share->storage, &base)))
		return;
	PNR_COPY(base.path, plan->want.storage.path);
	base.ignore_probe = plan->want.storage.ignore_probe;
	plan->want.storage = base;
}

static int apply_flags(struct pnr_plan *plan, struct pnr_text *dropped, struct pnr_error *err)
{
	const struct pnr_request *request = plan->request;
	int r = request->source ? pnr_storage_set_source(&plan->want.storage, request->source, err)
				: 0;
	PNR_AUTO(text) struct pnr_text warnings = { 0 };
	const struct pnr_storage before = plan->want.storage;

	if (r < 0 || (r = pnr_entry_apply(&plan->want.storage, request->values, dropped, err)) < 0)
		return r;
	pnr_entry_explain(&before, &plan->want.storage, request->values, &warnings);
	for (char *rest = warnings.data, *warning; (warning = strsep(&rest, "\n"));)
		pnr_plan_warn(plan, warning);
	return 0;
}

int pnr_resolve_storage(struct pnr_plan *plan, struct pnr_error *err)
{
	PNR_AUTO(text) struct pnr_text dropped = { 0 };

	plan->want.storage.boot_wait = PNR_DEFAULT_BOOT_WAIT;

	int r = pnr_storage_set_id(&plan->want.storage, plan->request->id, err);

	if (r == 0)
		r = choose_type(plan, err);
	if (r == 0)
		r = refuse_inner_storage(plan, err);
	if (r == 0)
		r = check_stanza(plan, err);
	if (r == 0)
		r = choose_path(plan, err);
	if (r == 0)
		r = pnr_inherit(plan, &dropped, err);
	if (r == 0)
		start_from_base(plan);
	if (r == 0)
		r = apply_flags(plan, &dropped, err);
	if (r == 0 && plan->want.kind == PNR_MANAGED)
		r = pnr_keep_ordering(plan, &dropped, err);
	if (r == 0 && pnr_request_has(plan->request, PNR_FLAG_ADOPT) &&
	    (!plan->want.adopting || !plan->want.storage.server[0]))
		r = pnr_explain_nothing_to_adopt(plan, err);
	if (r < 0)
		return r;
	if (dropped.length)
		pnr_plan_warn(plan, PNR_FMT("dropped %s from the options: the keeper mounts the "
					    "share, and retries by itself",
					    dropped.data));
	if (plan->want.storage.server[0])
		return pnr_validate_stanza_flags(plan->request, plan->node->config.version, err);

	const struct pnr_share *share =
		pnr_index_get(&plan->node->shares_by_path, plan->want.storage.path);

	return pnr_fail(
		err, EINVAL, PNR_E_USAGE, PNR_PLAN_WHAT(plan),
		PNR_FMT("this node has no source for it yet%s",
			PNR_IS_IT(pnr_config_similar(&plan->node->config, plan->want.storage.id))),
		share && share->kind != PNR_MANAGED
			? "give SERVER:/EXPORT, or take over the existing mount with --adopt"
			: "give SERVER:/EXPORT after the ID");
}
