/* A node without our plugin erases the stanzas of its type, for the whole cluster. */
#include "cluster/report.h"
#include "doctor/check.h"
#include "node/plugin.h"
#include "node/stanza.h"

static void find_storages(const struct doctor_state *doctor, struct pnr_text *ids,
			  struct pnr_text *erased)
{
	PNR_EACH(stanza, &doctor->node.config)
		if (pnr_stanza_is(stanza, PNR_PLUGIN_TYPE))
			pnr_text_join(ids, ", ", stanza->id);
	PNR_EACH(definition, &doctor->definitions)
		if (pnr_definition_plugin_entry(definition) &&
		    !pnr_node_stanza(&doctor->node, definition->id)) {
			pnr_text_join(ids, ", ", definition->id);
			pnr_text_join(erased, ", ", definition->id);
		}
}

void pnr_check_plugin(const struct check_context *context)
{
	PNR_AUTO(text) struct pnr_text ids = { 0 }, erased = { 0 }, lacking = { 0 };
	PNR_AUTO(json) json_object *reports = NULL;
	struct pnr_error err;

	find_storages(context->doctor, &ids, &erased);
	if (!ids.length)
		return;
	if (pnr_reports_read(&context->doctor->node, &reports, &err) < 0)
		return pnr_check_unknown(context, PNR_FMT("%s: %s", err.what, err.cause),
					 err.remedy);
	pnr_reports_lacking_plugin(&context->doctor->node, reports, NULL, &lacking);
	if (lacking.length)
		pnr_check_fail(
			context,
			PNR_FMT("these nodes have not reported the plugin: %s; without it, a node "
				"cannot use %s, and erases that at its next storage edit",
				lacking.data, ids.data),
			PNR_PLUGIN_REMEDY);
	else if (erased.length)
		pnr_check_fail(context, PNR_FMT("storage.cfg has lost %s", erased.data),
			       "run 'systemctl restart pve-nfs-rdma-sync', whose journal tells if "
			       "it cannot put that back");
	else
		pnr_check_pass(context, "every node has the plugin for the type " PNR_PLUGIN_TYPE);
}
