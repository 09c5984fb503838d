/* pve-nfs-rdma-fstab: the fstab half alone, offline. It changes no file. */
#include "base/array.h"
#include "base/standby.h"
#include "cmd/fstab/check.h"
#include "fstab-gen/entry.h"
#include "fstab-gen/ordering.h"
#include "fstab-gen/review.h"
#include "ha/setting.h"

static void print_entry(json_object *result)
{
	printf("# %s\n%s\n# %s\n%s", PNR_FSTAB_PATH, pnr_json_string(result, "entry"),
	       pnr_json_string(result, "ordering_path"), pnr_json_string(result, "ordering"));
}

static int describe_storage(const struct cli_call *call, struct pnr_storage *storage,
			    struct pnr_text *dropped, struct pnr_error *err)
{
	PNR_AUTO(text) struct pnr_text warnings = { 0 };
	const char *values[PNR_SET_COUNT];
	int r = pnr_storage_set_id(storage, call->arguments[0], err);

	for (size_t i = 0; i < PNR_SET_COUNT; i++)
		values[i] = cli_value(call, pnr_mount_settings[i].flag);
	if (r == 0)
		r = pnr_server_check_typed(call->arguments[1], err)
			    ?: pnr_storage_set_source(storage, call->arguments[1], err);
	if (r == 0)
		r = pnr_storage_set_path(
			storage, values[PNR_SET_PATH] ?: PNR_FMT(PNR_DEFAULT_PATH, storage->id),
			err);

	const struct pnr_storage before = *storage;

	if (r == 0)
		r = pnr_entry_apply(storage, values, dropped, err);
	if (r == 0)
		pnr_entry_explain(&before, storage, values, &warnings);
	if (warnings.length)
		pnr_log(call->ctx, LOG_WARNING, "%s", warnings.data);
	if (storage->version == PNR_NFS_ANY)
		storage->version = PNR_NFS_4_2;
	return r ?: pnr_storage_check_standby(storage, err) ?: pnr_ha_check_setting(storage, NULL, err);
}

static void warn_of_options(const struct cli_call *call, const struct pnr_text *line)
{
	PNR_AUTO(fstab) struct pnr_fstab parsed = { 0 };
	PNR_AUTO(fstab_review) struct pnr_fstab_review review = { 0 };

	if (pnr_fstab_parse(line, &parsed, NULL) == 0)
		pnr_fstab_review(&parsed, &review, NULL);
	PNR_EACH(finding, &review)
		if (finding->harm != PNR_HARMS_ANY_CONTENT)
			pnr_log(call->ctx, LOG_WARNING, "%s: %s", finding->seen, finding->remedy);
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
	warn_of_options(call, &entry);
	if (dropped.length)
		pnr_log(call->ctx, LOG_WARNING,
			"these options are left out, because the keeper mounts the share: %s",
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
#define SETTING(constant, flag, placeholder, help, ...) { flag, placeholder, help },
#include "fstab-gen/settings.def"
	{ "check", "FILE", "review an fstab instead; '-' is standard input" },
	{ 0 },
};

static const struct cli_command command = {
	.arguments = "ID SERVER:/EXPORT | --check FILE",
	.summary = "Print the fstab entry of a storage and its ordering, or review an fstab",
	.details =
		"No file is changed and no server is asked, so the version is 4.2 and the boot\n"
		"wait 300 unless others are given. A review fails on errors, and not on warnings.",
	.options = options,
	.max_arguments = 2,
	.example = "fast 192.0.2.1:/export/vm --nconnect 4",
	.run = run,
};

int main(int argc, char **argv)
{
	const struct cli_command *const commands[] = { &command, NULL };

	return cli_main("pve-nfs-rdma-fstab", command.summary, commands, argc, argv);
}
