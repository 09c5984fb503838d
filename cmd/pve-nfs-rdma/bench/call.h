/* What bench and tune share: their flags, and the files that they write. */
#pragma once

#include "bench/bench.h"
#include "cmd/cli/cli.h"

/* clang-format off */
#define BENCH_COMMON_OPTIONS \
	{ "jobs", "LIST", "run only these jobs, joined by commas" }, \
	{ "runtime", "SECONDS", "how long each job runs" }, \
	{ "size", "SIZE", "the size of all test files together, such as 64G" }, \
	{ "repeat", "N", "how often each job runs; repeated runs show the noise" }, \
	{ "options", "LIST", "options for temporary mounts, joined by commas" }, \
	{ "transport", "NAME", "the transport of temporary mounts: rdma, prefer-rdma or tcp" }, \
	{ "server-memory", "SIZE", "the server's memory, to tell whether the files fit in its cache" }, \
	{ "force", NULL, "run even if guests use the share" }, \
	{ "save", "FILE.json", "also write the result as JSON" }, \
	{ "report", "FILE.html", "also write a page with charts" }
/* clang-format on */

/* Completes @request, whose kind and profile are set, from the flags, and runs it. */
int bench_run(const struct cli_call *call, struct pnr_bench_request request, json_object **ret,
	      struct pnr_error *err);
/* Writes the files and prints the result, then @failure unless NULL. Returns the exit status. */
int bench_finish(const struct cli_call *call, json_object *result, const struct pnr_error *failure);
