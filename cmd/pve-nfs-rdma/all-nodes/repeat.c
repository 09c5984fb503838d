#include "cmd/pve-nfs-rdma/all-nodes/repeat.h"

#include "base/array.h"
#include "cmd/cli/terminal.h"
#include "cmd/pve-nfs-rdma/all-nodes/all-nodes.h"

/* On top of the command's own timeout, for logging in and for its other work. */
#define MARGIN_MS 120000

static bool takes_value(const struct cli_call *call, const char *name)
{
	for (const struct cli_option *option = call->command->options; option->name; option++)
		if (pnr_equal(option->name, name))
			return option->value;
	return false;
}

static void repeat_command(const struct cli_call *call, struct pnr_errand *errand)
{
	pnr_all_nodes_begin(call->ctx, errand, call->command->name);
	for (unsigned i = 0; i < call->given_count; i++) {
		const struct cli_given *given = &call->given[i];

		if (pnr_list_has("all-nodes,nodes", given->name))
			continue;
		if (takes_value(call, given->name))
			pnr_errand_word(errand, "--%s=%s", given->name, given->value);
		else
			pnr_errand_word(errand, "--%s", given->name);
	}
	pnr_errand_word(errand, "--");
	for (unsigned i = 0; i < call->argument_count; i++)
		pnr_errand_word(errand, "%s", call->arguments[i]);
}

static const char *scope(const struct cli_call *call, const struct pnr_node *node)
{
	const struct pnr_stanza *stanza =
		call->argument_count == 1 ? pnr_config_find(&node->config, call->arguments[0])
					  : NULL;

	if (cli_value(call, "nodes") || !stanza)
		return cli_value(call, "nodes");
	return pnr_stanza_get(stanza, "nodes");
}

static void print_nodes(const struct pnr_errands *errands, void (*print_text)(json_object *result))
{
	PNR_EACH(errand, errands) {
		cli_print_coloured(stdout, CLI_BOLD,
				   PNR_FMT("%s%s:\n", errand == errands->items ? "" : "\n",
					   errand->member->name));
		if (errand->failed)
			cli_print_error(stdout, &errand->error);
		else
			print_text(errand->result);
	}
}

int cli_on_all_nodes(const struct cli_call *call, void (*print_text)(json_object *result))
{
	PNR_AUTO(node) struct pnr_node node = { 0 };
	PNR_AUTO(errands) struct pnr_errands errands = { 0 };
	PNR_AUTO(json) json_object *result = json_object_new_object();
	json_object *rows = pnr_json_set(result, "nodes", json_object_new_array());
	struct pnr_error err;
	bool ok = true;

	if (pnr_all_nodes_observe(call->ctx, &node, &err) < 0 ||
	    pnr_errands_for(&node.members, scope(call, &node), &errands, &err) < 0)
		return cli_fail(call, &err);
	PNR_EACH(errand, &errands)
		repeat_command(call, errand);
	pnr_errands_run(call->ctx, &errands, pnr_ctx_deadline(call->ctx, 0) + MARGIN_MS);
	PNR_EACH(errand, &errands) {
		ok &= !errand->failed && pnr_json_bool(errand->result, "ok");
		pnr_json_append(rows, pnr_errand_report(errand));
	}
	pnr_json_set_bool(result, "ok", ok);
	if (pnr_equal(call->format, "json"))
		cli_print(call, result, NULL);
	else
		print_nodes(&errands, print_text);
	return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
