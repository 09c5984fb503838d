/* add --all-nodes: prepare every member, prove that they see the same files, then register. */
#include "base/array.h"
#include "base/cleanup.h"
#include "change/desired.h"
#include "cmd/pve-nfs-rdma/all-nodes/all-nodes.h"
#include "node/stanza.h"
#include "pve-config/pmxcfs.h"

#define QUESTION_MS 60000
#define PROOF_SECONDS "30"

/* The three lists have the same members, in the same order. */
struct campaign {
	const struct pnr_ctx *ctx;
	const struct pnr_request *request;
	struct pnr_node node;
	struct pnr_errands survey, adds, chores;
	json_object *model; /* the storage as one member has it, for those that lack it */
	size_t leader;	    /* the member that registers */
};

static void pnr_drop_campaign(struct campaign *campaign)
{
	pnr_drop_errands(&campaign->survey);
	pnr_drop_errands(&campaign->adds);
	pnr_drop_errands(&campaign->chores);
	pnr_drop_node(&campaign->node);
}

static void run(struct campaign *campaign, struct pnr_errands *errands, int64_t milliseconds)
{
	pnr_errands_run(campaign->ctx, errands, pnr_deadline_in(milliseconds));
}

static int muster(struct campaign *campaign, struct pnr_error *err)
{
	const struct pnr_members *members = &campaign->node.members;
	const struct pnr_stanza *stanza =
		pnr_config_find(&campaign->node.config, campaign->request->id);
	const char *nodes = pnr_request_get(campaign->request, "nodes");

	if (!nodes && stanza)
		nodes = pnr_stanza_get(stanza, "nodes");

	int r = pnr_errands_for(members, nodes, &campaign->adds, err);

	if (r == 0)
		r = pnr_errands_for(members, nodes, &campaign->chores, err);
	return r < 0 ? r : pnr_errands_for(members, nodes, &campaign->survey, err);
}

/* Any member rewrites the whole of storage.cfg, also one that does not use this storage. */
static int check_oldest_member(struct campaign *campaign, struct pnr_error *err)
{
	PNR_AUTO(errands) struct pnr_errands all = { 0 };
	int r = pnr_errands_for(&campaign->node.members, NULL, &all, err);

	/* This works on a member without the package too. */
	PNR_EACH(errand, &all) {
		pnr_errand_begin(errand, "dpkg-query");
		pnr_errand_word(errand, "--showformat=${Version}");
		pnr_errand_word(errand, "--show");
		pnr_errand_word(errand, "libpve-storage-perl");
	}
	run(campaign, &all, QUESTION_MS);
	PNR_EACH(errand, &all) {
		pnr_pve_version version;

		if (r == 0 && !errand->failed &&
		    pnr_pve_version_parse(pnr_text_string(&errand->program.output), &version))
			r = pnr_wish_check_flags(campaign->request, version, err);
		if (r < 0)
			return pnr_fail(err, -r, err->code,
					PNR_FMT("on %s: %s", errand->member->name, err->what),
					err->cause, err->remedy);
	}
	return r;
}

static void survey(struct campaign *campaign)
{
	PNR_EACH(errand, &campaign->survey)
		pnr_all_nodes_begin(campaign->ctx, errand, "status");
	run(campaign, &campaign->survey, QUESTION_MS);
	PNR_EACH(errand, &campaign->survey) {
		json_object *storage = pnr_errand_storage(errand, campaign->request->id);

		if (storage && (!campaign->model || errand->member->self))
			campaign->model = storage;
	}
}

static bool had_storage(const struct campaign *campaign, size_t index)
{
	return pnr_errand_storage(&campaign->survey.items[index], campaign->request->id);
}

static void add_arguments(const struct campaign *campaign, struct pnr_errand *errand, bool is_new)
{
	const struct pnr_request *request = campaign->request;
	json_object *model = is_new && !request->source ? campaign->model : NULL;

	if (model) {
		pnr_errand_word(errand, "--path=%s", pnr_json_string(model, "path"));
		pnr_errand_word(errand, "--options=%s", pnr_json_string(model, "options"));
	}
	PNR_EACH(flag, request) {
		if (!pnr_list_has(PNR_SWITCHES, flag->name))
			pnr_errand_word(errand, "--%s=%s", flag->name, flag->value);
		else if (pnr_request_has(request, flag->name))
			pnr_errand_word(errand, "--%s", flag->name);
	}
	pnr_errand_word(errand, "%s", request->id);
	if (request->source || model)
		pnr_errand_word(errand, "%s",
				model ? pnr_json_string(model, "source") : request->source);
}

