#include "ha/handover.h"

#include <sys/file.h>
#include <sys/param.h>
#include <time.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/program.h"
#include "cluster/challenge.h"
#include "cluster/definition-file.h"
#include "failover/abandon.h"
#include "node/dependents.h"
#include "node/failover-state.h"
#include "node/stanza.h"
#include "node/state-file.h"

/* For all nodes to answer. After that, those that have will do. */
#define ANSWERS_MS 9000
/* A server that has only just returned may answer the others before our watcher sees it. */
#define SECOND_LOOK_MS 2000
#define POLL_MS 500
/* The keeper waits for whatever else holds the old mount; the guests need not. */
#define ABANDON_MS 4000
#define COMMAND_MS 30000
/* ha-manager takes seconds to start. */
#define COMMANDS_AT_ONCE 8

/* Its file. The next release must be able to read it, so keys may only be added. */
#define BEGUN "begun" /* a decision to act stands */
#define STOPS "stops" /* the guests that abandon stops for it */
#define HAS_STOPPED "has_stopped"
#define DONE "done" /* in words */
#define TOLD "told" /* how many bytes of that the keeper has passed on */
#define OBJECTION "objection"

struct run {
	struct pnr_handover *handover;
	const struct pnr_ctx *ctx;
	const char *id;
	json_object *record;
	json_object *doomed; /* the result of abandon's dry run */
	struct pnr_node node;
	struct pnr_ha ha;
	struct pnr_leavers leavers;
	struct {
		struct question {
			struct pnr_challenge challenge;
			struct pnr_tally tally;
		} * items;
		size_t count;
	} questions;
	struct pnr_objection objection;
};

static json_object *load(const struct pnr_ctx *ctx, const char *id)
{
	return pnr_state_file_load(ctx, id, PNR_HANDOVER_STATE) ?: json_object_new_object();
}

static int save(const struct run *run)
{
	return pnr_state_file_save(run->ctx, run->id, PNR_HANDOVER_STATE, run->record);
}

static int object(struct run *run, struct pnr_objection objection)
{
	run->objection = objection;
	return objection.text[0] ? -ECANCELED : 0;
}

static int object_to(struct run *run, const struct pnr_error *fault)
{
	return object(run, pnr_objection("%s: %s", fault->what, fault->cause));
}

static void add_deed(struct run *run, const char *deed)
{
	PNR_AUTO(text) struct pnr_text done = { 0 };

	pnr_text_printf(&done, "%s", pnr_json_string(run->record, DONE));
	pnr_text_join(&done, "; ", deed);
	pnr_json_set_string(run->record, DONE, pnr_text_string(&done));
}

/* Also one that could not be moved to, as it may be about to be proven. */
static bool may_have_standby(const struct pnr_handover *handover)
{
	PNR_AUTO(json) json_object *report = json_object_new_object();

	pnr_failover_describe(handover->ctx, handover->storage, NULL, report);
	PNR_JSON_EACH(address, pnr_json_get(report, "addresses"))
		if (!pnr_equal(pnr_json_string(address, "state"), PNR_ADDRESS_DOWN))
			return true;
	return false;
}

struct pnr_objection pnr_handover_judge_cut(struct pnr_handover *handover)
{
	const struct pnr_storage *storage = handover->storage;
	PNR_AUTO(mounts) struct pnr_mounts mounts = { 0 };
	PNR_AUTO(hold) struct pnr_hold hold = { 0 };

	pnr_hold_load(handover->ctx, storage->id, &hold);
	pnr_mounts_read(handover->ctx, &mounts, NULL);

	const struct pnr_mount *mount = pnr_mounts_at(&mounts, storage->path);
	struct pnr_cut cut = { .is_dead = mount && hold.phase == PNR_HOLDING && hold.is_dead,
			       .has_path = hold.has_path || may_have_standby(handover),
			       .version = mount ? mount->version : PNR_NFS_ANY,
			       .takeover = pnr_takeover_of(handover->ctx, storage->id) };

	if (cut.has_path)
		handover->since = pnr_now();

	pnr_deadline due = MAX(hold.began, handover->since) + 1000LL * storage->abandon_after;

	cut.seconds_left = (pnr_time_left(due) + 999) / 1000;
	return pnr_ha_judge_cut(&cut);
}

static bool is_abandoned(const struct run *run)
{
	PNR_AUTO(hold) struct pnr_hold hold = { 0 };

	return pnr_hold_load(run->ctx, run->id, &hold) && hold.phase == PNR_ABANDONED;
}

