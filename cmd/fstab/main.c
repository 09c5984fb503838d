/* pve-nfs-rdma-fstab: the fstab half alone, offline. It changes no file. */
#include <inttypes.h>

#include "base/array.h"
#include "base/file.h"
#include "base/standby.h"
#include "cmd/cli/cli.h"
#include "fstab-gen/entry.h"
#include "fstab-gen/ordering.h"
#include "fstab-gen/review.h"
#include "ha/decide.h"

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

static int generate(const struct cli_call *call, json_object **ret, struct pnr_error *err)
{
	struct pnr_storage storage = { .boot_wait = PNR_DEFAULT_BOOT_WAIT };
	PNR_AUTO(text) struct pnr_text dropped = { 0 };
	PNR_AUTO(text) struct pnr_text entry = { 0 };
	PNR_AUTO(text) struct pnr_text ordering = { 0 };
	const struct pnr_fstab empty = { .text = &(struct pnr_text){ 0 } };
	char unit[PNR_UNIT_NAME_SIZE];

	if (describe_storage(call, &storage, &dropped, err) < 0 ||
	    pnr_mount_unit_name(storage.path, unit, err) < 0 ||
	    pnr_fstab_put(&empty, NULL, &storage, &entry, err) < 0)
		return -EINVAL;
	pnr_ordering_format(storage.id, &ordering);
	warn_of_options(call, &entry);
	if (dropped.length)
		pnr_log(call->ctx, LOG_WARNING,
			"these options are left out, because the keeper mounts the share: %s",
			dropped.data);
	*ret = json_object_new_object();
	pnr_json_set_string(*ret, "id", storage.id);
	pnr_json_set_lines(*ret, "entry", pnr_text_string(&entry));
	pnr_json_set_string(*ret, "unit", unit);
	pnr_json_set_string(*ret, "ordering_path", PNR_FMT(PNR_ORDERING_PATH, unit));
	pnr_json_set_lines(*ret, "ordering", pnr_text_string(&ordering));
	pnr_json_set_string(*ret, "dropped_options", pnr_text_string(&dropped));
	return cli_print(call, *ret, print_entry);
}

static void print_review(json_object *result)
{
	const char *file = pnr_json_string(result, "file");

	PNR_JSON_EACH(finding, pnr_json_get(result, "findings")) {
		const char *severity = pnr_json_string(finding, "severity");

		printf("%s:%" PRId64 ": ", file, pnr_json_int(finding, "line"));
		cli_print_coloured(stdout, pnr_equal(severity, "error") ? CLI_RED : CLI_YELLOW,
				   severity);
		printf(": %s (%s)\n  fix: %s\n", pnr_json_string(finding, "seen"),
		       pnr_json_string(finding, "code"), pnr_json_string(finding, "remedy"));
	}
	printf("entries: %" PRId64 ", errors: %" PRId64 ", warnings: %" PRId64 "\n",
	       pnr_json_int(result, "entries"), pnr_json_int(result, "errors"),
	       pnr_json_int(result, "warnings"));
}

static void describe(const struct pnr_fstab_review *review, json_object *result)
{
	json_object *findings = pnr_json_set(result, "findings", json_object_new_array());
	int64_t errors = 0;

	PNR_EACH(finding, review) {
		json_object *item = pnr_json_append(findings, json_object_new_object());

		pnr_json_set_string(item, "code", finding->code);
		pnr_json_set_string(item, "severity", finding->error ? "error" : "warning");
		pnr_json_set_int(item, "line", finding->line);
		pnr_json_set_string(item, "seen", finding->seen);
		pnr_json_set_string(item, "remedy", finding->remedy);
		errors += finding->error;
	}
	pnr_json_set_int(result, "errors", errors);
	pnr_json_set_int(result, "warnings", (int64_t)review->count - errors);
}

static int read_fstab(const char *path, struct pnr_text *ret, struct pnr_error *err)
{
	int r = pnr_equal(path, "-") ? pnr_fd_read(STDIN_FILENO, PNR_FSTAB_MAX_SIZE, ret)
				     : pnr_file_read(path, PNR_FSTAB_MAX_SIZE, ret);

	if (r == -EFBIG)
		return pnr_fail(err, EFBIG, PNR_E_TOO_LARGE, PNR_FMT("cannot read %s", path),
				PNR_FMT("it is larger than %d MiB", PNR_FSTAB_MAX_SIZE >> 20),
				"make sure that it is an fstab");
	return r < 0 ? pnr_fail_errno(err, r, PNR_FMT("cannot read %s", path)) : 0;
}

static int check(const struct cli_call *call, const char *path, json_object **ret,
		 struct pnr_error *err)
{
	PNR_AUTO(text) struct pnr_text text = { 0 };
	PNR_AUTO(fstab) struct pnr_fstab fstab = { 0 };
	PNR_AUTO(fstab_review) struct pnr_fstab_review review = { 0 };

	if (read_fstab(path, &text, err) < 0 || pnr_fstab_parse(&text, &fstab, err) < 0 ||
	    pnr_fstab_review(&fstab, &review, err) < 0)
		return -EINVAL;
	*ret = json_object_new_object();
	pnr_json_set_string(*ret, "file", path);
	pnr_json_set_int(*ret, "entries", (int64_t)fstab.count);
	describe(&review, *ret);
	cli_print(call, *ret, print_review);
	return pnr_json_int(*ret, "errors") ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int run(struct cli_call *call, json_object **ret, struct pnr_error *err)
{
	const char *file = cli_value(call, "check");

	if (file && (call->argument_count || call->given_count > 1))
		return cli_usage_error(call, "--check takes one file, and nothing else", err);
	if (file)
		return check(call, file, ret, err);
	if (call->argument_count != 2)
		return cli_usage_error(call, "it needs an ID and SERVER:/EXPORT, or --check FILE",
				       err);
	return generate(call, ret, err);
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
