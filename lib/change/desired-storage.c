/* The mount that add wants. */
#include "base/array.h"
#include "base/cleanup.h"
#include "base/path.h"
#include "change/desired.h"
#include "fstab-gen/entry.h"
#include "node/live.h"
#include "node/stanza.h"

#define WHAT(plan) PNR_FMT("cannot add the storage '%s'", (plan)->request->id)

static int choose_type(struct pnr_plan *plan, struct pnr_error *err)
{
	const char *type = pnr_request_get(plan->request, PNR_FLAG_TYPE);

	plan->type = type ? type : "dir";
	if (!pnr_equal(plan->type, "dir") && !pnr_equal(plan->type, "nfs"))
		return pnr_fail(err, EINVAL, PNR_E_USAGE,
				PNR_FMT("cannot use '%s' as a type", type), "there is no such type",
				"choose dir or nfs");
	if (pnr_request_has(plan->request, PNR_FLAG_THIS_NODE))
		return pnr_fail(err, EINVAL, PNR_E_USAGE, WHAT(plan), "--this-node is for remove",
				"leave it out");
	return 0;
}

static int check_stanza(struct pnr_plan *plan, struct pnr_error *err)
{
	const struct pnr_stanza *stanza = plan->stanza;
	bool pve_nfs = pnr_equal(plan->type, "nfs");

	if (!stanza || (pve_nfs ? pnr_stanza_is(stanza, "nfs") : pnr_stanza_is_ours(stanza)))
		return 0;

	const char *cause = PNR_FMT("storage.cfg has that ID for a%s storage of the type %s",
				    stanza->broken ? " broken" : "", stanza->type);
	bool adoptable =
		pve_nfs ? pnr_stanza_is_ours(stanza)
			: stanza->line && !pnr_equal(stanza->id, "local") &&
				  (pnr_stanza_is(stanza, "dir") || pnr_stanza_is(stanza, "nfs"));

	if (!adoptable)
		return pnr_fail(err, EEXIST, PNR_E_ID_IN_USE, WHAT(plan), cause,
				"choose another ID");
	plan->adopting = true;
	if (pnr_request_has(plan->request, PNR_FLAG_ADOPT) ||
	    (plan->line && pnr_request_has(plan->request, PNR_FLAG_NO_REGISTER)))
		return 0;
	return pnr_fail(err, EEXIST, PNR_E_ID_IN_USE, WHAT(plan), cause,
			"choose another ID, or take that storage over with --adopt");
}

/* A hand-made storage may lie in a folder of its share. */
static const struct pnr_fstab_entry *share_holding(const struct pnr_fstab *fstab, const char *path)
{
	const struct pnr_fstab_entry *best = NULL;

	PNR_EACH(entry, fstab)
		if (entry->nfs && pnr_path_within(path, entry->path) &&
		    (!best || strlen(entry->path) > strlen(best->path)))
			best = entry;
	return best;
}

static int choose_path(struct pnr_plan *plan, struct pnr_error *err)
{
	const char *given = pnr_request_get(plan->request, PNR_FLAG_PATH);
	const char *registered = plan->stanza ? pnr_stanza_get(plan->stanza, "path") : NULL;
	const struct pnr_fstab_entry *line = plan->line;

	if (!line && registered && pnr_stanza_is(plan->stanza, "dir"))
		line = share_holding(&plan->node->fstab.entries, registered);

	const char *present = line ? line->path : registered;
	const char *usual = present ? present : PNR_FMT(PNR_DEFAULT_PATH, plan->request->id);
	int r = pnr_storage_set_path(&plan->storage, given ? given : usual, err);

	if (r < 0)
		return r;
	if (plan->line && !pnr_equal(plan->line->path, plan->storage.path))
		present = plan->line->path;
	else if (registered && !pnr_path_within(registered, plan->storage.path))
		present = registered;
	else
		return 0;
	return pnr_fail(err, EEXIST, PNR_E_ID_IN_USE, WHAT(plan),
			PNR_FMT("its path is %s, not %s, and a path cannot change", present,
				plan->storage.path),
			"leave --path out, or remove the storage first");
}

/* Starts from the storage's own line, a hand-made one to adopt, or an nfs: stanza. */
static int inherit(struct pnr_plan *plan, struct pnr_text *dropped, struct pnr_error *err)
{
	const struct pnr_fstab_entry *other =
		pnr_fstab_by_path(&plan->node->fstab.entries, plan->storage.path);
	struct pnr_storage found = plan->storage;
	bool ours = plan->line;
	int r = 0;

	if (!ours && other && other->nfs && !other->id &&
	    pnr_request_has(plan->request, PNR_FLAG_ADOPT)) {
		plan->line = other;
		plan->adopting = true;
	}
	if (plan->line)
		r = pnr_entry_read(plan->line, &found, dropped, err);
	else if (pnr_stanza_is(plan->stanza, "nfs"))
		r = pnr_stanza_read_nfs(plan->stanza, &found, dropped, err);
	if (r < 0)
		return r;
	PNR_COPY(found.id, plan->storage.id);
	bool keeps_transport = ours || pnr_equal(pnr_request_get(plan->request, PNR_FLAG_TRANSPORT),
						 pnr_transport_name(found.transport));

	plan->storage = keeps_transport ? found : pnr_storage_over(&found, PNR_RDMA);
	return 0;
}

static int apply_flags(struct pnr_plan *plan, struct pnr_text *dropped, struct pnr_error *err)
{
	const struct pnr_request *request = plan->request;
	int r = request->source ? pnr_storage_set_source(&plan->storage, request->source, err) : 0;
	PNR_AUTO(text) struct pnr_text warnings = { 0 };
	const struct pnr_storage before = plan->storage;

	if (r < 0 || (r = pnr_entry_apply(&plan->storage, request->values, dropped, err)) < 0)
		return r;
	pnr_entry_explain(&before, &plan->storage, request->values, &warnings);
	for (char *rest = warnings.data, *warning; (warning = strsep(&rest, "\n"));)
		pnr_plan_warn(plan, warning);
	return 0;
}

int pnr_resolve_storage(struct pnr_plan *plan, struct pnr_error *err)
{
	PNR_AUTO(text) struct pnr_text dropped = { 0 };

	plan->storage.boot_wait = PNR_DEFAULT_BOOT_WAIT;

	int r = pnr_storage_set_id(&plan->storage, plan->request->id, err);

	if (r == 0)
		r = choose_type(plan, err);
	if (r == 0)
		r = check_stanza(plan, err);
	if (r == 0)
		r = choose_path(plan, err);
	if (r == 0)
		r = inherit(plan, &dropped, err);
	if (r == 0)
		r = apply_flags(plan, &dropped, err);
	if (r < 0)
		return r;
	if (dropped.length)
		pnr_plan_warn(plan, PNR_FMT("dropped %s from the options: the keeper does the "
					    "mounting and the retrying",
					    dropped.data));
	if (plan->storage.server[0])
		return 0;
	return pnr_fail(
		err, EINVAL, PNR_E_USAGE, WHAT(plan),
		PNR_FMT("this node has no source for it yet%s",
			PNR_IS_IT(pnr_config_similar(&plan->node->config, plan->storage.id))),
		pnr_fstab_by_path(&plan->node->fstab.entries, plan->storage.path)
			? "give SERVER:/EXPORT, or take over the fstab line with --adopt"
			: "give SERVER:/EXPORT after the ID");
}
