/* The commands abandon and release, which are the two answers to one question. */
#include "failover/abandon.h"

#include "cmd/pve-nfs-rdma/commands.h"

static void print_guests(json_object *result, const char *verb)
{
	PNR_JSON_EACH(guest, pnr_json_get(result, "guests"))
		printf("  %s %s\n", verb, pnr_json_string(guest, "name"));
}

static void print_abandoned(json_object *result, const char *id, const char *outcome)
{
	printf("%s: %s\n", id, outcome);
	print_guests(result, "stop");
	PNR_JSON_EACH(storage, pnr_json_get(result, "storages"))
		printf("  discard the waiting writes of %s, and unmount it\n",
		       json_object_get_string(storage));
}

static void print_finished(json_object *result)
{
	bool dry_run = pnr_json_bool(result, "dry_run");

	print_abandoned(result, pnr_json_string(result, "id"),
			dry_run ? "would be abandoned" : "abandoned");
	if (!dry_run)
		puts("Its guests can now be started on another node. The keeper mounts it again "
		     "when the server answers.");
}

static int run_abandon(struct cli_call *call, json_object **ret, struct pnr_error *err)
{
	if (pnr_abandon(call->ctx, call->arguments[0], cli_value(call, "dry-run"), ret, err) == 0)
		return cli_print(call, *ret, print_finished);
	if (*ret && pnr_equal(call->format, "text"))
		print_abandoned(*ret, call->arguments[0], "not finished");
	return cli_fail(call, *ret, err);
}

static void print_released(json_object *result)
{
	printf("%s: released\n", pnr_json_string(result, "id"));
	print_guests(result, "send the writes of");
}

static int run_release(struct cli_call *call, json_object **ret, struct pnr_error *err)
{
	if (pnr_release(call->ctx, call->arguments[0], ret, err) < 0)
		return -EIO;
	return cli_print(call, *ret, print_released);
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
		   "shares\nthe connections. The keeper mounts them again when the server answers.",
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
