/* What our programs share: one declaration per command and option drives parsing and help. */
#pragma once

#include "base/cleanup.h"
#include "base/ctx.h"
#include "base/json.h"

#define CLI_EXIT_USAGE 2
#define CLI_EXIT_NAGIOS_UNKNOWN 3
#define CLI_MAX_GIVEN 64
#define CLI_ANY_NUMBER (~0U)

struct cli_option {
	const char *name;
	/* Its placeholder in the help; NULL for a switch. The values of a "LIST" add up. */
	const char *value;
	const char *help;
	char letter;  /* optional short form */
	bool repeats; /* the command reads each occurrence */
};

/* Advice for options that the command lacks, and that people try. */
struct cli_hint {
	const char *names; /* joined by commas */
	const char *advice;
};

/* A command line, parsed. */
struct cli_call {
	const char *program; /* "pve-nfs-rdma add" */
	const struct cli_command *command;
	struct pnr_ctx *ctx; /* rooted by --root, if the command has it */
	char format[100];    /* in lower case */
	char **arguments;
	unsigned argument_count;
	/* The command's own options, each once unless it repeats. A switch has the value "1". */
	struct cli_given {
		const char *name, *value;
	} given[CLI_MAX_GIVEN];
	unsigned given_count;
};

struct cli_command {
	const char *name;      /* NULL for a program without subcommands */
	const char *arguments; /* a start such as "enable|disable" lists the actions */
	const char *summary;
	const char *details;		  /* optional, for --help */
	const char *example;		  /* what follows the program and the command */
	const struct cli_option *options; /* ends with { 0 }; optional */
	const struct cli_hint *hints;	  /* the same */
	/* Options that are newer than an abbreviation which they would make ambiguous. */
	const char *never_abbreviated;
	const char *more_formats; /* beside text and json, joined by commas; optional */
	unsigned min_arguments, max_arguments;
	bool takes_list; /* the arguments may also be joined by commas */
	/* Returns the exit status. */
	int (*run)(struct cli_call *call);
};

/* All of main(). @commands ends with NULL. */
int cli_main(const char *program, const char *summary, const struct cli_command *const commands[],
	     int argc, char **argv);

/* The value given for an option, or NULL. */
const char *cli_value(const struct cli_call *call, const char *name);
/* Leaves @value alone if the option was not given. */
int cli_number(const struct cli_call *call, const char *name, unsigned min, unsigned max,
	       unsigned *value, struct pnr_error *err);

/* Prints @result as JSON if that was asked for, or else through @print_text. */
void cli_print(const struct cli_call *call, json_object *result,
	       void (*print_text)(json_object *result));
/* Reports @err, and returns the exit status for it. */
int cli_fail(const struct cli_call *call, const struct pnr_error *err);
/* The same, but JSON output also keeps the members of @result. */
int cli_fail_with(const struct cli_call *call, json_object *result, const struct pnr_error *err);
int cli_usage_error(const struct cli_call *call, const char *cause);
