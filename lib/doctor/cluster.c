/* What the other nodes and HA make of a storage, and whether an outage is theirs too. */
#include "cluster/challenge.h"
#include "cluster/report.h"
#include "doctor/check.h"
#include "node/plugin.h"

/* A round of their sync service and a step of their keeper pass before the nodes answer. */
#define ANSWER_MS 15000
#define POLL_MS 400
#define WITHOUT_FENCE                                                                              \
	"reset this node before you start one of them on another, since even a stopped guest's "   \
	"writes are sent when the path returns"

/* This node's keeper answers too. */
static void leave_out(struct pnr_text *names, const char *self)
{
	PNR_AUTO(text) struct pnr_text all = *names;

	*names = (struct pnr_text){ 0 };
	for (char *rest = all.data, *name; (name = strsep(&rest, ", "));)
		if (*name && !pnr_equal(name, self))
			pnr_text_join(names, ", ", name);
}

/* A node that answers "other" has just asked the server for a sentinel, which nobody has made. */
static int ask(const struct check_context *context, struct pnr_tally *tally, struct pnr_error *err)
{
	const struct pnr_node *node = &context->doctor->node;
	pnr_deadline deadline = pnr_ctx_deadline(context->ctx, ANSWER_MS);
	struct pnr_challenge challenge = { 0 };

	pnr_random_name(challenge.name);
	PNR_COPY(challenge.id, context->share->storage.id);

	int r = pnr_challenge_post(node, &challenge, false, err);

	if (r < 0)
		return r;
	while (r == 0 && !tally->other.length && !tally->is_final && !pnr_expired(deadline)) {
		pnr_sleep_until(pnr_deadline_in(POLL_MS));
		r = pnr_challenge_tally(node, &challenge, tally, err);
		leave_out(&tally->other, node->members.self);
		leave_out(&tally->unsure, node->members.self);
	}
	pnr_challenge_end(node, &challenge);
	return r;
}

void pnr_check_other_nodes(const struct check_context *context)
{
	const struct pnr_node *node = &context->doctor->node;
	PNR_AUTO(tally) struct pnr_tally tally = { 0 };
	struct pnr_keeper_state keeper;
	struct pnr_error err;

	if (context->ctx->offline || !context->share->storage.id[0] || node->members.count < 2)
		return;
	pnr_keeper_state_load(context->ctx, context->share->storage.id, &keeper);
	if (!keeper.is_current || keeper.health.fault != PNR_FAULT_HUNG)
		return;
	if (ask(context, &tally, &err) < 0)
		pnr_check_skip(context, PNR_FMT("%s: %s", err.what, err.cause));
	else if (tally.other.length)
		pnr_check_fail(
			context,
			PNR_FMT("the other nodes reach the server (%s just did), so this "
				"node alone is cut off",
				tally.other.data),
			PNR_FMT("repair this node's path, and its guests go on by themselves; "
				"do not migrate them live, as that hangs; %s",
				keeper.health.remedy[0] ? keeper.health.remedy : WITHOUT_FENCE));
	else if (tally.unsure.length)
		pnr_check_warn(context,
			       PNR_FMT("the storage does not work on %s either", tally.unsure.data),
			       "look at the server and the switches; leave the guests where they "
			       "are, and they go on when the server is back");
	else
		pnr_check_skip(context, "no other node that has the storage has answered");
}

static bool read_reports(struct doctor_state *doctor)
{
	struct pnr_error *err = &doctor->reports_error;

	if (!doctor->has_reports && !err->code[0])
		doctor->has_reports = pnr_reports_read(&doctor->node, &doctor->reports, err) == 0;
	return doctor->has_reports;
}

void pnr_check_followers(const struct check_context *context)
{
	const struct pnr_node *node = &context->doctor->node;
	const char *id = context->share->storage.id;
	struct pnr_error fault;

	if (!id[0] || !pnr_stanza_is_ours(context->share->stanza) || node->members.count < 2 ||
	    !read_reports(context->doctor))
		return;
	PNR_EACH(member, &node->members) {
		json_object *report = pnr_json_get(context->doctor->reports, member->name);

		if (member->self || !member->online ||
		    !pnr_stanza_is_used_on(context->share->stanza, member->name))
			continue;
		if (!report)
			pnr_check_warn(
				context,
				PNR_FMT("%s has made no report, so it may lack the storage",
					member->name),
				"install the package there, or take it off the storage's nodes");
		else if (pnr_json_error(pnr_report_storage(report, id), "error", &fault))
			pnr_check_warn(context,
				       PNR_FMT("%s cannot follow the definition: %s: %s",
					       member->name, fault.what, fault.cause),
				       PNR_FMT("on %s: %s", member->name, fault.remedy));
	}
}

/* A node without our plugin erases the stanzas of its type, for the whole cluster. */
void pnr_check_plugin(const struct check_context *context)
{
	PNR_AUTO(text) struct pnr_text ids = { 0 }, erased = { 0 }, lacking = { 0 };
	struct doctor_state *doctor = context->doctor;
	const struct pnr_error *err = &doctor->reports_error;

	PNR_EACH(stanza, &doctor->node.config)
		if (pnr_stanza_is(stanza, PNR_PLUGIN_TYPE))
			pnr_text_join(&ids, ", ", stanza->id);
	PNR_EACH(definition, &doctor->definitions)
		if (pnr_definition_plugin_entry(definition) &&
		    !pnr_node_stanza(&doctor->node, definition->id)) {
			pnr_text_join(&ids, ", ", definition->id);
			pnr_text_join(&erased, ", ", definition->id);
		}
	if (!ids.length)
		return;
	if (!read_reports(doctor))
		return pnr_check_unknown(context, PNR_FMT("%s: %s", err->what, err->cause),
					 err->remedy);
	pnr_reports_lacking_plugin(&doctor->node, doctor->reports, NULL, &lacking);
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

/* HA guests that have given up, as they do when the server comes late. */
void pnr_check_ha_errors(const struct check_context *context)
{
	struct doctor_state *doctor = context->doctor;
	struct pnr_ha *ha = &doctor->ha;

	if (!doctor->node.has_config || !context->share->known->dependents.guests.count)
		return;
	if (!doctor->has_ha && !doctor->ha_error.code[0])
		doctor->has_ha = pnr_ha_read(context->ctx, ha, &doctor->ha_error) >= 0;
	if (!doctor->has_ha)
		return pnr_check_skip(context, doctor->ha_error.cause);
	PNR_EACH(entry, &context->share->known->dependents.guests) {
		const char *sid = PNR_HA_SID(entry->guest);

		if (entry->needs_it && pnr_ha_wants_started(ha, sid) &&
		    pnr_equal(pnr_json_string(pnr_ha_service(ha, sid), "state"), "error"))
			pnr_check_warn(
				context,
				PNR_FMT("HA has %s on %s in the state error, and will not start "
					"it again; that follows when a storage comes late",
					PNR_GUEST_NAME(entry->guest), entry->guest->node),
				PNR_FMT("once the storage works, run 'ha-manager set %s --state "
					"disabled', wait until HA shows it as disabled, and run "
					"'ha-manager set %s --state started'",
					sid, sid));
	}
}
