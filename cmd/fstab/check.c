#include "cmd/fstab/check.h"

#include <inttypes.h>

#include "base/array.h"
#include "base/file.h"
#include "cmd/cli/terminal.h"
#include "fstab-gen/review.h"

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

int check_fstab(const struct cli_call *call, const char *path)
{
	PNR_AUTO(text) struct pnr_text text = { 0 };
	PNR_AUTO(fstab) struct pnr_fstab fstab = { 0 };
	PNR_AUTO(fstab_review) struct pnr_fstab_review review = { 0 };
	PNR_AUTO(json) json_object *result = json_object_new_object();
	struct pnr_error err;

	if (read_fstab(path, &text, &err) < 0 || pnr_fstab_parse(&text, &fstab, &err) < 0 ||
	    pnr_fstab_review(&fstab, &review, &err) < 0)
		return cli_fail(call, &err);
	pnr_json_set_string(result, "file", path);
	pnr_json_set_int(result, "entries", (int64_t)fstab.count);
	describe(&review, result);
	cli_print(call, result, print_review);
	return pnr_json_int(result, "errors") ? EXIT_FAILURE : EXIT_SUCCESS;
}
