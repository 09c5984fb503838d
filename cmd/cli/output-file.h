/* Files that a flag names for a command to write. */
#pragma once

#include <limits.h>

#include "cmd/cli/cli.h"

/* Where @path leads, if a file can be put there. */
int cli_find_output(const char *path, char ret[PATH_MAX], struct pnr_error *err);
/* The same for the value of @flag, if it is given. A slip in a name must show before the work. */
int cli_check_output(const struct cli_call *call, const char *flag, struct pnr_error *err);
