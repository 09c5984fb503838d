/* From argv to a command's run(). */
#include <ctype.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "cmd/cli/help.h"
#include "cmd/cli/suggest.h"
#include "cmd/cli/terminal.h"
#include "cmd/cli/words.h"
#include "config.h"

#define MAX_TIMEOUT_SECONDS 86400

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

static int run_command(struct cli_call *call, char **words)
{
	PNR_AUTO(parser) struct cli_parser parser = { 0 };
	PNR_AUTO(ctx) struct pnr_ctx *ctx = NULL;
	struct pnr_error err;

	cli_parse_words(&parser, call, words);
	if (!parser.help && means_nfs_version(&parser, call))
		return cli_usage_error(call, "--version shows the version of this program; for "
					     "that of NFS, give '--nfs-version 4.1'");
	if (parser.help || parser.version) {
		if (parser.help)
			cli_print_command_help(call);
		else
			print_version();
		return pnr_equal(call->format, "nagios") ? CLI_EXIT_NAGIOS_UNKNOWN : EXIT_SUCCESS;
	}
	check_call(&parser, call);

	unsigned timeout = timeout_ms(&parser);

	if (parser.mistake[0])
		return cli_usage_error(call, parser.mistake);

	const char *root = cli_value(call, "root");
	int r = pnr_ctx_new(root, &ctx);

	if (r < 0) {
		pnr_fail(&err, -r, PNR_E_USAGE,
			 PNR_FMT("cannot use '%s' as the root", root ? root : "/"), strerror(-r),
			 "give --root a directory that exists");
		return cli_fail(call, &err);
	}
	pnr_ctx_set_timeout(ctx, timeout);
	pnr_ctx_set_log(ctx, cli_log, &parser.verbose);
	call->ctx = ctx;
	if (parser.overruled.length)
		pnr_log(ctx, LOG_WARNING,
			"ignored %s: of an option that is given twice, the last value counts",
			parser.overruled.data);
	return call->command->run(call);
}

static const struct cli_command *find_command(const struct cli_command *const commands[],
					      const char *name)
{
	while (*commands && !pnr_equal((*commands)->name, name))
		commands++;
	return *commands;
}

static int refuse_command(const char *program, const struct cli_command *const commands[],
			  char **words)
{
	struct cli_call call = { .program = program, .format = "text" };
	const char *typed = words[0], *later = NULL, *nearest = NULL;

	for (; *words; words++) {
		const char *format = pnr_equal(*words, "--output-format")
					     ? words[1]
					     : pnr_after(*words, "--output-format=");

		if (pnr_equal(*words, "--json") || (format && strcasecmp(format, "json") == 0))
			PNR_COPY(call.format, "json");
		if (!later && find_command(commands, *words))
			later = *words;
	}
	if (typed[0] == '-')
		return cli_usage_error(&call,
				       PNR_FMT("a command must come first, as in '%s %s %.100s'",
					       program, later ?: "COMMAND", typed));
	for (; *commands; commands++)
		nearest = cli_nearer(typed, nearest, (*commands)->name);
	return cli_usage_error(
		&call, PNR_FMT("there is no command '%.100s'%s", typed, PNR_IS_IT(nearest)));
}

/* Without any words there is help too, but the status tells a script that nothing was done. */
static int dispatch(const char *program, const char *summary,
		    const struct cli_command *const commands[], char **words)
{
	struct cli_call call = { .program = program, .command = commands[0], .format = "text" };
	bool wants_help =
		!words[0] || (commands[0]->name && pnr_list_has("--help,-help,-h,help", words[0]));
	int help_status = words[0] ? EXIT_SUCCESS : CLI_EXIT_USAGE;

	if (commands[0]->name) {
		words += wants_help && words[0];
		if (wants_help &&
		    (!words[0] || words[0][0] == '-' || pnr_equal(words[0], "help"))) {
			cli_print_program_help(program, summary, commands);
			return help_status;
		}
		if (pnr_list_has("--version,-version,-V,version", words[0]))
			return print_version();
		call.command = find_command(commands, words[0]);
		if (!call.command)
			return refuse_command(program, commands, words);
		words++;
	}

	const char *name = call.command->name;

	call.program = PNR_FMT("%s%s%s", program, name ? " " : "", name ?: "");
	if (!wants_help)
		return run_command(&call, words);
	cli_print_command_help(&call);
	return help_status;
}

static void ignore_signal(int number)
{
	(void)number;
}

int cli_main(const char *program, const char *summary, const struct cli_command *const commands[],
	     int argc, char **argv)
{
	/* A reader that went away must not stop a change half way. A handler is not inherited. */
	signal(SIGPIPE, ignore_signal);
	signal(SIGCHLD, SIG_DFL);

	int status = dispatch(program, summary, commands, argv + (argc > 0));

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
