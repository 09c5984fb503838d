#include "cmd/cli/output-file.h"

#include <sys/stat.h>

#include "base/path.h"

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
