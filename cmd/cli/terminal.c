#include "cmd/cli/terminal.h"

#include <sys/param.h>
#include <syslog.h>

#include "base/array.h"
#include "base/cleanup.h"

void cli_print_coloured(FILE *stream, enum cli_colour colour, const char *text)
{
	static const char *const codes[] = {
		[CLI_BOLD] = "1", [CLI_RED] = "1;31", [CLI_GREEN] = "32", [CLI_YELLOW] = "33"
	};
	const char *no_colour = getenv("NO_COLOR");

	if (colour == CLI_PLAIN || (no_colour && *no_colour) || pnr_equal(getenv("TERM"), "dumb") ||
	    !isatty(fileno(stream)))
		fputs(text, stream);
	else
		fprintf(stream, "\033[%sm%s\033[0m", codes[colour], text);
}

void cli_print_error(FILE *stream, const struct pnr_error *err)
{
	fflush(stdout);
	cli_print_coloured(stream, CLI_RED, "error:");
	fprintf(stream, " %s\n  cause: %s\n", err->what, err->cause);
	if (err->remedy[0])
		fprintf(stream, "  fix:   %s\n", err->remedy);
	fprintf(stream, "  code:  %s\n", err->code);
}

void cli_log(void *verbose, int priority, const char *message)
{
	if (priority >= LOG_DEBUG && !*(bool *)verbose)
		return;
	if (priority <= LOG_WARNING)
		cli_print_coloured(stderr, CLI_YELLOW, "warning: ");
	fprintf(stderr, "%s\n", message);
}

void cli_table_heading(struct cli_table *table, const char *titles)
{
	char *rest = PNR_FMT("%s", titles), *title;

	while (table->columns < CLI_MAX_COLUMNS && (title = strsep(&rest, ","))) {
		table->right_aligned[table->columns++] = title[0] == '>';
		cli_table_cell(table, CLI_BOLD, title + (title[0] == '>'));
	}
}

void cli_table_cell(struct cli_table *table, enum cli_colour colour, const char *text)
{
	char *copy = strdup(*text ? text : "-");
	struct cli_cell *cell = copy ? PNR_APPEND(table) : NULL;

	if (cell)
		*cell = (struct cli_cell){ copy, colour };
	else
		free(copy);
}

static int characters_in(const char *text)
{
	int count = 0;

	for (; *text; text++)
		count += (*text & 0xc0) != 0x80;
	return count;
}

void cli_table_finish(struct cli_table *table)
{
	int widths[CLI_MAX_COLUMNS] = { 0 };

	for (size_t i = 0; i < table->count; i++) {
		int *width = &widths[i % table->columns];

		*width = MAX(*width, characters_in(table->items[i].text));
	}
	for (size_t i = 0; i < table->count; i++) {
		const struct cli_cell *cell = &table->items[i];
		size_t column = i % table->columns;
		int padding = widths[column] - characters_in(cell->text);

		if (table->right_aligned[column])
			printf("%*s", padding, "");
		cli_print_coloured(stdout, cell->colour, cell->text);
		if (column + 1 == table->columns)
			printf("\n");
		else
			printf("%*s", table->right_aligned[column] ? 2 : padding + 2, "");
		free(cell->text);
	}
	free(table->items);
	*table = (struct cli_table){ 0 };
}

char *cli_format_size(char buffer[16], double bytes)
{
	static const char *const units[] = { "B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB" };
	size_t unit = 0;

	for (; bytes >= 1024 && unit + 1 < PNR_COUNT(units); unit++)
		bytes /= 1024;
	return pnr_format(buffer, 16, "%.*f %s", unit ? 1 : 0, bytes, units[unit]);
}