/* As Proxmox VE sees it. The guard link of a share that is not mounted is in place. */
static bool is_active(const struct run *run, const struct pnr_storage *storage)
{
	PNR_AUTO(mounts) struct pnr_mounts mounts = { 0 };

	return pnr_guard_read(run->ctx, storage->id, NULL) == PNR_GUARD_IN_PLACE &&
	       pnr_mounts_read(run->ctx, &mounts, NULL) == 0 &&
	       pnr_mounts_at(&mounts, storage->path);
}

static bool needs(const struct pnr_share *share, const struct pnr_guest *guest)
{
	PNR_EACH(entry, &share->dependents.guests)
		if (entry->guest == guest)
			return entry->needs_it && share->kind == PNR_MANAGED;
	return false;
}

static bool is_among(json_object *guests, unsigned vmid)
{
	PNR_JSON_EACH(guest, guests)
		if (pnr_json_int(guest, "vmid") == vmid)
			return true;
	return false;
}

/* Unless abandon stops it, a guest that runs here is left alone. */
static bool must_leave(const struct run *run, const struct pnr_guest *guest)
{
	if (!pnr_guest_is_local(&run->node, guest) ||
	    !pnr_ha_keeps_here(&run->ha, PNR_HA_SID(guest), run->node.members.self))
		return false;
	if (run->doomed)
		return is_among(pnr_json_get(run->doomed, "guests"), guest->vmid);
	if (is_among(pnr_json_get(run->record, STOPS), guest->vmid))
		return true;
	PNR_EACH(share, &run->node.shares)
		if (needs(*share, guest) && !is_active(run, &(*share)->storage))
			return !guest->running;
	return false;
}

static int read_cluster(struct run *run)
{
	struct pnr_node *node = &run->node;
	bool may_be_starting = run->handover->occasion != PNR_CUT_OFF_RUNNING;
	struct pnr_error fault;

	pnr_drop_node(node);
	*node = (struct pnr_node){ 0 };
	if ((pnr_node_read(run->ctx, PNR_READ_USUAL, node, &fault)
		     ?: pnr_node_check_config(node, &fault)
		     ?: pnr_node_find_dependents(node, &fault)
		     ?: pnr_ha_read(run->ctx, &run->ha, &fault)) < 0)
		return object_to(run, &fault);

	/* Without an HA guest, an idle HA is no news. */
	bool has_guests = false;

	PNR_JSON_MEMBERS(resource, run->ha.resources)
		has_guests |= pnr_ha_keeps_here(&run->ha, resource.key, node->members.self);
	if (!has_guests && node->pmxcfs.quorate) {
		object(run, pnr_objection("this node has no HA guest"));
		return -ESRCH;
	}
	return object(run, pnr_ha_judge_stack(&run->ha, node->members.self, node->pmxcfs.quorate,
					      may_be_starting ? 0 : time(NULL)));
}

static struct question *find_question(const struct run *run, const char *id)
{
	PNR_EACH(question, &run->questions)
		if (pnr_equal(question->challenge.id, id))
			return question;
	return NULL;
}

static int ask(struct run *run, const char *id)
{
	struct pnr_error fault;

	if (find_question(run, id))
		return 0;

	struct question *question = PNR_APPEND(&run->questions);

	if (!question)
		return -ENOMEM;
	question->challenge.seeks_host = true;
	pnr_random_name(question->challenge.name);
	PNR_COPY(question->challenge.id, id);
	return pnr_challenge_post(&run->node, &question->challenge, false, &fault) < 0
		       ? object_to(run, &fault)
		       : 0;
}

static bool has_answered(const struct run *run, const char *id, const char *name)
{
	const struct question *question = find_question(run, id);
	PNR_AUTO(free) char *nodes = strdup(question ? pnr_text_string(&question->tally.same) : "");

	return nodes && pnr_list_has(pnr_list_tidy(nodes), name);
}

static bool can_host(const struct run *run, const char *name, const struct pnr_guest *guest)
{
	PNR_EACH(share, &run->node.shares)
		if (needs(*share, guest) && !has_answered(run, (*share)->name, name))
			return false;
	PNR_EACH(volume, &guest->config)
		if (volume->needed && volume->storage &&
		    !pnr_stanza_is_used_on(pnr_node_stanza(&run->node, volume->storage), name))
			return false;
	return has_answered(run, run->id, name);
}

