/* A round of the sync service. */
#include "sync/internal.h"

#include <sys/param.h>
#include <sys/stat.h>

#include "base/program.h"
#include "base/task.h"
#include "cluster/challenge.h"
#include "cluster/generation.h"
#include "host/systemd.h"
#include "node/dependents.h"
#include "node/plugin.h"
#include "node/state-file.h"
#include "pve-config/schema.h"
#include "sync/sync.h"

#define LOADER "/usr/share/perl5/PVE/Storage.pm"
#define PERL_MS 20000
#define RETRY_MS 60000
/* pmxcfs copies each write to every node, so after a burst there is one report in each period. */
#define REPORT_PERIOD_MS 30000
#define REPORT_BURST 6
#define SYSTEMD_MS 5000
#define DEPUTY_PERIOD_MS 2500

static int64_t changed_at(const char *file)
{
	struct stat status;

	return stat(file, &status) < 0
		       ? 0
		       : status.st_ctim.tv_sec * 1000000 + status.st_ctim.tv_nsec / 1000;
}

/*
 * Proxmox VE refuses a plugin whose API is too old for it. This starts Perl only if ours is
 * installed, and as a rule only after one of the two files has changed.
 */
static bool plugin_loads(const struct pnr_ctx *ctx, struct pnr_plugin_check *last)
{
	static const char question[] = "PVE::Storage::Plugin->lookup('" PNR_PLUGIN_TYPE "')";
	static const char *const argv[] = { "/usr/bin/perl", "-T", "-MPVE::Storage", "-e",
					    question,	     NULL };
	int64_t stamp = changed_at(PNR_PLUGIN_FILE);
	struct pnr_error fault;

	if (!stamp)
		return false;
	stamp += changed_at(LOADER);
	if (stamp == last->stamp && (last->loads || !pnr_expired(last->due)))
		return last->loads;

	bool loads = pnr_program_run(ctx, argv, pnr_deadline_in(PERL_MS), &fault) == 0;

	if (!loads && stamp != last->stamp)
		pnr_log(ctx, LOG_WARNING, "Proxmox VE does not load our plugin: %s", fault.cause);
	pnr_plugin_note(ctx, loads);
	*last = (struct pnr_plugin_check){ loads, stamp, pnr_deadline_in(RETRY_MS) };
	return loads;
}

/* Has it read /etc/pve now, which it otherwise does twice a minute. */
static void tell_keeper(const struct pnr_ctx *ctx, const char *id)
{
	PNR_AUTO(json) json_object *empty = json_object_new_object();

	pnr_state_file_save(ctx, id, PNR_NEWS_STATE, empty);
}

static void pass_challenge(struct pnr_node *node, const struct pnr_challenges *challenges,
			   const struct pnr_challenge *challenge)
{
	const struct pnr_share *share = pnr_node_managed(node, challenge->id);
	PNR_AUTO(text) struct pnr_text guests = { 0 };
	struct pnr_keeper_state keeper = { 0 };

	if (share && share->line)
		pnr_keeper_state_load(node->ctx, share->name, &keeper);
	if (keeper.is_current)
		return tell_keeper(node->ctx, share->name);
	/* Only a keeper can speak for a storage that is active. */
	if (share && share->mount &&
	    (pnr_guard_read(node->ctx, share->name, NULL) == PNR_GUARD_IN_PLACE ||
	     pnr_node_find_dependents(node, NULL) < 0))
		return;
	if (share && share->mount)
		pnr_share_active_guests(node, share, &guests);
	pnr_challenge_answer(node, challenges, challenge,
			     guests.length ? PNR_ANSWER_UNSURE : PNR_ANSWER_NONE,
			     pnr_text_string(&guests));
}

static void pass_generation(const struct pnr_node *node, const struct pnr_share *share,
			    json_object *generations)
{
	struct pnr_generation cluster =
		pnr_generation_parse(pnr_json_get(generations, share->name));
	struct pnr_trust trust;

	pnr_trust_load(node->ctx, share->name, &trust);
	/* A keeper that knows of a loss of quorum watches closely for its return. */
	if (node->pmxcfs.quorate && cluster.number == trust.generation.number &&
	    pnr_equal(cluster.name, trust.generation.name))
		return;
	tell_keeper(node->ctx, share->name);
	/* The keeper may have been stopped while this node was out of touch. */
	if (trust.generation.name[0] && cluster.number > trust.generation.number &&
	    !pnr_equal(cluster.name, trust.generation.name))
		pnr_guard_bar(node->ctx, share->name);
}

