/* add --all-nodes: add here for every node, and tell the others to follow now. */
#include "base/array.h"
#include "base/signals.h"
#include "change/change.h"
#include "cmd/pve-nfs-rdma/all-nodes/all-nodes.h"
#include "node/stanza.h"

#define QUESTION_MS 60000

struct cluster_add {
	const struct pnr_ctx *ctx;
	const struct pnr_request *request;
	struct pnr_node node;
	struct pnr_definition former;
	struct pnr_remote_commands survey, adds; /* the same members, in the same order */
};

static void pnr_drop_cluster_add(struct cluster_add *add)
{
	pnr_drop_remotes(&add->survey);
	pnr_drop_remotes(&add->adds);
	pnr_drop_definition(&add->former);
	pnr_drop_node(&add->node);
}

static int select_nodes(struct cluster_add *add, struct pnr_error *err)
{
	const struct pnr_stanza *stanza = pnr_node_stanza(&add->node, add->request->id);
	const char *nodes = pnr_request_get(add->request, PNR_FLAG_NODES);

	if (!nodes && stanza)
		nodes = pnr_stanza_get(stanza, "nodes");
	return pnr_remotes_for(&add->node.members, nodes, &add->adds, err)
		       ?: pnr_remotes_for(&add->node.members, nodes, &add->survey, err);
}

/* Any member rewrites the whole of storage.cfg, also one that does not use this storage. */
static int check_oldest_member(const struct cluster_add *add, struct pnr_error *err)
{
	PNR_AUTO(remotes) struct pnr_remote_commands all = { 0 };
	int r = pnr_remotes_for(&add->node.members, NULL, &all, err);

	/* This works on a member without the package too. */
	PNR_EACH(remote, &all) {
		pnr_remote_begin(remote, "dpkg-query");
		pnr_remote_word(remote, "--showformat=${Version}");
		pnr_remote_word(remote, "--show");
		pnr_remote_word(remote, "libpve-storage-perl");
	}
	pnr_remotes_run(add->ctx, &all, pnr_ctx_deadline(add->ctx, 0) + QUESTION_MS);
	PNR_EACH(remote, &all) {
		pnr_pve_version version;

		if (r == 0 && !remote->failed &&
		    pnr_pve_version_parse(pnr_text_string(&remote->program.output), &version))
			r = pnr_validate_stanza_flags(add->request, version, err);
		if (r < 0)
			return pnr_reword(err, -r, err,
					  PNR_FMT("on %s: %s", remote->member->name, err->what),
					  err->cause, err->remedy);
	}
	return r;
}

static int survey(struct cluster_add *add, bool require_all, struct pnr_error *err)
{
	size_t present = 0;

	PNR_EACH(remote, &add->survey)
		pnr_remote_begin_ours(add->ctx, remote, "status");
	pnr_remotes_run(add->ctx, &add->survey, pnr_ctx_deadline(add->ctx, 0) + QUESTION_MS);
	for (size_t i = 0; i < add->survey.count; i++) {
		struct pnr_remote_command *remote = &add->adds.items[i];

		remote->failed = remote->absent = add->survey.items[i].absent;
		remote->error = add->survey.items[i].error;
		if (remote->absent && require_all)
			return pnr_pass_on(err, EHOSTUNREACH, &remote->error);
		present += !remote->absent;
	}
	return present ? 0 : pnr_pass_on(err, EHOSTUNREACH, &add->adds.items[0].error);
}

static bool had_storage(const struct cluster_add *add, const struct pnr_remote_command *remote)
{
	return pnr_remote_storage(&add->survey.items[remote - add->adds.items], add->request->id);
}

/* This node's row, or else the first that can show what this node has done. */
static struct pnr_remote_command *own_row(const struct cluster_add *add)
{
	struct pnr_remote_command *found = NULL;

	PNR_EACH(remote, &add->adds)
		if (remote->member->self || (!found && !remote->absent))
			found = remote;
	return found;
}

/* A node that is not among the storage's may not reach its server. */
static int add_here(struct cluster_add *add, const struct pnr_request *request, json_object **ret,
		    struct pnr_error *err)
{
	struct pnr_remote_command *row = own_row(add);
	bool tries = row->member->self || pnr_request_has(request, PNR_FLAG_ADOPT);
	int r = pnr_add_for_every_node(add->ctx, request, tries ? PNR_TRY_HERE : PNR_TRY_NOTHING,
				       ret, &row->error);

