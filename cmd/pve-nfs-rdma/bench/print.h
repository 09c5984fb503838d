/* A benchmark's result for people. The terminal and the page share the words and the table. */
#pragma once

#include "bench/bench.h"
#include "bench/result.h"
#include "cmd/cli/terminal.h"

/* Gives a bar on a terminal, and otherwise a line for each step. */
pnr_bench_watch_fn *bench_progress_start(struct pnr_ctx *ctx);
void bench_progress_end(void);

void bench_print_text(json_object *result);
/* One page that needs no other file and runs no script. */
void bench_format_html(json_object *result, struct pnr_text *page);

/* These give text that lives until the end of the enclosing block. */
#define BENCH_BUFFER_SIZE 64
#define BENCH_COUNT(number) bench_count((char[BENCH_BUFFER_SIZE]){ 0 }, number)
#define BENCH_TIME(ms) bench_time((char[BENCH_BUFFER_SIZE]){ 0 }, ms)
#define BENCH_FIGURE(reference, key) bench_figure((char[BENCH_BUFFER_SIZE]){ 0 }, reference, key)
#define BENCH_RATE(bytes) PNR_FMT("%s/s", CLI_SIZE(bytes))
/* "12,345" */
char *bench_count(char buffer[BENCH_BUFFER_SIZE], double number);
/* "0.25 ms", "12.5 ms", "125 ms" */
char *bench_time(char buffer[BENCH_BUFFER_SIZE], double ms);
/* The member @key of a result's "reference", with its unit: "0.50 ms", "32,000 IOPS" */
char *bench_figure(char buffer[BENCH_BUFFER_SIZE], json_object *reference, const char *key);
const char *bench_plural(int64_t count);

/* Where the pieces of a list or a table go. */
struct bench_sink {
	void (*put)(void *data, const char *label, const char *text, enum cli_colour colour);
	void *data;
};

static inline void bench_put(const struct bench_sink *sink, const char *label, const char *text)
{
	sink->put(sink->data, label, text, CLI_PLAIN);
}

/* What was measured, where and how. */
void bench_facts(json_object *result, const struct bench_sink *sink);
/* What follows from the figures. */
void bench_conclusions(json_object *result, const struct bench_sink *sink);
/* What the table's labels mean. The long one also explains those of the page. */
void bench_legend(json_object *result, const struct bench_sink *sink);
void bench_long_legend(json_object *result, const struct bench_sink *sink);
/*
 * The cells of the table's row for @item, a result of @job; every row has the same labels. One
 * that starts with '>' is that of a column of numbers.
 */
void bench_row(json_object *result, json_object *job, json_object *item,
	       const struct bench_sink *sink);
/* Two of those cells. Without @job, the verdict leaves out the rank. */
void bench_verdict(json_object *job, json_object *item, const struct bench_sink *sink);
void bench_versus_flash(json_object *item, const struct bench_sink *sink);

/* The "reference" of the job's first result, or NULL; and whether any job has one. */
json_object *bench_job_reference(json_object *job);
bool bench_has_reference(json_object *result);
