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
struct cluster_add {
	const struct pnr_ctx *ctx;
	const struct pnr_request *request;
	struct pnr_node node;
	struct pnr_remote_commands survey, adds, commands;
	json_object *model; /* the storage as one member has it, for those that lack it */
	size_t leader;	    /* the member that registers */
};

static void pnr_drop_cluster_add(struct cluster_add *cluster_add)
{
	pnr_drop_remotes(&cluster_add->survey);
	pnr_drop_remotes(&cluster_add->adds);
	pnr_drop_remotes(&cluster_add->commands);
	pnr_drop_node(&cluster_add->node);
}

static void run(struct cluster_add *cluster_add, struct pnr_remote_commands *remotes,
		int64_t milliseconds)
{
	pnr_remotes_run(cluster_add->ctx, remotes, pnr_deadline_in(milliseconds));
}

static int select_nodes(struct cluster_add *cluster_add, struct pnr_error *err)
{
	const struct pnr_members *members = &cluster_add->node.members;
	const struct pnr_stanza *stanza =
		pnr_config_find(&cluster_add->node.config, cluster_add->request->id);
	const char *nodes = pnr_request_get(cluster_add->request, PNR_FLAG_NODES);

	if (!nodes && stanza)
		nodes = pnr_stanza_get(stanza, "nodes");

	int r = pnr_remotes_for(members, nodes, &cluster_add->adds, err);

	if (r == 0)
		r = pnr_remotes_for(members, nodes, &cluster_add->commands, err);
	return r < 0 ? r : pnr_remotes_for(members, nodes, &cluster_add->survey, err);
}

/* Any member rewrites the whole of storage.cfg, also one that does not use this storage. */
static int check_oldest_member(struct cluster_add *cluster_add, struct pnr_error *err)
{
	PNR_AUTO(remotes) struct pnr_remote_commands all = { 0 };
	int r = pnr_remotes_for(&cluster_add->node.members, NULL, &all, err);

	/* This works on a member without the package too. */
	PNR_EACH(remote, &all) {
		pnr_remote_begin(remote, "dpkg-query");
		pnr_remote_word(remote, "--showformat=${Version}");
		pnr_remote_word(remote, "--show");
		pnr_remote_word(remote, "libpve-storage-perl");
	}
	run(cluster_add, &all, QUESTION_MS);
	PNR_EACH(remote, &all) {
		pnr_pve_version version;

		if (r == 0 && !remote->failed &&
		    pnr_pve_version_parse(pnr_text_string(&remote->program.output), &version))
			r = pnr_validate_stanza_flags(cluster_add->request, version, err);
		if (r < 0)
			return pnr_reword(err, -r, err,
					  PNR_FMT("on %s: %s", remote->member->name, err->what),
					  err->cause, err->remedy);
	}
	return r;
}

static void survey(struct cluster_add *cluster_add)
{
	PNR_EACH(remote, &cluster_add->survey)
		pnr_all_nodes_begin(cluster_add->ctx, remote, "status");
	run(cluster_add, &cluster_add->survey, QUESTION_MS);
	PNR_EACH(remote, &cluster_add->survey) {
		json_object *storage = pnr_remote_storage(remote, cluster_add->request->id);

		if (storage && (!cluster_add->model || remote->member->self))
			cluster_add->model = storage;
	}
}

static bool had_storage(const struct cluster_add *cluster_add, size_t index)
{
	return pnr_remote_storage(&cluster_add->survey.items[index], cluster_add->request->id);
}

static void add_arguments(const struct cluster_add *cluster_add, struct pnr_remote_command *remote,
			  bool is_new)
{
	const struct pnr_request *request = cluster_add->request;
	json_object *model = is_new && !request->source ? cluster_add->model : NULL;

	if (model) {
		pnr_remote_word(remote, "--path=%s", pnr_json_string(model, "path"));
		/* Two lists would add up, and the new one must replace the old. */
		if (!pnr_request_has(request, PNR_FLAG_OPTIONS))
			pnr_remote_word(remote, "--options=%s", pnr_json_string(model, "options"));
	}
	PNR_EACH_FLAG(flag, request) {
		if (pnr_flags[flag].kind != PNR_SWITCH_FLAG)
			pnr_remote_word(remote, "--%s=%s", pnr_flags[flag].name,
					request->values[flag]);
		else
			pnr_remote_word(remote, "--%s", pnr_flags[flag].name);
	}
	pnr_remote_word(remote, "%s", request->id);
	if (request->source || model)
		pnr_remote_word(remote, "%s",
				model ? pnr_json_string(model, "source") : request->source);
}

