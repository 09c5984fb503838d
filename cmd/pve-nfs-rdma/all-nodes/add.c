/* add --all-nodes: prepare every member, prove that they see the same files, then register. */
#include "base/array.h"
#include "base/cleanup.h"
#include "change/desired.h"
#include "cmd/pve-nfs-rdma/all-nodes/cluster-add.h"
#include "node/stanza.h"
#include "pve-config/pmxcfs.h"

static void pnr_drop_cluster_add(struct cluster_add *cluster_add)
{
	pnr_drop_remotes(&cluster_add->survey);
	pnr_drop_remotes(&cluster_add->adds);
	pnr_drop_remotes(&cluster_add->commands);
	pnr_drop_definitions(&cluster_add->definitions);
	pnr_drop_node(&cluster_add->node);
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

static int check_presence(const struct cluster_add *cluster_add,
			  const struct pnr_remote_commands *remotes, struct pnr_error *err)
{
	PNR_EACH(remote, remotes)
		if (remote->absent && cluster_add->require_all)
			return pnr_pass_on(err, EHOSTUNREACH, &remote->error);
	return 0;
}

/* Where the source has to come from another node, that node's silence is the cause of failing. */
static int survey(struct cluster_add *cluster_add, struct pnr_error *err)
{
	const struct pnr_request *request = cluster_add->request;

	PNR_EACH(remote, &cluster_add->survey)
		pnr_remote_begin_ours(cluster_add->ctx, remote, "status");
	run(cluster_add, &cluster_add->survey, QUESTION_MS);
	PNR_EACH(remote, &cluster_add->survey) {
		json_object *storage = pnr_remote_storage(remote, request->id);

		if (storage && (!cluster_add->model || remote->member->self) &&
		    !pnr_definition_exception(cluster_add->definition, remote->member->name))
			cluster_add->model = storage;
	}
	if (!cluster_add->model && !request->source && !pnr_request_has(request, PNR_FLAG_ADOPT) &&
	    !pnr_definition_settings(cluster_add->definition))
		PNR_EACH(remote, &cluster_add->survey)
			if (remote->failed && !PNR_ERROR_IS(&remote->error, PNR_E_NOT_INSTALLED))
				return pnr_pass_on(err, EHOSTUNREACH, &remote->error);
	return check_presence(cluster_add, &cluster_add->survey, err);
}

static bool had_storage(const struct cluster_add *cluster_add, size_t index)
{
	return pnr_remote_storage(&cluster_add->survey.items[index], cluster_add->request->id);
}

static void add_arguments(const struct cluster_add *cluster_add, struct pnr_remote_command *remote,
			  bool is_new)
{
	const struct pnr_request *request = cluster_add->request;
	json_object *model =
		is_new && !request->source && !pnr_request_has(request, PNR_FLAG_FOLLOW)
			? cluster_add->model
			: NULL;

	if (model) {
		pnr_remote_word(remote, "--path=%s", pnr_json_string(model, "path"));
		/* Two lists would add up, and the new one must replace the old. */
		if (!pnr_request_has(request, PNR_FLAG_OPTIONS))
			pnr_remote_word(remote, "--options=%s", pnr_json_string(model, "options"));
	}
	PNR_EACH_FLAG(flag, request) {
		if (!pnr_flag_is_switch(flag))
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

static int prepare(struct cluster_add *cluster_add, const struct pnr_signals *signals,
		   struct pnr_error *err)
{
	bool has_leader = false;

	pnr_log(cluster_add->ctx, LOG_INFO, "prepare %zu node%s", cluster_add->adds.count,
		cluster_add->adds.count == 1 ? "" : "s");
	for (size_t i = 0; i < cluster_add->adds.count; i++) {
		struct pnr_remote_command *remote = &cluster_add->adds.items[i];

		/* Without knowing what a node has, nothing that it does could be undone. */
		if (cluster_add->survey.items[i].absent) {
			remote->failed = remote->absent = true;
			remote->error = cluster_add->survey.items[i].error;
			continue;
		}
		pnr_remote_begin_ours(cluster_add->ctx, remote, "add");
		pnr_remote_word(remote, "--no-register");
		add_arguments(cluster_add, remote, !had_storage(cluster_add, i));
	}
	pnr_remotes_run_stoppable(cluster_add->ctx, &cluster_add->adds, signals,
				  pnr_deadline_in(PNR_ALL_NODES_MS));
	for (size_t i = 0; i < cluster_add->adds.count; i++) {
		const struct pnr_remote_command *remote = &cluster_add->adds.items[i];

		if (!remote->failed && (!has_leader || remote->member->self))
			cluster_add->leader = i;
		has_leader |= !remote->failed;
	}

	int r = pnr_signals_check(signals, err) ?: pnr_all_nodes_check(&cluster_add->adds, err);

	r = r ?: check_presence(cluster_add, &cluster_add->adds, err);
	if (r == 0 && !has_leader)
		return pnr_fail(err, EHOSTUNREACH, PNR_E_NODE_UNREACHABLE,
				"cannot prepare any node", cluster_add->adds.items[0].error.cause,
				cluster_add->adds.items[0].error.remedy);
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

	pnr_remote_begin_ours(cluster_add->ctx, leader, "add");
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
	pnr_json_set_bool(leader->result, "added", pnr_json_bool(first, "added"));
	return 0;
}

static bool is_registered_now(const struct cluster_add *cluster_add)
{
	PNR_AUTO(node) struct pnr_node node = { 0 };

	return pnr_node_read(cluster_add->ctx, PNR_READ_USUAL, &node, NULL) == 0 &&
	       pnr_stanza_is_ours(pnr_node_stanza(&node, cluster_add->request->id));
}

/* The nodes have the storage, so the lack of a definition does not make this a failure. */
static void define(struct cluster_add *cluster_add)
{
	struct pnr_error fault;

	if (publish_definition(cluster_add, &fault) < 0)
		pnr_json_append(pnr_json_get(cluster_add->adds.items[cluster_add->leader].result,
					     "warnings"),
				pnr_json_text(PNR_FMT(
					"the cluster's definition is not up to date: %s: %s; %s",
					fault.what, fault.cause, fault.remedy)));
}

/* A signal undoes the work until the stanza is written, and from then on waits for the end. */
static int carry_out(struct cluster_add *cluster_add, struct pnr_error *err)
{
	PNR_AUTO(signals) struct pnr_signals signals = pnr_signals_hold();
	const struct pnr_request *request = cluster_add->request;
	bool registers = !pnr_request_has(request, PNR_FLAG_NO_REGISTER);
	bool dry_run = pnr_request_has(request, PNR_FLAG_DRY_RUN);
	bool was_registered = pnr_stanza_is_ours(pnr_node_stanza(&cluster_add->node, request->id));
	int r = prepare(cluster_add, &signals, err);

	if (r == 0 && !dry_run && (any_changed(cluster_add) || (registers && !was_registered)))
		r = prove_same_files(cluster_add, err) ?: pnr_signals_check(&signals, err);
	if (r == 0 && registers)
		r = register_stanza(cluster_add, err);
	if (dry_run)
		return r;
	if (r == 0 && (registers || pnr_definition_settings(cluster_add->definition)))
		define(cluster_add);
	/* What was adopted stays: it has lost nothing, and guests are using it. */
	if (r < 0 && !pnr_request_has(request, PNR_FLAG_ADOPT) &&
	    (was_registered || !is_registered_now(cluster_add)))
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
				"with that type, Proxmox VE itself mounts the share on every node",
				"leave --all-nodes out");
	if (r == 0 && !pnr_request_has(request, PNR_FLAG_NO_REGISTER))
		r = pnr_pmxcfs_check_writable(cluster_add->ctx, err);
	return r;
}

int pnr_add_on_all_nodes(const struct pnr_ctx *ctx, const struct pnr_request *request,
			 bool require_all, json_object *result, struct pnr_error *err)
{
	PNR_AUTO(cluster_add) struct cluster_add cluster_add = { ctx, request, require_all };
	bool adopts = pnr_request_has(request, PNR_FLAG_ADOPT);
	int r = pnr_all_nodes_observe(ctx, &cluster_add.node, err);

	r = r ?: check_request(&cluster_add, err);
	r = r ?: pnr_definitions_read(&cluster_add.node, &cluster_add.definitions, err);
	cluster_add.definition = pnr_definitions_find(&cluster_add.definitions, request->id);
	r = r ?: select_nodes(&cluster_add, err);
	r = r ?: check_oldest_member(&cluster_add, err);
	r = r ?: survey(&cluster_add, err);
	if (r < 0)
		return r;
	r = carry_out(&cluster_add, err);
	pnr_all_nodes_report(request, &cluster_add.adds,
			     PNR_FMT("%s run there: " PNR_COMMAND " add %s%s --all-nodes",
				     cluster_add.is_defined && !adopts
					     ? "a node that runs the package follows by itself and "
					       "needs no SSH for that, or"
					     : "then",
				     request->id, adopts ? " --adopt" : ""),
			     result);
	pnr_json_set_bool(result, "defined", cluster_add.is_defined);
	/* What each node said of these was true only until the others had changed too. */
	PNR_EACH(remote, &cluster_add.adds) {
		pnr_json_delete(remote->result, "exception");
		pnr_json_delete(remote->result, "this_node_only");
	}
	return r;
}
