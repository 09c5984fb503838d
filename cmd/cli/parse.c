/* From argv to a command's run(), or to its help. */
#include <ctype.h>
#include <signal.h>

#include "cmd/cli/words.h"
#include "config.h"

#define MAX_TIMEOUT_SECONDS 86400
#define HELP_COLUMN 31

static void print_row(const char *label, const char *text)
{
	if (strlen(label) > HELP_COLUMN - 4)
		printf("  %s\n%*s%s\n", label, HELP_COLUMN, "", text);
	else
		printf("  %-*s%s\n", HELP_COLUMN - 2, label, text);
}

static void print_program_help(const char *program, const char *summary,
			       const struct cli_command *const commands[])
{
	printf("Usage: %s COMMAND [OPTION...]\n\n%s.\n\nCommands:\n", program, summary);
	for (; *commands; commands++)
		print_row(PNR_FMT("%s %s", (*commands)->name, (*commands)->arguments ?: ""),
			  (*commands)->summary);
	printf("\n'%s help COMMAND' shows a command's options, and an example.\n", program);
}

static void print_command_help(const struct cli_parser *parser, const struct cli_call *call)
{
	const struct cli_command *command = call->command;

	printf("Usage: %s %s%s[OPTION...]\n\n%s.\n\n", call->program, command->arguments ?: "",
	       command->arguments ? " " : "", command->summary);
	if (command->details)
		printf("%s\n\n", command->details);
	printf("Options:\n");
	for (unsigned i = 0; i < parser->count; i++) {
		const struct cli_option *option = parser->declared[i];
		const char *letter = cli_letter(option) ? PNR_FMT("-%c, ", cli_letter(option)) : "";

		print_row(PNR_FMT("%s--%s %s", letter, option->name, option->value ?: ""),
			  option->help);
	}
	if (command->more_formats)
		printf("\nMore output formats: %s\n", command->more_formats);
	printf("\nExample: %s %s\n", call->program, command->example);
}

static void check_action(struct cli_parser *parser, const struct cli_call *call)
{
	const char *usage = call->command->arguments ?: "", *nearest = NULL;
	const char *actions = PNR_FMT("%.*s", (int)strcspn(usage, " "), usage);
	char *rest = PNR_FMT("%s", actions);

	if (!islower((unsigned char)usage[0]) || !call->argument_count)
		return;

	const char *typed = call->arguments[0];

	for (const char *action; (action = strsep(&rest, "|"));) {
		if (pnr_equal(action, typed))
			return;
		nearest = cli_nearer(typed, nearest, action);
	}
	cli_note_mistake(
		parser, PNR_FMT("it needs %s, not '%.100s'%s", actions, typed, PNR_IS_IT(nearest)));
}

/* The @formats are not shown as a list, which would look like a value to type. */
static void refuse_format(struct cli_parser *parser, const char *typed, const char *formats)
{
	PNR_AUTO(text) struct pnr_text choice = { 0 };

	for (char *rest = PNR_FMT("%s", formats), *name; (name = strsep(&rest, ","));)
		pnr_text_join(&choice, rest ? ", " : " or ", name);
	cli_note_mistake(parser, PNR_FMT("there is no output format '%.100s'; give only one: %s",
					 typed, pnr_text_string(&choice)));
}

static void check_call(struct cli_parser *parser, const struct cli_call *call)
{
	const struct cli_command *command = call->command;
	const char *formats = command->more_formats ? PNR_FMT("text,json,%s", command->more_formats)
						    : "text,json";

	if (!pnr_list_has(formats, call->format))
		refuse_format(parser, call->format, formats);
	check_action(parser, call);
	if (call->argument_count < command->min_arguments)
		cli_note_mistake(parser, PNR_FMT("it needs %s", command->arguments));
	if (call->argument_count > command->max_arguments)
		cli_note_mistake(parser,
				 PNR_FMT("'%.100s' is one argument too many, as it takes %s%s",
					 call->arguments[command->max_arguments],
					 command->max_arguments
						 ? PNR_FMT("at most %u", command->max_arguments)
						 : "none",
					 parser->after_list
						 ? "; the items of a list are joined by commas"
						 : ""));
}

static unsigned timeout_ms(struct cli_parser *parser)
{
	char *end;

	if (!parser->timeout)
		return 0;

	double seconds = strtod(parser->timeout, &end);

	if ((!*end || pnr_equal(end, "s")) && seconds >= 0.001 && seconds <= MAX_TIMEOUT_SECONDS)
		return (unsigned)(seconds * 1000 + 0.5);
	cli_note_mistake(parser, PNR_FMT("--timeout takes seconds, above 0 and up to %d, not '%s'",
					 MAX_TIMEOUT_SECONDS, parser->timeout));
	return 0;
}

static int print_version(void)
{
	printf("pve-nfs-rdma %s\n", PNR_VERSION);
	return EXIT_SUCCESS;
}

/* Printing our version and succeeding would look as if the storage had been made. */
static bool means_nfs_version(const struct cli_parser *parser, const struct cli_call *call)
{
	for (unsigned i = 0; parser->version && call->argument_count && i < parser->count; i++)
		if (pnr_equal(parser->declared[i]->name, "nfs-version"))
			return true;
	return false;
}

static int run_command(struct cli_call *call, char **words, json_object **ret,
		       struct pnr_error *err)
{
	PNR_AUTO(parser) struct cli_parser parser = { call };
	PNR_AUTO(ctx) struct pnr_ctx *ctx = NULL;