static int prepare(struct cluster_add *cluster_add, struct pnr_error *err)
{
	bool has_leader = false;

	pnr_log(cluster_add->ctx, LOG_INFO, "prepare %zu nodes", cluster_add->adds.count);
	for (size_t i = 0; i < cluster_add->adds.count; i++) {
		struct pnr_remote_command *remote = &cluster_add->adds.items[i];

		pnr_all_nodes_begin(cluster_add->ctx, remote, "add");
		pnr_remote_word(remote, "--no-register");
		add_arguments(cluster_add, remote, !had_storage(cluster_add, i));
	}
	run(cluster_add, &cluster_add->adds, PNR_ALL_NODES_MS);
	for (size_t i = 0; i < cluster_add->adds.count; i++) {
		const struct pnr_remote_command *remote = &cluster_add->adds.items[i];

		if (!remote->failed && (!has_leader || remote->member->self))
			cluster_add->leader = i;
		has_leader |= !remote->failed;
	}

	int r = pnr_all_nodes_check(&cluster_add->adds, err);

	if (r == 0 && !has_leader)
		return pnr_fail(err, EHOSTUNREACH, PNR_E_NODE_UNREACHABLE,
				"cannot prepare any node", cluster_add->adds.items[0].error.cause,
				cluster_add->adds.items[0].error.remedy);
	return r;
}

static json_object *prepared_storage(const struct cluster_add *cluster_add, size_t index)
{
	return pnr_json_get(cluster_add->adds.items[index].result, "storage");
}

static void begin_command(struct cluster_add *cluster_add, size_t index, const char *program,
			  const char *option, const char *name)
{
	const struct pnr_stanza *stanza =
		pnr_config_find(&cluster_add->node.config, cluster_add->request->id);
	struct pnr_remote_command *command = &cluster_add->commands.items[index];

	pnr_remote_begin(command, "timeout");
	pnr_remote_word(command, "--signal=KILL");
	pnr_remote_word(command, PROOF_SECONDS);
	pnr_remote_word(command, "%s", program);
	pnr_remote_word(command, "%s", option);
	pnr_remote_word(command, "%s/%s",
			stanza ? pnr_stanza_get(stanza, "path")
			       : pnr_json_string(prepared_storage(cluster_add, index), "path"),
			name);
}

static int compare_views(struct cluster_add *cluster_add, const char *sentinel,
			 struct pnr_error *err)
{
	const struct pnr_remote_command *leader = &cluster_add->commands.items[cluster_add->leader];

	for (size_t i = 0; i < cluster_add->adds.count; i++)
		if (!cluster_add->adds.items[i].failed)
			begin_command(cluster_add, i, "stat", "--format=%i", sentinel);
	run(cluster_add, &cluster_add->commands, QUESTION_MS);
	for (size_t i = 0; i < cluster_add->adds.count; i++) {
		const struct pnr_remote_command *command = &cluster_add->commands.items[i];

		if (!cluster_add->adds.items[i].failed &&
		    (command->failed ||
		     !pnr_text_equal(&command->program.output, &leader->program.output)))
			return pnr_fail(
				err, ENOMEDIUM, PNR_E_WRONG_SHARE,
				PNR_FMT("%s does not see the files that %s sees",
					command->member->name, leader->member->name),
				command->failed ? command->error.cause : "the folders differ",
				"see that the source means the same server and export on both");
	}
	return 0;
}

/* The leader makes a folder that nobody has seen. On a read-only share the root has to do. */
static int prove_same_files(struct cluster_add *cluster_add, struct pnr_error *err)
{
	struct pnr_remote_command *command = &cluster_add->commands.items[cluster_add->leader];
	const char *sentinel =
		PNR_FMT(".pve-nfs-rdma.witness-%08x%08x", arc4random(), arc4random());

	pnr_log(cluster_add->ctx, LOG_INFO, "prove that they see the same files");
	if (pnr_json_bool(prepared_storage(cluster_add, cluster_add->leader), "read_only"))
		return compare_views(cluster_add, ".", err);
	begin_command(cluster_add, cluster_add->leader, "mkdir", "--", sentinel);
	run(cluster_add, &cluster_add->commands, QUESTION_MS);
	if (command->failed)
		return pnr_reword(err, EIO, &command->error, "cannot write to the share",
				  command->error.cause, command->error.remedy);

	int r = compare_views(cluster_add, sentinel, err);

	begin_command(cluster_add, cluster_add->leader, "rmdir", "--", sentinel);
	run(cluster_add, &cluster_add->commands, QUESTION_MS);
	return r;
}

static bool any_changed(const struct cluster_add *cluster_add)
{
	PNR_EACH(remote, &cluster_add->adds)
		if (pnr_json_bool(remote->result, "changed"))
			return true;
	return false;
}