	row->failed = r < 0;
	return pnr_all_nodes_check(&add->adds, err);
}

/* Takes over @own, whose steps come after those that the row has. */
static void show_own_result(struct cluster_add *add, json_object *own)
{
	struct pnr_remote_command *row = own_row(add);

	if (!row->result) {
		row->result = own;
		return;
	}
	PNR_JSON_EACH(step, pnr_json_get(own, "steps"))
		pnr_json_append(pnr_json_get(row->result, "steps"), json_object_get(step));
	pnr_json_set(row->result, "warnings", json_object_get(pnr_json_get(own, "warnings")));
	pnr_json_set_bool(row->result, "changed",
			  pnr_json_length(pnr_json_get(row->result, "steps")));
	json_object_put(own);
}

/* The settings are in the definition. These switches only say how to go about them. */
static void begin_following(const struct cluster_add *add, struct pnr_remote_command *remote)
{
	static const enum pnr_flag switches[] = { PNR_FLAG_ADOPT, PNR_FLAG_FOLLOW, PNR_FLAG_DRY_RUN,
						  PNR_FLAG_IGNORE_PROBE,
						  PNR_FLAG_ACCEPT_MAPPED_ROOT };

	pnr_remote_begin_ours(add->ctx, remote, "add");
	pnr_remote_word(remote, "--no-register");
	for (size_t i = 0; i < PNR_COUNT(switches); i++)
		if (pnr_request_has(add->request, switches[i]))
			pnr_remote_word(remote, "--%s", pnr_flags[switches[i]].name);
	pnr_remote_word(remote, "%s", add->request->id);
}

static bool changes_definition(json_object *own)
{
	PNR_JSON_EACH(step, pnr_json_get(own, "steps"))
		if (pnr_equal(pnr_json_string(step, "action"), "definition") &&
		    !pnr_equal(pnr_json_string(step, "before"), pnr_json_string(step, "after")))
			return true;
	return false;
}

/* A node cannot plan for a definition that a dry run has not written. */
static json_object *predict(json_object *own)
{
	json_object *result = pnr_json_merge(own, NULL), *step = json_object_new_object();

	pnr_json_set_string(step, "action", "follow");
	pnr_json_set_string(step, "description", "follow the cluster's definition");
	pnr_json_append(pnr_json_set(result, "steps", json_object_new_array()), step);
	pnr_json_set(result, "warnings", json_object_new_array());
	return result;
}

/* A node's sync service may be quicker than the command, which then finds nothing to do. */
static int follow(struct cluster_add *add, json_object *own, struct pnr_error *err)
{
	bool adopts = pnr_request_has(add->request, PNR_FLAG_ADOPT);
	bool is_news = changes_definition(own) && !(adopts && !pnr_request_settings(add->request));

	PNR_EACH(remote, &add->adds) {
		if (remote->absent || remote->member->self)
			continue;
		if (is_news && pnr_request_has(add->request, PNR_FLAG_DRY_RUN))
			remote->result = predict(own);
		else
			begin_following(add, remote);
	}
	pnr_remotes_run(add->ctx, &add->adds, pnr_deadline_in(PNR_ALL_NODES_MS));
	PNR_EACH(remote, &add->adds) {
		bool is_added = !adopts && !had_storage(add, remote);

		pnr_json_delete(remote->result, "exception");
		pnr_json_delete(remote->result, "this_node_only");
		if (!remote->failed &&
		    (is_added || (is_news && pnr_request_settings(add->request)))) {
			pnr_json_set_bool(remote->result, "changed", true);
			pnr_json_set_bool(remote->result, "added", is_added);
		}
	}
	return pnr_all_nodes_check(&add->adds, err);
}

static int remove_again(const struct cluster_add *add, struct pnr_error *err)
{
	PNR_AUTO(request) struct pnr_request *request = NULL;
	PNR_AUTO(json) json_object *result = json_object_new_object();

	return pnr_request_new(add->request->id, NULL, &request, err)
		       ?: pnr_remove_on_all_nodes(add->ctx, request, result, err);
}

