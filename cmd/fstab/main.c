/* pve-nfs-rdma-fstab: the fstab half alone, offline. It changes no file. */
#include "cmd/fstab/check.h"
#include "fstab-gen/entry.h"
#include "fstab-gen/ordering.h"

static void print_entry(json_object *result)
{
	printf("# %s\n%s\n# %s\n%s", PNR_FSTAB_PATH, pnr_json_string(result, "entry"),
	       pnr_json_string(result, "ordering_path"), pnr_json_string(result, "ordering"));
}

static int describe_storage(const struct cli_call *call, struct pnr_storage *storage,
			    struct pnr_text *dropped, struct pnr_error *err)
{
	const char *options = cli_value(call, "options");
	int r = pnr_storage_set_id(storage, call->arguments[0], err);

	if (r == 0)
		r = pnr_storage_set_source(storage, call->arguments[1], err);
	if (r == 0)
		r = pnr_storage_set_path(storage, PNR_FMT(PNR_DEFAULT_PATH, storage->id), err);
	/* A flag outranks what --options says, wherever it stands. */
	if (r == 0 && options)
		r = pnr_entry_set_options(storage, options, dropped, err);
	for (unsigned i = 0; r == 0 && i < call->given_count; i++)
		if (!pnr_equal(call->given[i].name, "options"))
			r = pnr_entry_set(storage, call->given[i].name, call->given[i].value, NULL,
					  err);
	if (storage->version == PNR_NFS_ANY)
		storage->version = PNR_NFS_4_2;
	return r;
}

static int generate(const struct cli_call *call)
{
	struct pnr_storage storage = { .boot_wait = PNR_DEFAULT_BOOT_WAIT };
	PNR_AUTO(json) json_object *result = json_object_new_object();
	PNR_AUTO(text) struct pnr_text dropped = { 0 };
	PNR_AUTO(text) struct pnr_text entry = { 0 };
	PNR_AUTO(text) struct pnr_text ordering = { 0 };
	const struct pnr_fstab empty = { .text = &(struct pnr_text){ 0 } };
	char unit[PNR_UNIT_NAME_SIZE];
	struct pnr_error err;

	if (describe_storage(call, &storage, &dropped, &err) < 0 ||
	    pnr_mount_unit_name(storage.path, unit, &err) < 0 ||
	    pnr_fstab_put(&empty, NULL, &storage, &entry, &err) < 0)
		return cli_fail(call, &err);
	pnr_ordering_format(storage.id, &ordering);
	if (dropped.length)
		pnr_log(call->ctx, LOG_WARNING, "left out, since the keeper does the mounting: %s",
			dropped.data);
	pnr_json_set_string(result, "id", storage.id);
	pnr_json_set_lines(result, "entry", pnr_text_string(&entry));
	pnr_json_set_string(result, "unit", unit);
	pnr_json_set_string(result, "ordering_path", PNR_FMT(PNR_ORDERING_PATH, unit));
	pnr_json_set_lines(result, "ordering", pnr_text_string(&ordering));
	pnr_json_set_string(result, "dropped_options", pnr_text_string(&dropped));
	cli_print(call, result, print_entry);
	return EXIT_SUCCESS;
}

static int run(struct cli_call *call)
{
	const char *file = cli_value(call, "check");

	if (file && (call->argument_count || call->given_count > 1))
		return cli_usage_error(call, "--check takes one file, and nothing else");
	if (file)
		return check_fstab(call, file);
	if (call->argument_count != 2)
		return cli_usage_error(call, "it needs an ID and SERVER:/EXPORT, or --check FILE");
	return generate(call);
}

static const struct cli_option options[] = {
	{ "path", "DIR", "the mount point (default /mnt/pve/ID)" },
	{ "options", "LIST", "more mount options, joined by commas" },
	{ "nfs-version", "VERSION", "3, 4.0, 4.1 or 4.2 (the default)" },
	{ "nconnect", "N", "connections to the server, 1 to 16" },
	{ "port", "PORT", "the server's port (default 20049 for RDMA)" },
	{ "transport", "NAME", "rdma (the default), prefer-rdma or tcp" },
	{ "boot-wait", "SECONDS", "how long guests wait for the share at boot (default 300)" },
	{ "check", "FILE", "review an fstab instead; '-' is standard input" },
	{ 0 },
};

static const struct cli_command command = {
	.arguments = "ID SERVER:/EXPORT | --check FILE",
	.summary = "Print the fstab entry of a storage and its ordering, or review an fstab",
	.details = "No file is changed and no server is asked. A review fails on errors, and not\n"
		   "on warnings.",
	.options = options,
	.max_arguments = 2,
	.run = run,
};

int main(int argc, char **argv)
{
	const struct cli_command *const commands[] = { &command, NULL };

	return cli_main("pve-nfs-rdma-fstab", command.summary, commands, argc, argv);
}
