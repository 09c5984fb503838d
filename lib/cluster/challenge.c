#include "cluster/challenge.h"

#include <sys/param.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "cluster/definition-file.h"
#include "cluster/report.h"
#include "node/stanza.h"
#include "node/state-file.h"
#include "pve-config/pmxcfs.h"

#define SUFFIX ".challenge"
#define PATH(name) PNR_FMT(PNR_DEFINITIONS "/%s" SUFFIX, name)
#define ANSWER_NAME(challenge, node) PNR_FMT("%s.%s", (challenge)->name, node)

/* A round of the sync service and a step of the keeper pass before a node has seen it. */
#define NOTICE_MS 10000
#define ANSWER_MS 30000
/* What the asker has left after that, to act on the answers. */
#define ACT_MS 60000
#define POLL_MS 400

static const char *const answer_names[] = { "none", "same", "other", "unsure", "stopped" };

static int write_file(const struct pnr_node *node, const char *name, json_object *json,
		      struct pnr_error *err)
{
	PNR_AUTO(text) struct pnr_text text = { 0 };

	pnr_text_printf(&text, "%s\n", pnr_json_format(json));
	return text.failed ? pnr_fail_memory(err)
			   : pnr_pmxcfs_write(node->ctx, PATH(name), &text, err);
}

static struct pnr_challenge parse(const char *name, json_object *json)
{
	struct pnr_challenge challenge = { .stops = pnr_json_bool(json, "stops"),
					   .seeks_host = pnr_json_bool(json, "seeks_host"),
					   .posted = pnr_json_int(json, "posted"),
					   .due = pnr_json_int(json, "due") };

	PNR_COPY(challenge.name, name);
	PNR_COPY(challenge.id, pnr_json_string(json, "id"));
	PNR_COPY(challenge.asker, pnr_json_string(json, "asker"));
	return challenge;
}

/* Only the asker's own node can read the times. A clock that has gone back shows a boot. */
static bool is_abandoned(const struct pnr_node *node, const struct pnr_challenge *challenge)
{
	const struct pnr_member *asker = pnr_members_find(&node->members, challenge->asker);

	if (asker && asker->self)
		return !pnr_expired(challenge->posted) || pnr_expired(challenge->due + ACT_MS);
	return !asker || !asker->online;
}

static const struct pnr_challenge *find(const struct pnr_challenges *challenges, const char *file)
{
	PNR_EACH(challenge, challenges)
		if (pnr_after(file, challenge->name))
			return challenge;
	return NULL;
}

/* The files are sorted, so each challenge comes before its answers. */
int pnr_challenges_read(const struct pnr_node *node, struct pnr_challenges *ret,
			struct pnr_error *err)
{
	PNR_AUTO(pmxcfs_files) struct pnr_pmxcfs_files files = { 0 };
	int r = pnr_pmxcfs_read_folder(node->ctx, PNR_DEFINITIONS, SUFFIX, &files, err);

	ret->answers = json_object_new_object();
	PNR_EACH(file, &files) {
		PNR_AUTO(json) json_object *json = pnr_json_parse(&file->text);
		struct pnr_challenge challenge = parse(file->name, json), *slot;

		if (file->error)
			return pnr_fail_errno(err, file->error,
					      PNR_FMT("cannot read %s", PATH(file->name)));
		if (find(ret, file->name))
			pnr_json_set(ret->answers, file->name, PNR_TAKE(json));
		else if (!pnr_is_random_name(file->name) || is_abandoned(node, &challenge))
			pnr_pmxcfs_write(node->ctx, PATH(file->name), NULL, NULL);
		else if ((slot = PNR_APPEND(ret)))
			*slot = challenge;
		else
			return pnr_fail_memory(err);
	}
	return r;
}

void pnr_drop_challenges(struct pnr_challenges *challenges)
{
	free(challenges->items);
	json_object_put(challenges->answers);
}

void pnr_challenge_answer(const struct pnr_node *node, const struct pnr_challenges *challenges,
			  const struct pnr_challenge *challenge, enum pnr_answer answer,
			  const char *guests)
{
	const char *name = ANSWER_NAME(challenge, node->members.self);
	PNR_AUTO(json) json_object *json = json_object_new_object();

	pnr_json_set_string(json, "answer", answer_names[answer]);
	pnr_json_set_string(json, "guests", guests);
	if (!json_object_equal(json, pnr_json_get(challenges->answers, name)))
		write_file(node, name, json, NULL);
}

int pnr_challenge_post(const struct pnr_node *node, struct pnr_challenge *challenge, bool asks_self,
		       struct pnr_error *err)
{
	PNR_AUTO(json) json_object *json = json_object_new_object();

	PNR_COPY(challenge->asker, node->members.self);
	challenge->posted = pnr_now();
	challenge->due = MIN(pnr_deadline_in(MAX(ANSWER_MS, node->ctx->timeout_ms)),
			     node->ctx->end ?: INT64_MAX);
	pnr_json_set_string(json, "id", challenge->id);
	pnr_json_set_string(json, "asker", challenge->asker);
	pnr_json_set_bool(json, "stops", challenge->stops);
	pnr_json_set_bool(json, "seeks_host", challenge->seeks_host);
	pnr_json_set_int(json, "posted", challenge->posted);
	pnr_json_set_int(json, "due", challenge->due);