/* Tells each keeper of a challenge or a new generation, and answers where there is no keeper. */
static void pass_news(struct pnr_sync_view *view)
{
	PNR_AUTO(challenges) struct pnr_challenges challenges = { 0 };
	struct pnr_node *node = &view->node;

	if (node->pmxcfs.quorate && pnr_challenges_read(node, &challenges, NULL) == 0)
		PNR_EACH(challenge, &challenges)
			pass_challenge(node, &challenges, challenge);
	PNR_EACH(share, &node->shares)
		if ((*share)->kind == PNR_MANAGED && (*share)->line &&
		    pnr_stanza_is_ours((*share)->stanza) && !pnr_share_is_read_only(*share) &&
		    pnr_generation_applies(node, (*share)->stanza))
			pass_generation(node, *share, view->generations);
}

static bool is_starting(const struct pnr_sync_view *view, const char *id)
{
	const struct pnr_share *share = pnr_node_managed(&view->node, id);
	struct pnr_keeper_state keeper;

	pnr_keeper_state_load(view->node.ctx, id, &keeper);
	/* A restored fstab has the line, but nothing that would start its keeper. */
	return share && share->line && keeper.health.state == PNR_STARTING &&
	       (keeper.age >= 0 || pnr_systemd_has_job(PNR_FMT(PNR_KEEPER_UNIT, id), "start",
						       pnr_deadline_in(SYSTEMD_MS)));
}

static bool is_overdue(const struct pnr_sync *sync)
{
	return sync->holds_boot && pnr_expired(sync->boot_deadline);
}

/* Someone is waiting for these, and they come only from what an administrator does. */
static bool is_urgent(json_object *report, json_object *last)
{
	static const char *const keys[] = { "revision", "settings", "entry" };

	PNR_JSON_MEMBERS(storage, pnr_json_get(report, "storages"))
		for (size_t i = 0; i < PNR_COUNT(keys); i++) {
			json_object *value = pnr_json_get(storage.val, keys[i]);

			if (value &&
			    !json_object_equal(
				    value,
				    pnr_json_get(pnr_report_storage(last, storage.key), keys[i])))
				return true;
		}
	PNR_JSON_MEMBERS(storage, pnr_json_get(last, "storages"))
		if (!pnr_report_storage(report, storage.key))
			return true;
	return !pnr_json_bool(last, "running") ||
	       !pnr_equal(pnr_json_string(report, "installation"),
			  pnr_json_string(last, "installation")) ||
	       pnr_json_bool(report, "plugin") != pnr_json_bool(last, "plugin");
}

static int put_report(struct pnr_sync *sync, const struct pnr_node *node, json_object *report,
		      json_object *last, struct pnr_error *err)
{
	if (json_object_equal(report, last))
		return 0;
	if (!is_urgent(report, last)) {
		if (!pnr_expired(sync->report_debt - (REPORT_BURST - 1) * REPORT_PERIOD_MS))
			return 0;
		sync->report_debt = MAX(sync->report_debt, pnr_now()) + REPORT_PERIOD_MS;
	}
	return pnr_report_write(node, report, err);
}

/* An attempt can wait for a server for minutes. Meanwhile this child speaks for the node. */
static int deputise(void *data, struct pnr_error *err)
{
	struct pnr_sync *sync = data;

	for (;;) {
		PNR_AUTO(sync_view) struct pnr_sync_view view = { 0 };
		PNR_AUTO(json) json_object *last = NULL, *report = NULL;

		pnr_sleep_until(pnr_deadline_in(DEPUTY_PERIOD_MS));
		pnr_children_reap();
		if (pnr_sync_view_read(sync->ctx, &view, err) < 0 || !view.node.pmxcfs.quorate)
			continue;
		pass_news(&view);
		if (pnr_report_read(&view.node, &last, err) < 0 || !last ||
		    json_object_deep_copy(last, &report, NULL) < 0)
			continue;
		pnr_own_report_renew(&view.node, report);
		pnr_json_set_bool(report, "running", true);
		pnr_json_delete(report, "shut_down");
		put_report(sync, &view.node, report, last, err);
	}
	return 0;
}

static void attempt(struct pnr_sync *sync, const struct pnr_definition *definition,
		    const struct pnr_standing *standing)
{
	PNR_AUTO(task) struct pnr_task deputy = { 0 };
	struct pnr_ctx ctx = *sync->ctx;

	ctx.end = sync->holds_boot ? sync->boot_deadline : 0;
	pnr_task_start(&deputy, deputise, sync, sizeof(*sync), NULL);
	pnr_attempt(&ctx, definition, standing);
}

/* Once the boot has gone on, an idle share may be one whose guests are about to start. */
static bool is_right_moment(const struct pnr_sync *sync, enum pnr_sync_action action)
{
	enum pnr_boot_phase phase = pnr_systemd_phase(pnr_deadline_in(SYSTEMD_MS));

	return phase == PNR_BOOTED ||
	       (phase == PNR_BOOTING && (sync->holds_boot || action != PNR_SYNC_REMOUNT));
}

