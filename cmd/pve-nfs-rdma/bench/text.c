#include "cmd/pve-nfs-rdma/bench/print.h"

#define LABEL_WIDTH 12
#define TEXT_WIDTH 88

/* The bytes of @text that go on one line. */
static int line_length(const char *text)
{
	size_t length = strlen(text);
	const char *space = length > TEXT_WIDTH ? memrchr(text, ' ', TEXT_WIDTH + 1) : NULL;

	return (int)(space ? (size_t)(space - text) : length);
}

static void print_labelled(void *data, const char *label, const char *text, enum cli_colour colour)
{
	(void)data;
	cli_print_coloured(stdout, colour ? colour : CLI_BOLD, PNR_FMT("%-*s", LABEL_WIDTH, label));
	for (int length; text[length = line_length(text)]; text += length + 1)
		printf("%.*s\n%*s", length, text, LABEL_WIDTH, "");
	puts(text);
}

static void add_title(void *table, const char *label, const char *text, enum cli_colour colour)
{
	(void)text, (void)colour;
	cli_table_heading(table, label);
}

static void add_cell(void *table, const char *label, const char *text, enum cli_colour colour)
{
	(void)label;
	cli_table_cell(table, colour, text);
}

void bench_print_text(json_object *result)
{
	const struct bench_sink lines = { print_labelled };
	struct cli_table table = { 0 };

	bench_facts(result, &lines);
	putchar('\n');
	bench_row(result, NULL, NULL, &(struct bench_sink){ add_title, &table });
	PNR_JSON_EACH(job, pnr_json_get(result, "jobs"))
		PNR_JSON_EACH(item, pnr_json_get(job, "results"))
			bench_row(result, job, item, &(struct bench_sink){ add_cell, &table });
	cli_table_finish(&table);
	putchar('\n');
	bench_conclusions(result, &lines);
	putchar('\n');
	bench_legend(result, &lines);
}