static int follow_former(struct cluster_add *add, struct pnr_error *err)
{
	int r = pnr_definition_restore(add->ctx, add->request->id, &add->former, err);

	PNR_EACH(remote, &add->survey)
		if (r == 0 && pnr_remote_storage(remote, add->request->id))
			begin_following(add, remote);
	pnr_remotes_run(add->ctx, &add->survey, pnr_deadline_in(PNR_ALL_NODES_MS));
	return r;
}

/* A failure is one more change: to what was there before. */
static void go_back(struct cluster_add *add)
{
	bool is_new =
		add->former.state != PNR_DEFINED && !pnr_node_stanza(&add->node, add->request->id);
	struct pnr_error fault;

	PNR_EACH(remote, &add->adds)
		is_new &= !had_storage(add, remote);
	/* What was adopted has lost nothing, and no node may return to data that has been left. */
	if (pnr_request_has(add->request, PNR_FLAG_ADOPT) ||
	    (!is_new && (add->former.state != PNR_DEFINED ||
			 pnr_request_has(add->request, PNR_FLAG_ACCEPT_SHARE))))
		return;
	if ((is_new ? remove_again(add, &fault) : follow_former(add, &fault)) < 0)
		return pnr_log(add->ctx, LOG_WARNING, "the nodes may keep the change: %s: %s",
			       fault.what, fault.cause);
	PNR_EACH(remote, &add->adds) {
		pnr_json_set_bool(remote->result, "changed", false);
		pnr_json_set(remote->result, "steps", json_object_new_array());
	}
}

/* A stanza that is adopted changes only after every node is prepared. */
static int carry_out(struct cluster_add *add, struct pnr_error *err)
{
	const struct pnr_request *request = add->request;
	bool dry_run = pnr_request_has(request, PNR_FLAG_DRY_RUN);
	bool registers_last = pnr_request_has(request, PNR_FLAG_ADOPT) && !dry_run;
	struct pnr_request first = *request;
	json_object *own = NULL;

	if (registers_last)
		first.values[PNR_FLAG_NO_REGISTER] = "1";
	if (add_here(add, &first, &own, err) < 0)
		return -EIO;

	PNR_AUTO(signals) struct pnr_signals signals = pnr_signals_hold();
	int r = follow(add, own, err);

	show_own_result(add, PNR_TAKE(own));
	r = pnr_signals_check(&signals, err) ?: r;
	if (r < 0 && !dry_run)
		go_back(add);
	if (r == 0 && registers_last && (r = add_here(add, request, &own, err)) == 0)
		show_own_result(add, own);
	return r;
}

static int check_request(const struct pnr_request *request, struct pnr_error *err)
{
	struct pnr_storage storage;
	int r = pnr_storage_set_id(&storage, request->id, err);

	if (r == 0 && request->source)
		r = pnr_storage_set_source(&storage, request->source, err);
	if (r == 0 && pnr_equal(pnr_request_get(request, PNR_FLAG_TYPE), "nfs"))
		return pnr_fail(err, EINVAL, PNR_E_USAGE, "cannot use --all-nodes with --type nfs",
				"with that type, Proxmox VE itself mounts the share on every node",
				"leave --all-nodes out");
	return r;
}

int pnr_add_on_all_nodes(const struct pnr_ctx *ctx, const struct pnr_request *request,
			 bool require_all, json_object *result, struct pnr_error *err)
{
	PNR_AUTO(cluster_add) struct cluster_add add = { ctx, request };
	int r = pnr_all_nodes_observe(ctx, &add.node, err) ?: check_request(request, err);

	r = r ?: pnr_pmxcfs_check_writable(ctx, err);
	r = r ?: pnr_definition_read(ctx, request->id, &add.former, err);
	r = r ?: select_nodes(&add, err);
	r = r ?: check_oldest_member(&add, err);
	r = r ?: survey(&add, require_all, err);
	if (r < 0)
		return r;
	r = carry_out(&add, err);
	pnr_all_nodes_report(
		request, &add.adds,
		PNR_FMT(pnr_request_has(request, PNR_FLAG_ADOPT)
				? "then run there: " PNR_COMMAND " add %s --adopt --all-nodes"
				: "a node that runs the package follows by itself and needs no "
				  "SSH for that, or run there: " PNR_COMMAND " add %s",
			request->id),
		result);
	pnr_json_set_bool(result, "defined", r == 0 && !pnr_request_has(request, PNR_FLAG_DRY_RUN));
	return r;
}
