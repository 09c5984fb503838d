/* The commands abandon and release, which are the two answers to one question. */
#include "failover/abandon.h"

#include "cmd/pve-nfs-rdma/commands.h"

static void print_guests(json_object *result, const char *verb)
{
	PNR_JSON_EACH(guest, pnr_json_get(result, "guests"))
		printf("  %s %s\n", verb, pnr_json_string(guest, "name"));
}

static void print_steps(json_object *result)
{
	print_guests(result, "stop");
	PNR_JSON_EACH(storage, pnr_json_get(result, "storages"))
		printf("  discard the waiting writes of %s, and unmount it\n",
		       json_object_get_string(storage));
}

static void print_abandoned(json_object *result)
{
	bool dry_run = pnr_json_bool(result, "dry_run");

	printf("%s: %s\n", pnr_json_string(result, "id"),
	       dry_run ? "would be abandoned" : "abandoned");
	print_steps(result);
	if (!dry_run)
		puts("Its guests can now be started on another node. The keeper mounts it again "
		     "when "
		     "the server answers.");
}

static int run_abandon(struct cli_call *call)
{
	PNR_AUTO(json) json_object *result = NULL;
	struct pnr_error err;

	if (pnr_abandon(call->ctx, call->arguments[0], cli_value(call, "dry-run"), &result, &err) ==
	    0) {
		cli_print(call, result, print_abandoned);
		return EXIT_SUCCESS;
	}
	if (!result)
		return cli_fail(call, &err);
	if (pnr_equal(call->format, "text")) {
		printf("%s: not finished\n", call->arguments[0]);
		print_steps(result);
	}
	return cli_fail_with(call, result, &err);
}

static void print_released(json_object *result)
{
	printf("%s: released\n", pnr_json_string(result, "id"));
	print_guests(result, "send the writes of");
}

static int run_release(struct cli_call *call)
{
	PNR_AUTO(json) json_object *result = NULL;
	struct pnr_error err;

	if (pnr_release(call->ctx, call->arguments[0], &result, &err) < 0)
		return cli_fail(call, &err);
	cli_print(call, result, print_released);
	return EXIT_SUCCESS;
}

static const struct cli_option abandon_options[] = {
	{ "dry-run", NULL, "only name the guests and storages" },
	{ 0 },
};

const struct cli_command cmd_abandon = {
	.name = "abandon",
	.arguments = "ID",
	.summary = "In an outage, stop a storage's guests here and discard their writes",
	.details = "For the guests, that is like a power cut. It takes along every storage that "
		   "shares\n"
		   "the connections. The keeper mounts them again when the server answers.",
	.options = abandon_options,
	.min_arguments = 1,
	.max_arguments = 1,
	.example = "fast --dry-run",
	.run = run_abandon,
};

const struct cli_command cmd_release = {
	.name = "release",
	.arguments = "ID",
	.summary = "After an outage, send the writes that are held back",
	.details =
		"Use it only if no other node has used the disks of the guests that status names.\n"
		"Otherwise these writes damage them.",
	.min_arguments = 1,
	.max_arguments = 1,
	.example = "fast",
	.run = run_release,
};