static int prepare(struct campaign *campaign, struct pnr_error *err)
{
	bool has_leader = false;

	pnr_log(campaign->ctx, LOG_INFO, "prepare %zu nodes", campaign->adds.count);
	for (size_t i = 0; i < campaign->adds.count; i++) {
		struct pnr_errand *errand = &campaign->adds.items[i];

		pnr_all_nodes_begin(campaign->ctx, errand, "add");
		pnr_errand_word(errand, "--no-register");
		add_arguments(campaign, errand, !had_storage(campaign, i));
	}
	run(campaign, &campaign->adds, PNR_ALL_NODES_MS);
	for (size_t i = 0; i < campaign->adds.count; i++) {
		const struct pnr_errand *errand = &campaign->adds.items[i];

		if (!errand->failed && (!has_leader || errand->member->self))
			campaign->leader = i;
		has_leader |= !errand->failed;
	}

	int r = pnr_all_nodes_check(&campaign->adds, err);

	if (r == 0 && !has_leader)
		return pnr_fail(err, EHOSTUNREACH, "node-unreachable", "cannot prepare any node",
				campaign->adds.items[0].error.cause,
				campaign->adds.items[0].error.remedy);
	return r;
}

static json_object *prepared_storage(const struct campaign *campaign, size_t index)
{
	return pnr_json_get(campaign->adds.items[index].result, "storage");
}

static void begin_chore(struct campaign *campaign, size_t index, const char *program,
			const char *option, const char *name)
{
	const struct pnr_stanza *stanza =
		pnr_config_find(&campaign->node.config, campaign->request->id);
	struct pnr_errand *chore = &campaign->chores.items[index];

	pnr_errand_begin(chore, "timeout");
	pnr_errand_word(chore, "--signal=KILL");
	pnr_errand_word(chore, PROOF_SECONDS);
	pnr_errand_word(chore, "%s", program);
	pnr_errand_word(chore, "%s", option);
	pnr_errand_word(chore, "%s/%s",
			stanza ? pnr_stanza_get(stanza, "path")
			       : pnr_json_string(prepared_storage(campaign, index), "path"),
			name);
}

static int compare_views(struct campaign *campaign, const char *witness, struct pnr_error *err)
{
	const struct pnr_errand *leader = &campaign->chores.items[campaign->leader];

	for (size_t i = 0; i < campaign->adds.count; i++)
		if (!campaign->adds.items[i].failed)
			begin_chore(campaign, i, "stat", "--format=%i", witness);
	run(campaign, &campaign->chores, QUESTION_MS);
	for (size_t i = 0; i < campaign->adds.count; i++) {
		const struct pnr_errand *chore = &campaign->chores.items[i];

		if (!campaign->adds.items[i].failed &&
		    (chore->failed ||
		     !pnr_text_equal(&chore->program.output, &leader->program.output)))
			return pnr_fail(
				err, ENOMEDIUM, "wrong-share",
				PNR_FMT("%s does not see the files that %s sees",
					chore->member->name, leader->member->name),
				chore->failed ? chore->error.cause : "the folders differ",
				"see that the source means the same server and export on both");
	}
	return 0;
}

/* The leader makes a folder that nobody has seen. On a read-only share the root has to do. */
static int prove_same_files(struct campaign *campaign, struct pnr_error *err)
{
	struct pnr_errand *chore = &campaign->chores.items[campaign->leader];
	const char *witness = PNR_FMT(".pve-nfs-rdma.witness-%08x%08x", arc4random(), arc4random());

	pnr_log(campaign->ctx, LOG_INFO, "prove that they see the same files");
	if (pnr_json_bool(prepared_storage(campaign, campaign->leader), "read_only"))
		return compare_views(campaign, ".", err);
	begin_chore(campaign, campaign->leader, "mkdir", "--", witness);
	run(campaign, &campaign->chores, QUESTION_MS);
	if (chore->failed)
		return pnr_fail(err, EIO, chore->error.code, "cannot write to the share",
				chore->error.cause, chore->error.remedy);

	int r = compare_views(campaign, witness, err);

	begin_chore(campaign, campaign->leader, "rmdir", "--", witness);
	run(campaign, &campaign->chores, QUESTION_MS);
	return r;
}

static bool any_changed(const struct campaign *campaign)
{
	PNR_EACH(errand, &campaign->adds)
		if (pnr_json_bool(errand->result, "changed"))
			return true;
	return false;
}