	int r = write_file(node, challenge->name, json, err);

	if (r == 0 && asks_self)
		pnr_state_file_save(node->ctx, challenge->id, PNR_NEWS_STATE, json);
	else if (r == 0)
		pnr_challenge_answer(node, &(struct pnr_challenges){ 0 }, challenge,
				     PNR_ANSWER_NONE, "");
	return r;
}

/* Its report may be old, so this never stands in for an answer that a stop needs. */
static bool may_be_active(const struct pnr_node *node, const struct pnr_challenge *challenge,
			  json_object *reports, const char *name)
{
	json_object *reported = pnr_report_storage(pnr_json_get(reports, name), challenge->id);
	const char *state = pnr_json_string(reported, "state");

	if (challenge->needs_all)
		return *state || pnr_stanza_applies_to(pnr_node_stanza(node, challenge->id), name);
	return *state && !pnr_list_has("unmounted,wrong-export", state);
}

static void count_answer(json_object *answer, const char *name, struct pnr_tally *tally)
{
	const char *word = pnr_json_string(answer, "answer");
	const char *guests = pnr_json_string(answer, "guests");

	if (*guests)
		pnr_text_join(&tally->guests, "; ", PNR_FMT("%s on %s", guests, name));
	if (pnr_equal(word, answer_names[PNR_ANSWER_SAME]))
		pnr_text_join(&tally->same, ", ", name);
	else if (pnr_equal(word, answer_names[PNR_ANSWER_OTHER]))
		pnr_text_join(&tally->other, ", ", name);
	else if (!pnr_equal(word, answer_names[PNR_ANSWER_NONE]) &&
		 !pnr_equal(word, answer_names[PNR_ANSWER_STOPPED]))
		pnr_text_join(&tally->unsure, ", ", name);
}

int pnr_challenge_tally(const struct pnr_node *node, const struct pnr_challenge *challenge,
			struct pnr_tally *ret, struct pnr_error *err)
{
	PNR_AUTO(challenges) struct pnr_challenges challenges = { 0 };
	PNR_AUTO(json) json_object *reports = NULL;
	int r = pnr_challenges_read(node, &challenges, err)
			?: pnr_reports_read(node, &reports, err);

	pnr_drop_tally(ret);
	if (r < 0)
		return r;
	if (!find(&challenges, challenge->name))
		return pnr_fail(err, ECANCELED, PNR_E_NO_QUORUM, "cannot ask the other nodes",
				"the cluster has taken this node for offline meanwhile",
				"see 'pvecm status', and run the same command again");
	ret->is_final = true;
	PNR_EACH(member, &node->members) {
		json_object *answer =
			pnr_json_get(challenges.answers, ANSWER_NAME(challenge, member->name));
		bool matters = may_be_active(node, challenge, reports, member->name);

		if (answer) {
			count_answer(answer, member->name, ret);
		} else if (member->online || member->self) {
			if (matters)
				pnr_text_join(&ret->silent, ", ", member->name);
			ret->is_final &= pnr_expired(challenge->due) ||
					 (!matters && pnr_expired(challenge->posted + NOTICE_MS));
		} else if (matters) {
			pnr_text_join(&ret->offline, ",", member->name);
		}
	}
	return ret->other.failed || ret->unsure.failed || ret->silent.failed ||
			       ret->offline.failed || ret->guests.failed
		       ? pnr_fail_memory(err)
		       : 0;
}

int pnr_challenge_await(const struct pnr_ctx *ctx, const struct pnr_challenge *challenge,
			struct pnr_tally *ret, struct pnr_error *err)
{
	for (;;) {
		PNR_AUTO(node) struct pnr_node node = { 0 };
		int r = pnr_node_read(ctx, PNR_READ_USUAL, &node, err)
				?: pnr_node_check_config(&node, err)
				?: pnr_challenge_tally(&node, challenge, ret, err);

		if (r < 0 || ret->is_final || ret->same.length)
			return r;
		pnr_sleep_until(pnr_deadline_in(POLL_MS));
	}
}

void pnr_drop_tally(struct pnr_tally *tally)
{
	pnr_drop_text(&tally->same);
	pnr_drop_text(&tally->other);
	pnr_drop_text(&tally->unsure);
	pnr_drop_text(&tally->silent);
	pnr_drop_text(&tally->offline);
	pnr_drop_text(&tally->guests);
	tally->is_final = false;
}

void pnr_challenge_end(const struct pnr_node *node, struct pnr_challenge *challenge)
{
	PNR_AUTO(challenges) struct pnr_challenges challenges = { 0 };

	/* Reading deletes the answers that have no challenge. */
	if (challenge->name[0] &&
	    pnr_pmxcfs_write(node->ctx, PATH(challenge->name), NULL, NULL) == 0)
		pnr_challenges_read(node, &challenges, NULL);
	challenge->name[0] = '\0';
}