/* The leader's row gets the steps of both its runs. */
static int register_stanza(struct cluster_add *cluster_add, struct pnr_error *err)
{
	struct pnr_remote_command *leader = &cluster_add->adds.items[cluster_add->leader];
	PNR_AUTO(json) json_object *first = json_object_get(leader->result);
	bool dry_run = pnr_request_has(cluster_add->request, PNR_FLAG_DRY_RUN);

	pnr_all_nodes_begin(cluster_add->ctx, leader, "add");
	add_arguments(cluster_add, leader,
		      dry_run && !had_storage(cluster_add, cluster_add->leader));
	run(cluster_add, &cluster_add->adds, PNR_ALL_NODES_MS);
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
static void roll_back(struct cluster_add *cluster_add)
{
	if (pnr_request_has(cluster_add->request, PNR_FLAG_DRY_RUN) ||
	    pnr_request_has(cluster_add->request, PNR_FLAG_ADOPT))
		return;
	for (size_t i = 0; i < cluster_add->adds.count; i++) {
		struct pnr_remote_command *remote = &cluster_add->adds.items[i];

		if (had_storage(cluster_add, i) || cluster_add->survey.items[i].failed ||
		    (remote->failed && i != cluster_add->leader))
			continue;

		struct pnr_remote_command *command = &cluster_add->commands.items[i];

		pnr_all_nodes_begin(cluster_add->ctx, command, "remove");
		pnr_remote_word(command, "--this-node");
		pnr_remote_word(command, "%s", cluster_add->request->id);
	}
	run(cluster_add, &cluster_add->commands, PNR_ALL_NODES_MS);
	for (size_t i = 0; i < cluster_add->adds.count; i++) {
		json_object *result = cluster_add->adds.items[i].result;

		if (pnr_json_bool(cluster_add->commands.items[i].result, "changed")) {
			pnr_json_set_bool(result, "changed", false);
			pnr_json_set(result, "steps", json_object_new_array());
			pnr_json_set(result, "storage", NULL);
		}
	}
}

static int carry_out(struct cluster_add *cluster_add, struct pnr_error *err)
{
	const struct pnr_request *request = cluster_add->request;
	bool registers = !pnr_request_has(request, PNR_FLAG_NO_REGISTER);
	bool is_registered =
		pnr_stanza_is_ours(pnr_config_find(&cluster_add->node.config, request->id));
	int r = prepare(cluster_add, err);

	if (r == 0 && !pnr_request_has(request, PNR_FLAG_DRY_RUN) &&
	    (any_changed(cluster_add) || (registers && !is_registered)))
		r = prove_same_files(cluster_add, err);
	if (r == 0 && registers)
		r = register_stanza(cluster_add, err);
	if (r < 0)
		roll_back(cluster_add);
	return r;
}

static int check_request(const struct cluster_add *cluster_add, struct pnr_error *err)
{
	const struct pnr_request *request = cluster_add->request;
	struct pnr_storage storage;
	int r = pnr_storage_set_id(&storage, request->id, err);

	if (r == 0 && request->source)
		r = pnr_storage_set_source(&storage, request->source, err);
	if (r == 0 && pnr_equal(pnr_request_get(request, PNR_FLAG_TYPE), "nfs"))
		return pnr_fail(err, EINVAL, PNR_E_USAGE, "cannot use --all-nodes with --type nfs",
				"that type leaves nothing to prepare on the other nodes",
				"leave --all-nodes out");
	if (r == 0 && !pnr_request_has(request, PNR_FLAG_NO_REGISTER))
		r = pnr_pmxcfs_check_writable(cluster_add->ctx, err);
	return r;
}

int pnr_add_on_all_nodes(const struct pnr_ctx *ctx, const struct pnr_request *request,
			 json_object *result, struct pnr_error *err)
{
	PNR_AUTO(cluster_add) struct cluster_add cluster_add = { ctx, request };
	int r = pnr_all_nodes_observe(ctx, &cluster_add.node, err);

	if (r == 0)
		r = check_request(&cluster_add, err);
	if (r == 0)
		r = select_nodes(&cluster_add, err);
	if (r == 0)
		r = check_oldest_member(&cluster_add, err);
	if (r < 0)
		return r;
	survey(&cluster_add);
	r = carry_out(&cluster_add, err);
	pnr_all_nodes_report(request, &cluster_add.adds,
			     PNR_FMT(PNR_COMMAND " add %s%s --all-nodes", request->id,
				     pnr_request_has(request, PNR_FLAG_ADOPT) ? " --adopt" : ""),
			     result);
	return r;
}
