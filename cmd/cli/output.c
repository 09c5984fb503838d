/* Results and errors, in the format that was asked for, and the files that flags name. */
#include <sys/stat.h>

#include "base/path.h"
#include "cmd/cli/cli.h"

int cli_print(const struct cli_call *call, json_object *result,
	      void (*print_text)(json_object *result))
{
	if (pnr_equal(call->format, "json"))
		puts(pnr_json_format(result));
	else
		print_text(result);
	return !pnr_json_get(result, "ok") || pnr_json_bool(result, "ok") ? EXIT_SUCCESS
									  : EXIT_FAILURE;
}

int cli_fail(const struct cli_call *call, json_object *result, const struct pnr_error *err)
{
	if (pnr_equal(call->format, "nagios")) {
		printf("NFS-RDMA UNKNOWN - %s: %s\n", err->what, err->cause);
		return CLI_EXIT_NAGIOS_UNKNOWN;
	}
	if (pnr_equal(call->format, "json")) {
		PNR_AUTO(json) json_object *failure = pnr_json_merge(result, NULL);

		pnr_json_set_error(failure, "error", err);
		puts(pnr_json_format(failure));
	} else {
		cli_print_error(stderr, err);
	}
	return PNR_ERROR_IS(err, PNR_E_USAGE) ? CLI_EXIT_USAGE : EXIT_FAILURE;
}

int cli_find_output(const char *path, char ret[PATH_MAX], struct pnr_error *err)
{
	const char *what = PNR_FMT("cannot write '%s'", path);
	char folder[PATH_MAX] = ".";
	struct stat status;

	if (!*path || (stat(path, &status) == 0 && !S_ISREG(status.st_mode)))
		return pnr_fail(err, EINVAL, PNR_E_USAGE, what, "it is not a plain file",
				"give a file's name");
	if (!realpath(path, ret))
		pnr_copy(ret, PATH_MAX, path);
	if (strchr(ret, '/')) {
		PNR_COPY(folder, ret);
		pnr_path_to_parent(folder);
	}
	if (access(folder, W_OK) == 0)
		return 0;
	return errno == ENOENT
		       ? pnr_fail(err, ENOENT, PNR_E_SYSTEM, what, strerror(ENOENT),
				  PNR_FMT("create the directory %s, or choose another", folder))
		       : pnr_fail_errno(err, errno, what);
}

int cli_check_output(const struct cli_call *call, const char *flag, struct pnr_error *err)
{
	char path[PATH_MAX];

	return cli_value(call, flag) ? cli_find_output(cli_value(call, flag), path, err) : 0;
}
