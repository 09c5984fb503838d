#include "cmd/pve-nfs-rdma/all-nodes/all-nodes.h"

#include "base/array.h"

int pnr_all_nodes_observe(const struct pnr_ctx *ctx, struct pnr_node *node, struct pnr_error *err)
{
	if (ctx->offline)
		return pnr_fail(err, EINVAL, PNR_E_USAGE, "cannot use --all-nodes with --root",
				"--root touches nothing but the files under its directory",
				"leave one of them out");
	return pnr_node_read(ctx, PNR_READ_USUAL, node, err) ?: pnr_node_check_config(node, err);
}

int pnr_all_nodes_check(const struct pnr_remote_commands *remotes, struct pnr_error *err)
{
	PNR_EACH(remote, remotes)
		if (remote->failed && !remote->absent)
			return pnr_reword(
				err, EIO, &remote->error,
				PNR_FMT("on %s: %s", remote->member->name, remote->error.what),
				remote->error.cause, remote->error.remedy);
	return 0;
}

void pnr_all_nodes_report(const struct pnr_request *request, struct pnr_remote_commands *remotes,
			  const char *later, json_object *result)
{
	json_object *rows = json_object_new_array(), *left_out = json_object_new_array();
	bool changed = false, ok = true;

	PNR_EACH(remote, remotes) {
		struct pnr_error *error = &remote->error;

		if (remote->absent) {
			pnr_error_set_named(error, error->code, error->what, error->cause,
					    PNR_FMT("%s; %s", error->remedy, later));
			pnr_json_append(left_out, pnr_json_text(remote->member->name));
		}
		changed |= pnr_json_bool(remote->result, "changed");
		ok &= !remote->failed;
		pnr_json_append(rows, pnr_remote_report(remote));
	}
	pnr_json_set_string(result, "id", request->id);
	pnr_json_set_bool(result, "changed", changed);
	pnr_json_set_bool(result, "dry_run", pnr_request_has(request, PNR_FLAG_DRY_RUN));
	pnr_json_set_bool(result, "ok", ok);
	pnr_json_set(result, "nodes", rows);
	pnr_json_set(result, "left_out", left_out);
}