/* This also asks about each storage that they need, unless it has. */
static int list_leavers(struct run *run)
{
	PNR_AUTO(text) struct pnr_text nodes = { 0 };
	int r = 0;

	run->leavers.count = 0;
	PNR_EACH(guest, &run->node.guests) {
		if (!must_leave(run, guest))
			continue;

		struct pnr_leaver *leaver = PNR_APPEND(&run->leavers);

		if (!leaver)
			return -ENOMEM;
		PNR_COPY(leaver->sid, PNR_HA_SID(guest));
		PNR_COPY(leaver->name, PNR_GUEST_NAME(guest));
		pnr_drop_text(&nodes);
		PNR_EACH(member, &run->node.members)
			if (can_host(run, member->name, guest))
				pnr_text_join(&nodes, ",", member->name);
		PNR_COPY(leaver->nodes, pnr_text_string(&nodes));
		PNR_EACH(share, &run->node.shares)
			if (needs(*share, guest))
				r = r ?: ask(run, (*share)->name);
	}
	/* The boot wait holds up the HA guests on other storages too. */
	if (!run->leavers.count && run->handover->occasion != PNR_CUT_OFF_AT_BOOT) {
		object(run, pnr_objection("no HA guest of this node uses these connections"));
		return -ESRCH;
	}
	return r ?: ask(run, run->id);
}

static int await_answers(struct run *run)
{
	pnr_deadline enough = pnr_deadline_in(ANSWERS_MS);
	struct pnr_error fault;

	for (bool waits = true; waits;) {
		pnr_sleep_until(pnr_deadline_in(POLL_MS));
		waits = false;
		PNR_EACH(question, &run->questions) {
			struct pnr_tally *tally = &question->tally;

			if (pnr_challenge_tally(&run->node, &question->challenge, tally, &fault) <
			    0)
				return object_to(run, &fault);
			waits |= !tally->is_final && !(tally->same.length && pnr_expired(enough));
		}
	}
	return 0;
}

/* A node that is cut off cannot write its fstab line, as it cannot try the server. */
static int check_setting(struct run *run)
{
	PNR_AUTO(definition) struct pnr_definition definition = { 0 };

	if (!run->doomed || pnr_definition_read(run->ctx, run->id, &definition, NULL) < 0 ||
	    definition.state != PNR_DEFINED ||
	    pnr_definition_mount_for(&definition, run->node.members.self).abandon_after)
		return 0;
	return object(run, pnr_objection("--abandon-after has been switched off"));
}

static int look(struct run *run)
{
	struct pnr_error fault;

	if (run->handover->occasion == PNR_CUT_OFF_RUNNING) {
		json_object_put(PNR_TAKE(run->doomed));
		if (pnr_abandon(run->ctx, run->id, true, &run->doomed, &fault) < 0)
			return object_to(run, &fault);
	}
	return read_cluster(run) ?: check_setting(run) ?: list_leavers(run);
}

/* After an outage of the server, one node is bound to get it back a moment before another. */
static int judge_others(struct run *run)
{
	struct pnr_handover *handover = run->handover;
	bool was_down = handover->was_down_for_all;

	handover->was_down_for_all = !find_question(run, run->id)->tally.same.length;
	if (handover->was_down_for_all)
		return object(run, pnr_objection("no other node has shown that it can use the "
						 "storage; the server may be down, slow, full or "
						 "read-only"));
	if (!was_down || handover->occasion == PNR_HANDOVER_BEGUN)
		return 0;
	handover->since = pnr_now();
	return object(run, pnr_objection("this node may be about to get the storage, too"));
}

/* All is read again after the answers, so that the decision rests on nothing older than they. */
static int decide(struct run *run)
{
	int r = look(run) ?: await_answers(run) ?: judge_others(run);

	if (r == 0 && run->doomed)
		pnr_sleep_until(pnr_deadline_in(SECOND_LOOK_MS));
	r = r ?: look(run) ?: object(run, pnr_ha_place(&run->ha, &run->leavers));
	if (r == 0 && run->doomed)
		return object(run, pnr_handover_judge_cut(run->handover));
	return r ?: is_active(run, run->handover->storage) ? -ESRCH : 0;
}

static void end(struct run *run)
{
	pnr_json_delete(run->record, BEGUN);
	pnr_json_delete(run->record, STOPS);
	pnr_json_delete(run->record, HAS_STOPPED);
}

