/* From argv to a command's run(). */
#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "cmd/cli/help.h"
#include "cmd/cli/terminal.h"
#include "config.h"

#define MAX_OPTIONS 48
#define FIRST_LONG_VALUE 256
#define MAX_TIMEOUT_SECONDS 86400

static const struct cli_option common_options[] = {
	{ "output-format", "FORMAT", "text (the default) or json" },
	{ "json", NULL, "short for --output-format json" },
	{ "timeout", "SECONDS", "how long to wait for an answer" },
	{ "verbose", NULL, "show each step, and the commands that it equals", 'v' },
	{ "help", NULL, "show this help", 'h' },
	{ "version", NULL, "show the version" },
	{ 0 },
};

struct parser {
	const struct cli_option *declared[MAX_OPTIONS];
	struct option longs[MAX_OPTIONS + 1];
	char shorts[2 * MAX_OPTIONS + 2];
	unsigned count;

	const char *timeout;
	bool verbose, help, version;
	char mistake[256]; /* the first one */
};

static void declare(struct parser *parser, const struct cli_option *option)
{
	for (; option && option->name && parser->count < MAX_OPTIONS; option++) {
		size_t used = strlen(parser->shorts);

		parser->declared[parser->count] = option;
		parser->longs[parser->count] = (struct option){
			.name = option->name,
			.has_arg = option->value ? required_argument : no_argument,
			.val = option->letter ? option->letter
					      : FIRST_LONG_VALUE + (int)parser->count,
		};
		parser->count++;
		if (option->letter)
			pnr_format(parser->shorts + used, sizeof(parser->shorts) - used, "%c%s",
				   option->letter, option->value ? ":" : "");
	}
}

static void note_mistake(struct parser *parser, const char *mistake)
{
	if (!parser->mistake[0])
		PNR_COPY(parser->mistake, mistake);
}

static void take(struct parser *parser, struct cli_call *call, const char *name, const char *value)
{
	if (pnr_equal(name, "output-format"))
		call->format = value;
	else if (pnr_equal(name, "json"))
		call->format = "json";
	else if (pnr_equal(name, "timeout"))
		parser->timeout = value;
	else if (pnr_equal(name, "verbose"))
		parser->verbose = true;
	else if (pnr_equal(name, "help"))
		parser->help = true;
	else if (pnr_equal(name, "version"))
		parser->version = true;
	else if (call->given_count < CLI_MAX_GIVEN)
		call->given[call->given_count++] = (struct cli_given){ name, value };
	else
		note_mistake(parser, "there are too many options");
}

/* Goes on after a mistake, so that a later --json still decides how it is reported. */
static void parse_options(struct parser *parser, struct cli_call *call, int argc, char **argv)
{
	int found;

	opterr = 0;
	while ((found = getopt_long(argc, argv, parser->shorts, parser->longs, NULL)) != -1) {
		bool by_letter = optopt > 0 && optopt < FIRST_LONG_VALUE;

		if (found == ':')
			note_mistake(parser, PNR_FMT("%s needs a value", argv[optind - 1]));
		if (found == '?')
			note_mistake(parser, PNR_FMT("%s is not an option of this command",
						     by_letter ? PNR_FMT("-%c", optopt)
							       : argv[optind - 1]));
		for (unsigned i = 0; i < parser->count; i++)
			if (parser->longs[i].val == found)
				take(parser, call, parser->longs[i].name,
				     parser->declared[i]->value ? optarg : "1");
	}
	call->arguments = argv + optind;
	call->argument_count = argc - optind;
}

static void check_call(struct parser *parser, const struct cli_call *call)
{
	const struct cli_command *command = call->command;

	if (!pnr_list_has("text,json", call->format) &&
	    !pnr_list_has(command->more_formats, call->format))
		note_mistake(parser, PNR_FMT("there is no output format '%s'", call->format));
	if (call->argument_count < command->min_arguments)
		note_mistake(parser, PNR_FMT("it needs %s", command->arguments));
	if (call->argument_count > command->max_arguments)
		note_mistake(parser, PNR_FMT("'%s' is one argument too many",
					     call->arguments[command->max_arguments]));
}

static unsigned timeout_ms(struct parser *parser)
{
	char *end;

	if (!parser->timeout)
		return 0;

	double seconds = strtod(parser->timeout, &end);

	if ((!*end || pnr_equal(end, "s")) && seconds >= 0.001 && seconds <= MAX_TIMEOUT_SECONDS)
		return (unsigned)(seconds * 1000 + 0.5);
	note_mistake(parser, PNR_FMT("--timeout takes seconds, above 0 and up to %d, not '%s'",
				     MAX_TIMEOUT_SECONDS, parser->timeout));
	return 0;
}

static int print_version(void)
{
	printf("pve-nfs-rdma %s\n", PNR_VERSION);
	return EXIT_SUCCESS;
}

static int run_command(struct cli_call *call, int argc, char **argv)
{
	struct parser parser = { .shorts = ":" };
	PNR_AUTO(ctx) struct pnr_ctx *ctx = NULL;
	struct pnr_error err;

	declare(&parser, call->command->options);
	declare(&parser, common_options);
	parse_options(&parser, call, argc, argv);
	if (parser.help || parser.version) {
		if (parser.help)
			cli_print_command_help(call, common_options);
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
			 "give --root a folder that exists");
		return cli_fail(call, &err);
	}
	pnr_ctx_set_timeout(ctx, timeout);
	pnr_ctx_set_log(ctx, cli_log, &parser.verbose);
	call->ctx = ctx;
	return call->command->run(call);
}

static int refuse_command(struct cli_call *call, const struct cli_command *const commands[],
			  int argc, char **argv)
{
	for (int i = 1; i < argc; i++)
		if (pnr_equal(argv[i], "--json") || pnr_equal(argv[i], "--output-format=json") ||
		    (pnr_equal(argv[i], "--output-format") && pnr_equal(argv[i + 1], "json")))
			call->format = "json";
	if (argc < 2 || argv[1][0] == '-')
		return cli_usage_error(call, "a command must come first");
	for (; *commands; commands++)
		if (pnr_edit_distance(argv[1], (*commands)->name) <= 2)
			return cli_usage_error(call,
					       PNR_FMT("there is no command '%s'; is it '%s'?",
						       argv[1], (*commands)->name));
	return cli_usage_error(call, PNR_FMT("there is no command '%s'", argv[1]));
}

static int dispatch(const char *program, const char *summary,
		    const struct cli_command *const commands[], int argc, char **argv)
{
	struct cli_call call = { .program = program, .command = commands[0], .format = "text" };
	const char *word = argc > 1 ? argv[1] : "";
	char name[64];

	if (!commands[0]->name)
		return run_command(&call, argc, argv);
	if (pnr_list_has("--help,-h,help", word)) {
		cli_print_program_help(program, summary, commands);
		return EXIT_SUCCESS;
	}
	if (pnr_equal(word, "--version"))
		return print_version();
	for (size_t i = 0; commands[i]; i++) {
		if (pnr_equal(word, commands[i]->name)) {
			call.program = pnr_format(name, sizeof(name), "%s %s", program, word);
			call.command = commands[i];
			return run_command(&call, argc - 1, argv + 1);
		}
	}
	return refuse_command(&call, commands, argc, argv);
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

	int status = dispatch(program, summary, commands, argc, argv);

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
