/* status --watch */
#include <time.h>

#include "cmd/pve-nfs-rdma/commands.h"
#include "status/status.h"

#define DEFAULT_SECONDS 2
#define MAX_SECONDS 3600

static void add_cell(struct cli_table *table, json_object *io, const char *key, int decimals)
{
	cli_table_cell(table, CLI_PLAIN,
		       pnr_json_get(io, key) ? PNR_FMT("%.*f", decimals, pnr_json_number(io, key))
					     : "");
}

static bool is_shared(json_object *storage)
{
	return pnr_json_length(pnr_json_get(storage, "counted_with"));
}

static void explain_mark(json_object *storage)
{
	PNR_AUTO(text) struct pnr_text names = { 0 };

	PNR_JSON_EACH(name, pnr_json_get(storage, "counted_with"))
		pnr_text_join(&names, ", ", json_object_get_string(name));
	printf("* The figures of %s include the I/O of %s.\n", pnr_json_string(storage, "id"),
	       pnr_text_string(&names));
}

static void add_row(struct cli_table *table, json_object *storage, const char *kind)
{
	json_object *io = pnr_json_get(storage, kind);

	cli_table_cell(table, CLI_PLAIN, pnr_json_string(storage, "id"));
	cli_table_cell(table, CLI_PLAIN, pnr_json_string(storage, "state"));
	cli_table_cell(table, CLI_PLAIN, PNR_FMT("%s%s", kind, is_shared(storage) ? "*" : ""));
	add_cell(table, io, "iops", 0);
	cli_table_cell(table, CLI_PLAIN,
		       io ? PNR_FMT("%s/s", CLI_SIZE(pnr_json_number(io, "bytes_per_second")))
			  : "");
	add_cell(table, io, "node_ms", 2);
	add_cell(table, io, "server_ms", 2);
}

static void print_text(json_object *sample)
{
	struct cli_table table = { 0 };
	time_t moment = pnr_json_int(sample, "time");
	char when[32];

	if (!pnr_json_length(pnr_json_get(sample, "storages"))) {
		puts(STATUS_NO_STORAGE);
		return;
	}
	strftime(when, sizeof(when), "%T", localtime(&moment));
	puts(when);
	cli_table_heading(&table, "ID,STATE,I/O,>IOPS,>THROUGHPUT,>MS ON NODE,>MS FOR SERVER");
	PNR_JSON_EACH(storage, pnr_json_get(sample, "storages")) {
		add_row(&table, storage, "read");
		add_row(&table, storage, "write");
	}
	cli_table_finish(&table);
	PNR_JSON_EACH(storage, pnr_json_get(sample, "storages"))
		if (is_shared(storage))
			explain_mark(storage);
	putchar('\n');
}

int status_watch(const struct cli_call *call, struct pnr_error *err)
{
	PNR_AUTO(watch)
	struct pnr_watch watch = { call->ctx, (const char *const *)call->arguments,
				   call->argument_count };
	unsigned seconds = DEFAULT_SECONDS, count = 0;

	if (cli_number(call, "interval", 1, MAX_SECONDS, &seconds, err) < 0 ||
	    cli_number(call, "count", 1, INT_MAX, &count, err) < 0)
		return -EINVAL;
	for (unsigned long taken = 0;; taken++) {
		PNR_AUTO(json) json_object *sample = NULL;

		if (pnr_watch_sample(&watch, &sample, err) < 0)
			return -EINVAL;
		if (taken && pnr_equal(call->format, "json"))
			puts(json_object_to_json_string_ext(sample, JSON_C_TO_STRING_PLAIN));
		else if (taken)
			print_text(sample);
		if (fflush(stdout) != 0 || (count && taken == count))
			return ferror(stdout) ? EXIT_FAILURE : EXIT_SUCCESS;
		pnr_sleep_until(watch.sampled + 1000LL * seconds);
	}
}
