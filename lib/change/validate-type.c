/* Changes to or from our plugin's type that would lose the stanza, or share what is not shared. */
#include "base/cleanup.h"
#include "change/validate.h"
#include "cluster/report.h"
#include "node/plugin.h"
#include "node/stanza.h"

#define WHAT(plan)                                                                                 \
	PNR_FMT("cannot give the storage '%s' the type %s", (plan)->request->id,                   \
		pnr_plan_type(plan))

static int check_members(const struct pnr_plan *plan, struct pnr_error *err)
{
	PNR_AUTO(text) struct pnr_text lacking = { 0 };

	pnr_reports_lacking_plugin(
		plan->node, plan->now.reports,
		pnr_plugin_is_missing(plan->ctx) ? NULL : plan->node->members.self, &lacking);
	if (!lacking.length)
		return lacking.failed ? pnr_fail_memory(err) : 0;
	return pnr_fail(err, ENOPKG, PNR_E_NO_PLUGIN, WHAT(plan),
			PNR_FMT("a node without the plugin would erase it at its next storage "
				"edit, and these have not reported the plugin: %s",
				lacking.data),
			PNR_PLUGIN_REMEDY);
}

static int check_sharing(const struct pnr_plan *plan, struct pnr_error *err)
{
	if (!plan->now.stanza || plan->node->members.count == 1 ||
	    pnr_stanza_says(plan->now.stanza, "shared", "1") ||
	    pnr_request_has(plan->request, PNR_FLAG_SHARED))
		return 0;
	return pnr_fail(err, EINVAL, PNR_E_USAGE, WHAT(plan),
			"that type is always shared, and this storage is not marked so",
			"if every node mounts the same data, add '--shared 1'");
}

int pnr_validate_type(struct pnr_plan *plan, struct pnr_error *err)
{
	bool has_type = pnr_stanza_is(plan->now.stanza, PNR_PLUGIN_TYPE);
	bool is_erased = !plan->now.stanza && pnr_definition_plugin_entry(plan->now.definition);

	if (has_type && plan->want.kind == PNR_PVE_NFS)
		return pnr_fail(
			err, EINVAL, PNR_E_USAGE, WHAT(plan), "it has the type " PNR_PLUGIN_TYPE,
			PNR_FMT("first run 'pve-nfs-rdma set %s --type dir'", plan->request->id));
	if (!pnr_plan_is_for_plugin(plan) || !plan->want.registering)
		return 0;
	if (plan->ctx->offline && !has_type)
		return pnr_fail(
			err, EINVAL, PNR_E_USAGE, WHAT(plan),
			"under a root, it is not known which nodes have the plugin",
			"leave --type out, and convert the storage later with 'set --type'");
	if (plan->ctx->offline || !plan->node->has_config || has_type || is_erased)
		return 0;
	return check_sharing(plan, err) ?: check_members(plan, err);
}