static void name_stopped(struct run *run, json_object *guests)
{
	PNR_AUTO(text) struct pnr_text deed = { 0 };
	const char *before = "this node was cut off while others were not, so it has stopped ";

	PNR_JSON_EACH(guest, guests)
		pnr_text_printf(&deed, "%s%s", deed.length ? ", " : before,
				pnr_json_string(guest, "name"));
	add_deed(run, pnr_text_string(&deed));
	pnr_json_set_bool(run->record, HAS_STOPPED, true);
}

static bool have_ended(struct run *run, json_object *guests)
{
	PNR_AUTO(node) struct pnr_node node = { 0 };

	if (pnr_node_read(run->ctx, PNR_READ_USUAL, &node, NULL) < 0 || !node.has_config ||
	    pnr_node_find_dependents(&node, NULL) < 0)
		return false;
	PNR_EACH(guest, &node.guests)
		if (guest->running && is_among(guests, guest->vmid))
			return false;
	return true;
}

/*
 * After a run that was killed, the hold shows whether abandon had begun, and if the hold has gone,
 * the guests show it. A decision that had no effect is void.
 */
static int stop_guests(struct run *run, bool is_decided)
{
	json_object *guests = pnr_json_get(run->record, STOPS);
	PNR_AUTO(json) json_object *result = NULL;
	struct pnr_ctx hurried = *run->ctx;
	struct pnr_error fault = { 0 };
	int r = -ECANCELED;

	hurried.end = pnr_deadline_in(ABANDON_MS);
	if (is_decided || is_abandoned(run))
		r = pnr_abandon(&hurried, run->id, false, &result, &fault);
	if (r < 0 && is_abandoned(run) && !(result && PNR_ERROR_IS(&fault, PNR_E_BUSY)))
		return object_to(run, &fault);
	if (r == 0 || is_abandoned(run) || have_ended(run, guests)) {
		name_stopped(run, guests);
		r = 0;
	} else {
		end(run);
		if (fault.code[0])
			object_to(run, &fault);
	}
	save(run);
	return r;
}

static bool is_on_its_way(const struct run *run, const char *sid)
{
	json_object *service = pnr_ha_service(&run->ha, sid);

	return pnr_json_get(service, "cmd") || pnr_json_get(service, "target") ||
	       strstr(pnr_text_string(&run->ha.commands), PNR_FMT(" %s ", sid));
}

/* 1 if HA can be asked now, 0 if there is no need, and -EAGAIN if that has to wait. */
static int is_due(const struct run *run, const struct pnr_leaver *leaver)
{
	if (!pnr_ha_keeps_here(&run->ha, leaver->sid, run->node.members.self) ||
	    is_on_its_way(run, leaver->sid))
		return 0;
	PNR_EACH(guest, &run->node.guests)
		if (guest->running && pnr_equal(PNR_HA_SID(guest), leaver->sid))
			return -EAGAIN;
	/* HA forgets a command when it thaws a guest, as it does when the LRM has started. */
	return pnr_equal(pnr_json_string(pnr_ha_service(&run->ha, leaver->sid), "state"), "freeze")
		       ? -EAGAIN
		       : 1;
}

/* HA would take a second command for a guest that has arrived, so each batch looks again. */
static int relocate_batch(struct run *run, const struct pnr_leaver *leavers, size_t count)
{
	struct pnr_program programs[COMMANDS_AT_ONCE] = { 0 };
	pnr_deadline deadline = pnr_deadline_in(COMMAND_MS);
	struct pnr_error fault;
	int r = read_cluster(run);

	if (r < 0 || is_active(run, run->handover->storage))
		return r;
	for (size_t i = 0; i < count; i++) {
		const char *argv[] = { "ha-manager", "relocate", leavers[i].sid, leavers[i].target,
				       NULL };
		int due = is_due(run, &leavers[i]);

		if (due < 0)
			r = object(run, pnr_objection("%s cannot be moved yet", leavers[i].name));
		if (due > 0 && pnr_program_start(run->ctx, &programs[i], argv, &fault) < 0)
			r = object_to(run, &fault);
	}
	for (size_t i = 0; i < count; i++) {
		if (programs[i].started && pnr_program_wait(&programs[i], deadline, &fault) != 0)
			r = object_to(run, &fault);
		else if (programs[i].started)
			add_deed(run, PNR_FMT("HA is to start %s on %s", leavers[i].name,
					      leavers[i].target));
		pnr_drop_program(&programs[i]);
	}
	return r;
}