/*
 * Takes each action that is due, either the remounts or the others. Sets @waits if it has left
 * one because a keeper is still mounting the share. Returns whether it took any.
 */
static bool act(struct pnr_sync *sync, struct pnr_sync_view *view, bool remounts, bool *waits)
{
	bool has_acted = false;

	PNR_EACH(definition, &view->definitions) {
		PNR_AUTO(standing) struct pnr_standing standing = { 0 };
		struct pnr_error why;
		pnr_deadline due;

		pnr_standing_find(view, definition, &standing);
		if (!standing.action || remounts != (standing.action == PNR_SYNC_REMOUNT) ||
		    (pnr_attempt_has_failed(sync->ctx, definition, &why, &due) &&
		     !pnr_expired(due)))
			continue;
		if (sync->holds_boot && is_starting(view, definition->id)) {
			*waits = true;
		} else if (!is_overdue(sync) && is_right_moment(sync, standing.action)) {
			attempt(sync, definition, &standing);
			has_acted = true;
			/* A remount takes other storages along, so this view is out of date. */
			if (remounts)
				break;
		}
	}
	return has_acted;
}

static int update_report(struct pnr_sync *sync, struct pnr_sync_view *view, struct pnr_error *err)
{
	PNR_AUTO(json) json_object *last = NULL;
	int r = pnr_report_read(&view->node, &last, err);
	PNR_AUTO(json) json_object *report = pnr_own_report(view, last);

	pnr_report_sign(&view->node, report);
	pnr_json_set_bool(report, "plugin", plugin_loads(sync->ctx, &sync->plugin));
	return r < 0 && r != -EFBIG ? r : put_report(sync, &view->node, report, last, err);
}

static void follow_members(struct pnr_sync *sync, const struct pnr_node *node)
{
	uint64_t members = 0;

	PNR_EACH(member, &node->members)
		members += pnr_hash(member->name, strlen(member->name));
	if (members != sync->members && pnr_reports_prune(node, NULL) == 0)
		sync->members = members;
}

/* The keepers' verdicts depend on the stanzas and the plugin, and the report has those verdicts. */
static void follow_config(struct pnr_sync *sync, const struct pnr_node *node)
{
	uint64_t config = pnr_hash(node->config_text.data, node->config_text.length) +
			  plugin_loads(sync->ctx, &sync->plugin);

	PNR_EACH(share, &node->shares)
		if (config != sync->config && (*share)->kind == PNR_MANAGED && (*share)->line)
			tell_keeper(node->ctx, (*share)->name);
	sync->config = config;
}

/* Every line is written before any share is remounted, since several may have to go together. */
int pnr_sync_round(struct pnr_sync *sync, struct pnr_error *err)
{
	pnr_children_reap();
	for (size_t pass = 0;; pass++) {
		PNR_AUTO(sync_view) struct pnr_sync_view view = { 0 };
		int r = pnr_sync_view_read(sync->ctx, &view, err);
		bool waits = false;

		if (r < 0)
			return view.node.fstab.text.data && !view.node.pmxcfs.installed ? -ENOENT
											: -EIO;
		pass_news(&view);
		if (!view.node.pmxcfs.quorate)
			return -EROFS;
		PNR_EACH(definition, &view.definitions)
			pnr_attempt_forget_outdated(sync->ctx, definition);
		if (pass <= view.definitions.count &&
		    (pnr_sync_migrate(&view) || pnr_entries_mend(&view, err) ||
		     act(sync, &view, false, &waits) || (!waits && act(sync, &view, true, &waits))))
			continue;
		follow_members(sync, &view.node);
		follow_config(sync, &view.node);
		pnr_entries_keep(&view);
		return update_report(sync, &view, err) < 0 ? -EIO : !waits;
	}
}

int pnr_sync_stopped(const struct pnr_ctx *ctx, struct pnr_error *err)
{
	PNR_AUTO(node) struct pnr_node node = { 0 };
	PNR_AUTO(json) json_object *report = NULL;
	int r = pnr_node_read(ctx, PNR_READ_ALL, &node, err);

	if (r < 0 || !node.has_config || !node.pmxcfs.quorate ||
	    (r = pnr_report_read(&node, &report, err)) < 0 || !pnr_json_bool(report, "running"))
		return r;
	pnr_json_set_bool(report, "running", false);
	/* The guests have stopped before us, which a move to a copy needs to know. */
	if (pnr_systemd_phase(pnr_deadline_in(SYSTEMD_MS)) == PNR_SHUTTING_DOWN)
		pnr_json_set_bool(report, "shut_down", true);
	if (access(PNR_PLUGIN_FILE, F_OK) < 0)
		pnr_json_set_bool(report, "plugin", false);
	return pnr_report_write(&node, report, err);
}
