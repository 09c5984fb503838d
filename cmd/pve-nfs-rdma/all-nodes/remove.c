/* remove --all-nodes: every member agrees first, and the stanza goes last. */
#include "base/array.h"
#include "change/change.h"
#include "cmd/pve-nfs-rdma/all-nodes/all-nodes.h"

static int remove_elsewhere(const struct pnr_ctx *ctx, const char *id,
			    struct pnr_remote_commands *remotes, bool dry_run,
			    struct pnr_error *err)
{
	PNR_EACH(remote, remotes) {
		if (remote->member->self)
			continue;
		pnr_remote_begin_ours(ctx, remote, "remove");
		pnr_remote_word(remote, "--this-node");
		if (dry_run)
			pnr_remote_word(remote, "--dry-run");
		pnr_remote_word(remote, "--");
		pnr_remote_word(remote, "%s", id);
	}
	pnr_remotes_run(ctx, remotes, pnr_deadline_in(PNR_ALL_NODES_MS));
	return pnr_all_nodes_check(remotes, err);
}

static int remove_here(const struct pnr_ctx *ctx, const struct pnr_request *request,
		       struct pnr_remote_commands *remotes, struct pnr_error *err)
{
	PNR_EACH(remote, remotes) {
		if (!remote->member->self)
			continue;
		json_object_put(PNR_TAKE(remote->result));

		int r = pnr_remove_for_cluster(ctx, request, &remote->result, &remote->error);

		remote->failed = r < 0;
	}
	return pnr_all_nodes_check(remotes, err);
}

static int make_pass(const struct pnr_ctx *ctx, struct pnr_request *request,
		     struct pnr_remote_commands *remotes, bool dry_run, struct pnr_error *err)
{
	return pnr_request_put(request, PNR_FLAG_DRY_RUN, dry_run ? "1" : "0", err)
		       ?: remove_elsewhere(ctx, request->id, remotes, dry_run, err)
		       ?: remove_here(ctx, request, remotes, err);
}

int pnr_remove_on_all_nodes(const struct pnr_ctx *ctx, struct pnr_request *request,
			    json_object *result, struct pnr_error *err)
{
	PNR_AUTO(node) struct pnr_node node = { 0 };
	PNR_AUTO(remotes) struct pnr_remote_commands remotes = { 0 };
	bool dry_run = pnr_request_has(request, PNR_FLAG_DRY_RUN);
	int r = pnr_all_nodes_observe(ctx, &node, err);

	if (r == 0)
		r = pnr_remotes_for(&node.members, NULL, &remotes, err);
	if (r < 0)
		return r;
	r = make_pass(ctx, request, &remotes, true, err);
	if (r == 0 && !dry_run)
		r = make_pass(ctx, request, &remotes, false, err);
	pnr_all_nodes_report(
		request, &remotes,
		r < 0 ? "the storage stays there"
		      : PNR_FMT("it then cleans up by itself, or run there: " PNR_COMMAND
				" remove %s --this-node",
				request->id),
		result);
	if (r < 0 && pnr_request_has(request, PNR_FLAG_DRY_RUN))
		pnr_json_set_bool(result, "changed", false);
	return r;
}
