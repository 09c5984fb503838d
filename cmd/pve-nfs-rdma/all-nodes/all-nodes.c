#include "cmd/pve-nfs-rdma/all-nodes/all-nodes.h"

#include "base/array.h"

/* On top of the command's own timeout, for logging in and for its other work. */
#define MARGIN_MS 120000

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

static bool takes_value(const struct cli_call *call, const char *name)
{
	for (const struct cli_option *option = call->command->options; option->name; option++)
		if (pnr_equal(option->name, name))
			return option->value;
	return false;
}

static void repeat_command(const struct cli_call *call, struct pnr_remote_command *remote)
{
	pnr_remote_begin_ours(call->ctx, remote, call->command->name);
	for (unsigned i = 0; i < call->given_count; i++) {
		const struct cli_given *given = &call->given[i];

		if (pnr_list_has("all-nodes,nodes", given->name))
			continue;
		if (takes_value(call, given->name))
			pnr_remote_word(remote, "--%s=%s", given->name, given->value);
		else
			pnr_remote_word(remote, "--%s", given->name);
	}
	pnr_remote_word(remote, "--");
	for (unsigned i = 0; i < call->argument_count; i++)
		pnr_remote_word(remote, "%s", call->arguments[i]);
}

static const char *scope(const struct cli_call *call, const struct pnr_node *node)
{
	const struct pnr_stanza *stanza =
		call->argument_count == 1 || pnr_equal(call->command->name, "switch")
			? pnr_config_find(&node->config, call->arguments[0])
			: NULL;

	if (cli_value(call, "nodes") || !stanza)
		return pnr_nodes_meant(&node->members, cli_value(call, "nodes"));
	return pnr_stanza_get(stanza, "nodes");
}

static void print_nodes(const struct pnr_remote_commands *remotes,
			void (*print_text)(json_object *result))
{
	PNR_EACH(remote, remotes) {
		cli_print_coloured(stdout, CLI_BOLD,
				   PNR_FMT("%s%s:\n", remote == remotes->items ? "" : "\n",
					   remote->member->name));
		if (remote->failed)
			cli_print_error(stdout, &remote->error);
		else
			print_text(remote->result);
	}
}

int cli_on_all_nodes(const struct cli_call *call, void (*print_text)(json_object *result),
		     struct pnr_error *err)
{
	PNR_AUTO(node) struct pnr_node node = { 0 };
	PNR_AUTO(remotes) struct pnr_remote_commands remotes = { 0 };
	PNR_AUTO(json) json_object *result = json_object_new_object();
	json_object *rows = pnr_json_set(result, "nodes", json_object_new_array());
	bool ok = true;

	if (!cli_value(call, "all-nodes"))
		return cli_usage_error(call, "--nodes needs --all-nodes", err);
	if (pnr_all_nodes_observe(call->ctx, &node, err) < 0 ||
	    (cli_value(call, "nodes") &&
	     pnr_members_check(&node.members, scope(call, &node), err) < 0) ||
	    pnr_remotes_for(&node.members, scope(call, &node), &remotes, err) < 0)
		return -EINVAL;
	PNR_EACH(remote, &remotes)
		repeat_command(call, remote);
	pnr_remotes_run(call->ctx, &remotes, pnr_ctx_deadline(call->ctx, 0) + MARGIN_MS);
	PNR_EACH(remote, &remotes) {
		ok &= !remote->failed && pnr_json_bool(remote->result, "ok");
		pnr_json_append(rows, pnr_remote_report(remote));
	}
	pnr_json_set_bool(result, "ok", ok);
	if (pnr_equal(call->format, "json"))
		cli_print(call, result, NULL);
	else
		print_nodes(&remotes, print_text);
	return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
