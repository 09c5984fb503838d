/* What our programs share: one declaration per command and option drives parsing and help. */
#pragma once

#include "base/cleanup.h"
#include "base/ctx.h"
#include "base/json.h"
#include "cmd/cli/terminal.h"

#define CLI_EXIT_USAGE 2
#define CLI_EXIT_NAGIOS_UNKNOWN 3
#define CLI_MAX_GIVEN 64
#define CLI_ANY_NUMBER (~0U)

struct cli_option {
	const char *name;
	/* Its placeholder in the help; NULL for a switch. The values of a "LIST" add up. */
	const char *value;
	const char *help;
	bool repeats; /* the command reads each occurrence */
};

/* Advice for options that the command lacks, and that people try. */
struct cli_hint {
	const char *names; /* joined by commas */
	const char *advice;
};

/* A command line, parsed. */
struct cli_call {
	char program[64]; /* "pve-nfs-rdma add" */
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
	/*
	 * Prints its result and returns the exit status, or returns a negative errno to have @err
	 * reported. It may keep its result in *@ret, which the caller frees.
	 */
	int (*run)(struct cli_call *call, json_object **ret, struct pnr_error *err);
};

/* All of main(). @commands ends with NULL. */
int cli_main(const char *program, const char *summary, const struct cli_command *const commands[],
	     int argc, char **argv);

/* The value given for an option, or NULL. */
const char *cli_value(const struct cli_call *call, const char *name);
/* Leaves @value alone if the option was not given. */
int cli_number(const struct cli_call *call, const char *name, unsigned min, unsigned max,
	       unsigned *value, struct pnr_error *err);
/* Fills in @err with @cause and the command's example, and returns -EINVAL. */
int cli_usage_error(const struct cli_call *call, const char *cause, struct pnr_error *err);

/*
 * Prints @result as JSON if that was asked for, or else through @print_text. Returns the exit
 * status that goes with it: a failure if its "ok" is false.
 */
int cli_print(const struct cli_call *call, json_object *result,
	      void (*print_text)(json_object *result));
/* Reports @err, as JSON beside the members of any @result. Returns the exit status for it. */
int cli_fail(const struct cli_call *call, json_object *result, const struct pnr_error *err);

/* Where @path leads, if a file can be put there. */
int cli_find_output(const char *path, char ret[PATH_MAX], struct pnr_error *err);
/* The same for the value of @flag, if it is given. A slip in a name must show before the work. */
int cli_check_output(const struct cli_call *call, const char *flag, struct pnr_error *err);
