#pragma once

#include "cmd/cli/cli.h"

void cli_print_program_help(const char *program, const char *summary,
			    const struct cli_command *const commands[]);
void cli_print_command_help(const struct cli_call *call);
