#include "cmd/pve-nfs-rdma/commands.h"
#include "sync/list.h"

#define MAX_WAIT_SECONDS 3600

static int run(struct cli_call *call, json_object **ret, struct pnr_error *err)
{
	PNR_AUTO(request) struct pnr_request *request = NULL;
	const char *source = call->argument_count > 1 ? call->arguments[1] : NULL;
	unsigned seconds = PNR_SET_WAIT_SECONDS;

	if (cli_number(call, "wait", 0, MAX_WAIT_SECONDS, &seconds, err) < 0 ||
	    change_request(call, call->arguments[0], source, &request, err) < 0 ||
	    pnr_set_report(call->ctx, request, seconds, ret, err) < 0)
		return change_finish(call, -EINVAL, NULL, err);
	return cli_print(call, *ret, change_print_set);
}

#define FOR_MOUNT(...) { __VA_ARGS__ },
#define FOR_STANZA(...) { __VA_ARGS__ },
#define FOR_TRIAL(...) { __VA_ARGS__ },
#define FOR_CHOICE(...) { __VA_ARGS__ },
#define FOR_SWITCH(...)

static const struct cli_option options[] = {
#define FLAG(constant, flag, placeholder, help, kind) FOR_##kind(flag, placeholder, help)
#include "change/flags.def"
	{ "all-nodes", NULL, "no effect, since set always changes every node" },
	{ "wait", "SECONDS", "how long to wait for the nodes' answers (60)" },
	{ 0 },
};

const struct cli_command cmd_set = {
	.name = "set",
	.arguments = "ID [SERVER:/EXPORT]",
	.summary = "Change a storage for the whole cluster",
	.details = "It tries the change on this node, publishes it, and shows what each node has "
		   "done.\nA setting that is left out stays as it is. A node applies a change to a "
		   "busy share\nonce its guests have left, or at its next boot.",
	.options = options,
	.hints =
		(const struct cli_hint[]){
			{ "this-node,node", "run add with the settings on that node" },
			{ "server,export", "give SERVER:/EXPORT after the ID" },
			{ "disable", "run 'pvesm set ID --disable 1'" },
			{ "delete", "give the flag with an empty value, as in --nodes ''" },
			{ 0 },
		},
	.min_arguments = 1,
	.max_arguments = 2,
	.example = "fast --nconnect 4",
	.run = run,
};
