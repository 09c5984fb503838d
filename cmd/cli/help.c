#include "cmd/cli/help.h"

#include <stdio.h>

#include "cmd/cli/words.h"

#define HELP_COLUMN 31

static void print_row(const char *label, const char *text)
{
	if (strlen(label) > HELP_COLUMN - 4)
		printf("  %s\n%*s%s\n", label, HELP_COLUMN, "", text);
	else
		printf("  %-*s%s\n", HELP_COLUMN - 2, label, text);
}

static const char *or_nothing(const char *text)
{
	return text ? text : "";
}

void cli_print_program_help(const char *program, const char *summary,
			    const struct cli_command *const commands[])
{
	printf("Usage: %s COMMAND [OPTION...]\n\n%s.\n\nCommands:\n", program, summary);
	for (; *commands; commands++)
		print_row(PNR_FMT("%s %s", (*commands)->name, or_nothing((*commands)->arguments)),
			  (*commands)->summary);
	printf("\n'%s help COMMAND' shows a command's options, and an example.\n", program);
}

static void print_options(const struct cli_option *option)
{
	for (; option && option->name; option++)
		print_row(PNR_FMT("%s--%s %s",
				  cli_letter(option) ? PNR_FMT("-%c, ", cli_letter(option)) : "",
				  option->name, or_nothing(option->value)),
			  option->help);
}

void cli_print_command_help(const struct cli_call *call)
{
	const struct cli_command *command = call->command;

	printf("Usage: %s %s%s[OPTION...]\n\n%s.\n\n", call->program,
	       or_nothing(command->arguments), command->arguments && *command->arguments ? " " : "",
	       command->summary);
	if (command->details)
		printf("%s\n\n", command->details);
	printf("Options:\n");
	print_options(command->options);
	print_options(cli_common_options);
	if (command->more_formats)
		printf("\nMore output formats: %s\n", command->more_formats);
	if (command->example)
		printf("\nExample: %s %s\n", call->program, command->example);
}