/* The leader's row gets the steps of both its runs. */
static int register_stanza(struct campaign *campaign, struct pnr_error *err)
{
	struct pnr_errand *leader = &campaign->adds.items[campaign->leader];
	PNR_AUTO(json) json_object *first = json_object_get(leader->result);
	bool dry_run = pnr_request_has(campaign->request, "dry-run");

	pnr_all_nodes_begin(campaign->ctx, leader, "add");
	add_arguments(campaign, leader, dry_run && !had_storage(campaign, campaign->leader));
	run(campaign, &campaign->adds, PNR_ALL_NODES_MS);
	if (leader->failed)
		return pnr_pass_on(err, EIO, &leader->error);
	pnr_json_set(leader->result, "unprepared_nodes", json_object_new_array());
	if (dry_run)
		return 0;

	json_object *steps = pnr_json_get(first, "steps");

	PNR_JSON_EACH(step, pnr_json_get(leader->result, "steps"))
		pnr_json_append(steps, json_object_get(step));
	pnr_json_set(leader->result, "steps", json_object_get(steps));
	pnr_json_set_bool(leader->result, "changed", pnr_json_length(steps));
	return 0;
}

/* What was adopted stays: it has lost nothing, and guests are using it. */
static void retreat(struct campaign *campaign)
{
	if (pnr_request_has(campaign->request, "dry-run") ||
	    pnr_request_has(campaign->request, "adopt"))
		return;
	for (size_t i = 0; i < campaign->adds.count; i++) {
		struct pnr_errand *errand = &campaign->adds.items[i];

		if (had_storage(campaign, i) || campaign->survey.items[i].failed ||
		    (errand->failed && i != campaign->leader))
			continue;

		struct pnr_errand *chore = &campaign->chores.items[i];

		pnr_all_nodes_begin(campaign->ctx, chore, "remove");
		pnr_errand_word(chore, "--this-node");
		pnr_errand_word(chore, "%s", campaign->request->id);
	}
	run(campaign, &campaign->chores, PNR_ALL_NODES_MS);
	for (size_t i = 0; i < campaign->adds.count; i++) {
		json_object *result = campaign->adds.items[i].result;

		if (pnr_json_bool(campaign->chores.items[i].result, "changed")) {
			pnr_json_set_bool(result, "changed", false);
			pnr_json_set(result, "steps", json_object_new_array());
			pnr_json_set(result, "storage", NULL);
		}
	}
}

static int carry_out(struct campaign *campaign, struct pnr_error *err)
{
	const struct pnr_request *request = campaign->request;
	bool registers = !pnr_request_has(request, "no-register");
	bool is_registered =
		pnr_stanza_is_ours(pnr_config_find(&campaign->node.config, request->id));
	int r = prepare(campaign, err);

	if (r == 0 && !pnr_request_has(request, "dry-run") &&
	    (any_changed(campaign) || (registers && !is_registered)))
		r = prove_same_files(campaign, err);
	if (r == 0 && registers)
		r = register_stanza(campaign, err);
	if (r < 0)
		retreat(campaign);
	return r;
}

static int check_request(const struct campaign *campaign, struct pnr_error *err)
{
	const struct pnr_request *request = campaign->request;
	struct pnr_storage storage;
	int r = pnr_storage_set_id(&storage, request->id, err);

	if (r == 0 && request->source)
		r = pnr_storage_set_source(&storage, request->source, err);
	if (r == 0 && pnr_equal(pnr_request_get(request, "type"), "nfs"))
		return pnr_fail(err, EINVAL, PNR_USAGE, "cannot use --all-nodes with --type nfs",
				"that type leaves nothing to prepare on the other nodes",
				"leave --all-nodes out");
	if (r == 0 && !pnr_request_has(request, "no-register"))
		r = pnr_pmxcfs_check_writable(campaign->ctx, err);
	return r;
}

int pnr_add_on_all_nodes(const struct pnr_ctx *ctx, const struct pnr_request *request,
			 json_object *result, struct pnr_error *err)
{
	PNR_AUTO(campaign) struct campaign campaign = { ctx, request };
	int r = pnr_all_nodes_observe(ctx, &campaign.node, err);

	if (r == 0)
		r = check_request(&campaign, err);
	if (r == 0)
		r = muster(&campaign, err);
	if (r == 0)
		r = check_oldest_member(&campaign, err);
	if (r < 0)
		return r;
	survey(&campaign);
	r = carry_out(&campaign, err);
	pnr_all_nodes_report(request, &campaign.adds,
			     PNR_FMT(PNR_COMMAND " add %s%s --all-nodes", request->id,
				     pnr_request_has(request, "adopt") ? " --adopt" : ""),
			     result);
	return r;
}
