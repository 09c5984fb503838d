/* remove --all-nodes: every member agrees first, and the stanza goes last. */
#include "base/array.h"
#include "base/cleanup.h"
#include "change/change.h"
#include "cmd/pve-nfs-rdma/all-nodes/all-nodes.h"

static int remove_elsewhere(const struct pnr_ctx *ctx, const char *id, struct pnr_errands *errands,
			    bool dry_run, struct pnr_error *err)
{
	PNR_EACH(errand, errands) {
		if (errand->member->self)
			continue;
		pnr_all_nodes_begin(ctx, errand, "remove");
		pnr_errand_word(errand, "--this-node");
		if (dry_run)
			pnr_errand_word(errand, "--dry-run");
		pnr_errand_word(errand, "--");
		pnr_errand_word(errand, "%s", id);
	}
	pnr_errands_run(ctx, errands, pnr_deadline_in(PNR_ALL_NODES_MS));
	return pnr_all_nodes_check(errands, err);
}

static int remove_here(const struct pnr_ctx *ctx, const struct pnr_request *request,
		       struct pnr_errands *errands, struct pnr_error *err)
{
	PNR_EACH(errand, errands) {
		if (!errand->member->self)
			continue;
		json_object_put(PNR_TAKE(errand->result));

		int r = pnr_remove_report(ctx, request, &errand->result, &errand->error);

		errand->failed = r < 0;
	}
	return pnr_all_nodes_check(errands, err);
}

static int make_pass(const struct pnr_ctx *ctx, struct pnr_request *request,
		     struct pnr_errands *errands, bool dry_run, struct pnr_error *err)
{
	int r = pnr_request_set(request, "dry-run", dry_run ? "1" : "0", err);

	if (r == 0)
		r = remove_elsewhere(ctx, request->id, errands, dry_run, err);
	return r < 0 ? r : remove_here(ctx, request, errands, err);
}

int pnr_remove_on_all_nodes(const struct pnr_ctx *ctx, struct pnr_request *request,
			    json_object *result, struct pnr_error *err)
{
	PNR_AUTO(node) struct pnr_node node = { 0 };
	PNR_AUTO(errands) struct pnr_errands errands = { 0 };
	bool dry_run = pnr_request_has(request, "dry-run");
	int r = pnr_all_nodes_observe(ctx, &node, err);

	if (r == 0)
		r = pnr_errands_for(&node.members, NULL, &errands, err);
	if (r < 0)
		return r;
	request->others_are_done = true;
	r = make_pass(ctx, request, &errands, true, err);
	if (r == 0 && !dry_run)
		r = make_pass(ctx, request, &errands, false, err);
	pnr_all_nodes_report(request, &errands,
			     PNR_FMT(PNR_COMMAND " remove %s --this-node", request->id), result);
	if (r < 0 && pnr_request_has(request, "dry-run"))
		pnr_json_set_bool(result, "changed", false);
	return r;
}
