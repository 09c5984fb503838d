#pragma once

#include "cmd/cli/cli.h"

/* Reviews the fstab at @path, or on standard input for "-". Returns the exit status. */
int check_fstab(const struct cli_call *call, const char *path);
