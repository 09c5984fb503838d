/* Text for people: colour, messages and tables. */
#pragma once

#include <stdio.h>

#include "base/error.h"

enum cli_colour {
	CLI_PLAIN,
	CLI_BOLD,
	CLI_RED,
	CLI_GREEN,
	CLI_YELLOW,
};

/* Colour appears only on a terminal without NO_COLOR. */
void cli_print_coloured(FILE *stream, enum cli_colour colour, const char *text);
void cli_print_error(FILE *stream, const struct pnr_error *err);
/* A pnr_log_fn that writes to stderr. @verbose points to a bool. */
void cli_log(void *verbose, int priority, const char *message);

#define CLI_MAX_COLUMNS 16

struct cli_cell {
	char *text;
	enum cli_colour colour;
};

/* Start from { 0 }, then add the heading. */
struct cli_table {
	struct cli_cell *items;
	size_t count;
	size_t columns;
	bool right_aligned[CLI_MAX_COLUMNS];
};

/* @titles are joined by commas. A title that starts with '>' aligns its column to the right. */
void cli_table_heading(struct cli_table *table, const char *titles);
/* Cells fill the rows from left to right. An empty one is shown as "-". */
void cli_table_cell(struct cli_table *table, enum cli_colour colour, const char *text);
/* Prints to stdout, and frees the cells. */
void cli_table_finish(struct cli_table *table);

/* "1.5 GiB", in a buffer that lives until the end of the enclosing block. */
#define CLI_SIZE(bytes) cli_format_size((char[16]){ 0 }, bytes)
char *cli_format_size(char buffer[16], double bytes);
