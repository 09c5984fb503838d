/* The storage on the other nodes: whether they have it, and whether an outage is theirs too. */
#include "cluster/challenge.h"
#include "cluster/report.h"
#include "doctor/check.h"
#include "node/stanza.h"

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

void pnr_check_followers(const struct check_context *context)
{
	const struct pnr_node *node = &context->doctor->node;
	const char *id = context->share->storage.id;
	PNR_AUTO(json) json_object *reports = NULL;
	struct pnr_error fault;

	if (!id[0] || !pnr_stanza_is_ours(context->share->stanza) || node->members.count < 2 ||
	    pnr_reports_read(node, &reports, NULL) < 0)
		return;
	PNR_EACH(member, &node->members) {
		json_object *report = pnr_json_get(reports, member->name);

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