	cli_parse_words(&parser, words);
	if (!parser.help && means_nfs_version(&parser, call))
		return cli_usage_error(call,
				       "--version shows the version of this program; for "
				       "that of NFS, give '--nfs-version 4.1'",
				       err);
	if (parser.help || parser.version) {
		if (parser.help)
			print_command_help(&parser, call);
		else
			print_version();
		return pnr_equal(call->format, "nagios") ? CLI_EXIT_NAGIOS_UNKNOWN : EXIT_SUCCESS;
	}
	check_call(&parser, call);

	unsigned timeout = timeout_ms(&parser);

	if (parser.mistake[0])
		return cli_usage_error(call, parser.mistake, err);

	const char *root = cli_value(call, "root");
	int r = pnr_ctx_new(root, &ctx);

	if (r < 0)
		return pnr_fail(err, -r, PNR_E_USAGE,
				PNR_FMT("cannot use '%s' as the root", root ?: "/"), strerror(-r),
				"give --root a directory that exists");
	pnr_ctx_set_timeout(ctx, timeout);
	pnr_ctx_set_log(ctx, cli_log, &parser.verbose);
	call->ctx = ctx;
	if (parser.overruled.length)
		pnr_log(ctx, LOG_WARNING,
			"ignored %s: of an option that is given twice, the last value counts",
			parser.overruled.data);
	return call->command->run(call, ret, err);
}

static const struct cli_command *find_command(const struct cli_command *const commands[],
					      const char *name)
{
	while (*commands && !pnr_equal((*commands)->name, name))
		commands++;
	return *commands;
}

static int refuse_command(struct cli_call *call, const struct cli_command *const commands[],
			  char **words, struct pnr_error *err)
{
	const char *typed = words[0], *later = NULL, *nearest = NULL;

	for (; *words; words++) {
		const char *format = pnr_equal(*words, "--output-format")
					     ? words[1]
					     : pnr_after(*words, "--output-format=");

		if (pnr_equal(*words, "--json") || (format && strcasecmp(format, "json") == 0))
			PNR_COPY(call->format, "json");
		if (!later && find_command(commands, *words))
			later = *words;
	}
	for (; *commands; commands++)
		nearest = cli_nearer(typed, nearest, (*commands)->name);
	return cli_usage_error(
		call,
		typed[0] == '-'
			? PNR_FMT("a command must come first, as in '%s %s %.100s'", call->program,
				  later ?: "COMMAND", typed)
			: PNR_FMT("there is no command '%.100s'%s", typed, PNR_IS_IT(nearest)),
		err);
}

/* Without any words there is help too, but the status tells a script that nothing was done. */
static int dispatch(struct cli_call *call, const char *summary,
		    const struct cli_command *const commands[], char **words, json_object **ret,
		    struct pnr_error *err)
{
	bool wants_help =
		!words[0] || (commands[0]->name && pnr_list_has("--help,-help,-h,help", words[0]));
	int help_status = words[0] ? EXIT_SUCCESS : CLI_EXIT_USAGE;

	call->command = commands[0];
	if (commands[0]->name) {
		words += wants_help && words[0];
		if (wants_help &&
		    (!words[0] || words[0][0] == '-' || pnr_equal(words[0], "help"))) {
			print_program_help(call->program, summary, commands);
			return help_status;
		}
		if (pnr_list_has("--version,-version,-V,version", words[0]))
			return print_version();
		call->command = find_command(commands, words[0]);
		if (!call->command)
			return refuse_command(call, commands, words, err);
		PNR_COPY(call->program, PNR_FMT("%s %s", call->program, *words++));
	}
	if (!wants_help)
		return run_command(call, words, ret, err);
	run_command(call, (char *[]){ PNR_FMT("--help"), NULL }, ret, err);
	return help_status;
}

static void ignore_signal(int number)
{
	(void)number;
}

int cli_main(const char *program, const char *summary, const struct cli_command *const commands[],
	     int argc, char **argv)
{
	PNR_AUTO(json) json_object *result = NULL;
	struct cli_call call = { .format = "text" };
	struct pnr_error err;

	PNR_COPY(call.program, program);
	/* A reader that went away must not stop a change half way. A handler is not inherited. */
	signal(SIGPIPE, ignore_signal);
	signal(SIGCHLD, SIG_DFL);

	int status = dispatch(&call, summary, commands, argv + (argc > 0), &result, &err);

	if (status < 0)
		status = cli_fail(&call, NULL, &err);
	if (fflush(stdout) == 0 && !ferror(stdout))
		return status;
	if (errno != EPIPE)
		fprintf(stderr, "error: cannot write the result: %s\n", strerror(errno));
	return status ? status : EXIT_FAILURE;
}

const char *cli_value(const struct cli_call *call, const char *name)
{
	for (unsigned i = call->given_count; i-- > 0;)
		if (pnr_equal(call->given[i].name, name))
			return call->given[i].value;
	return NULL;
}

int cli_number(const struct cli_call *call, const char *name, unsigned min, unsigned max,
	       unsigned *value, struct pnr_error *err)
{
	const char *text = cli_value(call, name);

	if (!text || pnr_parse_number(text, min, max, value))
		return 0;
	return pnr_fail(err, EINVAL, PNR_E_USAGE, PNR_FMT("cannot use '%s' for --%s", text, name),
			"it is out of range, or not a whole number",
			PNR_FMT("give a number from %u to %u", min, max));
}

int cli_usage_error(const struct cli_call *call, const char *cause, struct pnr_error *err)
{
	const char *see = PNR_FMT("see '%s --help'", call->program);

	return pnr_fail(err, EINVAL, PNR_E_USAGE, PNR_FMT("cannot run '%s'", call->program), cause,
			call->command ? PNR_FMT("write it like '%s %s', or %s", call->program,
						call->command->example, see)
				      : see);
}
