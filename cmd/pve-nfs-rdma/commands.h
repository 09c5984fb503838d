/* The subcommands. Each has a file of its own, which parses, calls the library and prints. */
#pragma once

#include "cmd/cli/cli.h"

extern const struct cli_command cmd_scan, cmd_add, cmd_set, cmd_list, cmd_remove, cmd_status,
	cmd_switch, cmd_abandon, cmd_release, cmd_doctor, cmd_bench, cmd_tune, cmd_shim, cmd_hook;
