/* status --watch */
#pragma once

#include "cmd/cli/cli.h"

/* Returns the exit status. */
int status_watch(const struct cli_call *call);
