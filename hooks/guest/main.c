/* Proxmox VE calls this with "VMID PHASE" for a guest, and vzdump with "PHASE [MODE VMID]". */
#include "cmd/cli/cli.h"
#include "hook/hook.h"

/* Finds nothing for the other phases, and so for any that a later Proxmox VE brings. */
static int find_needs(const struct cli_call *call, struct pnr_text *ids, struct pnr_error *err)
{
	const char *first = call->arguments[0];
	const char *second = call->argument_count > 1 ? call->arguments[1] : NULL;
	unsigned vmid;

	if (pnr_equal(first, "job-init"))
		return pnr_needs_of_backup(call->ctx, getenv("STOREID"), getenv("DUMPDIR"), ids,
					   err);
	if (pnr_equal(second, "pre-start") && pnr_parse_number(first, 1, UINT_MAX, &vmid))
		return pnr_needs_of_guest(call->ctx, vmid, ids, err);
	return 0;
}

static void print_text(json_object *result)
{
	PNR_JSON_EACH(id, pnr_json_get(result, "storages"))
		printf("the storage '%s' is ready\n", json_object_get_string(id));
}

static int run(struct cli_call *call, json_object **ret, struct pnr_error *err)
{
	PNR_AUTO(text) struct pnr_text ids = { 0 };
	unsigned wait = PNR_HOOK_DEFAULT_WAIT;

	if (cli_number(call, "wait", 0, PNR_HOOK_MAX_WAIT, &wait, err) < 0)
		return -EINVAL;
	/* Only a storage that is known to be unusable may stop a guest. */
	if (find_needs(call, &ids, err) < 0)
		pnr_log(call->ctx, LOG_WARNING, "not waiting: %s: %s", err->what, err->cause);
	*ret = json_object_new_object();

	json_object *storages = pnr_json_set(*ret, "storages", json_object_new_array());
	pnr_deadline deadline = pnr_deadline_in(1000LL * wait);

	for (char *rest = ids.data, *id; (id = strsep(&rest, ","));) {
		if (pnr_await_storage(call->ctx, id, deadline, err) < 0)
			return -EHOSTDOWN;
		pnr_json_append(storages, pnr_json_text(id));
	}
	return cli_print(call, *ret, print_text);
}

static const struct cli_option options[] = {
	{ "wait", "SECONDS", "how long to wait for the storages (120)" },
	{ 0 },
};

static const struct cli_command command = {
	.arguments = "VMID PHASE | PHASE [MODE VMID]",
	.summary = "Wait for a guest's storages at pre-start, and for a backup's at job-init",
	.options = options,
	.min_arguments = 1,
	.max_arguments = CLI_ANY_NUMBER,
	.example = "100 pre-start",
	.run = run,
};

int main(int argc, char **argv)
{
	return cli_main("hook", command.summary,
			(const struct cli_command *const[]){ &command, NULL }, argc, argv);
}
