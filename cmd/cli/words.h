/* Sorts the words of a command line into options and arguments. */
#pragma once

#include "cmd/cli/cli.h"

#define CLI_MAX_OPTIONS 64

/* Start from { call }. */
struct cli_parser {
	struct cli_call *call;
	char **next; /* the words that are left */
	bool ended_with_list;
	const struct cli_option
		*declared[CLI_MAX_OPTIONS];	/* the command's, then the common ones */
	struct pnr_text lists[CLI_MAX_OPTIONS]; /* the joined values of each LIST */
	unsigned count;
	struct {
		char **items;
		size_t count;
	} items; /* of the arguments, if those are a list */

	const char *timeout;
	bool verbose, help, version;
	const char *after_list;	   /* the last argument that came right after a list */
	struct pnr_text overruled; /* options whose earlier value was replaced */
	char mistake[512];	   /* the first one */
};

/* Goes on after a mistake, so that a later --json still decides how it is reported. */
void cli_parse_words(struct cli_parser *parser, char **words);
void cli_note_mistake(struct cli_parser *parser, const char *mistake);
void pnr_drop_parser(struct cli_parser *parser);
/* pnr_nearer(), but it also knows the words that other programs have for the same thing. */
const char *cli_nearer(const char *typed, const char *best, const char *candidate);

/* The short form, or 0. As in mount(8), -o always stands for --options. */
static inline char cli_letter(const struct cli_option *option)
{
	return (char)(pnr_list_has("options,verbose,help", option->name) ? option->name[0] : 0);
}