/* The keepers of a node take turns here, as a guest may need several of their storages. */
static int relocate(struct run *run)
{
	PNR_AUTO(close) int lock = pnr_runtime_lock_open("handover");
	int r = 0;

	if (lock >= 0)
		flock(lock, LOCK_EX);
	for (size_t at = 0; at < run->leavers.count; at += COMMANDS_AT_ONCE)
		r = relocate_batch(run, run->leavers.items + at,
				   MIN(COMMANDS_AT_ONCE, run->leavers.count - at))
			    ?: r;
	return r;
}

static int begin(struct run *run)
{
	pnr_json_set_bool(run->record, BEGUN, true);
	if (run->doomed)
		pnr_json_set(run->record, STOPS,
			     json_object_get(pnr_json_get(run->doomed, "guests")));
	else
		add_deed(run, "other nodes have the storage, so HA does not wait for it here");
	if (save(run) == 0)
		return run->doomed ? stop_guests(run, true) : 0;
	end(run);
	return object(run, pnr_objection("cannot write to /run"));
}

static int resume(struct run *run)
{
	int r = pnr_json_get(run->record, STOPS) && !pnr_json_bool(run->record, HAS_STOPPED)
			? stop_guests(run, false)
			: 0;

	return r ?: is_active(run, run->handover->storage) ? -ESRCH : decide(run);
}

static void pnr_drop_run(struct run *run)
{
	PNR_EACH(question, &run->questions) {
		pnr_challenge_end(&run->node, &question->challenge);
		pnr_drop_tally(&question->tally);
	}
	free(run->questions.items);
	free(run->leavers.items);
	pnr_drop_ha(&run->ha);
	pnr_drop_node(&run->node);
	json_object_put(run->doomed);
	json_object_put(run->record);
}

/* -ESRCH stands for "no guest is left to save". */
int pnr_handover_run(struct pnr_handover *handover)
{
	const char *id = handover->storage->id;
	PNR_AUTO(run) struct run run = { handover, handover->ctx, id, load(handover->ctx, id) };
	int r = handover->occasion == PNR_HANDOVER_BEGUN ? resume(&run) : decide(&run) ?: begin(&run);

	r = r ?: relocate(&run);
	if (pnr_json_bool(run.record, BEGUN) && (r == 0 || r == -ESRCH)) {
		end(&run);
		r = 0;
	}
	if (r == 0 || (r == -ESRCH && handover->occasion == PNR_CUT_OFF_AT_BOOT))
		run.objection.text[0] = '\0';
	pnr_json_set_string(run.record, OBJECTION, run.objection.text);
	save(&run);
	return r;
}

bool pnr_handover_is_begun(const struct pnr_ctx *ctx, const char *id)
{
	PNR_AUTO(json) json_object *record = pnr_state_file_load(ctx, id, PNR_HANDOVER_STATE);

	return pnr_json_bool(record, BEGUN);
}

void pnr_handover_note(const struct pnr_ctx *ctx, const char *id, const char *objection)
{
	PNR_AUTO(json) json_object *record = load(ctx, id);

	if (!pnr_equal(pnr_json_string(record, OBJECTION), objection)) {
		pnr_json_set_string(record, OBJECTION, objection);
		pnr_state_file_save(ctx, id, PNR_HANDOVER_STATE, record);
	}
}

bool pnr_handover_take_news(const struct pnr_ctx *ctx, const char *id, struct pnr_text *ret)
{
	PNR_AUTO(json) json_object *record = pnr_state_file_load(ctx, id, PNR_HANDOVER_STATE);
	const char *done = pnr_json_string(record, DONE);
	size_t told = pnr_json_int(record, TOLD);

	if (told >= strlen(done))
		return false;
	pnr_text_printf(ret, "%s", pnr_after(done + told, "; ") ?: done + told);
	pnr_json_set_int(record, TOLD, (int64_t)strlen(done));
	return pnr_state_file_save(ctx, id, PNR_HANDOVER_STATE, record) == 0;
}

void pnr_handover_describe(const struct pnr_ctx *ctx, const char *id, json_object *report)
{
	PNR_AUTO(json) json_object *record = pnr_state_file_load(ctx, id, PNR_HANDOVER_STATE);
	PNR_AUTO(text) struct pnr_text words = { 0 };
	const char *objection = pnr_json_string(record, OBJECTION);

	if (*pnr_json_string(record, DONE))
		pnr_text_printf(&words, "%s", pnr_json_string(record, DONE));
	if (*objection)
		pnr_text_join(&words, "; ", PNR_FMT("the guests stay here, as %s", objection));
	pnr_json_set_string(report, "handover", words.data);
}
