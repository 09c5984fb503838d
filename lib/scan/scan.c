#include "scan/scan.h"

#include "base/array.h"
#include "base/cleanup.h"
#include "base/worker.h"
#include "scan/entry.h"

#define DEFAULT_TIMEOUT_MS 5000
/* A server's child ends its own waits. This is for it to put a long list into words. */
#define BACKSTOP_MS 10000

struct target {
	const struct pnr_ctx *ctx;
	char server[PNR_SERVER_MAX + 1];
	struct pnr_survey_options options;
	pnr_deadline deadline;
	struct pnr_worker worker;
	struct pnr_error err;
};

/* An object whose "entries" has one entry for each address. */
static json_object *scan_target(const struct target *target)
{
	PNR_AUTO(surveys) struct pnr_surveys surveys = { 0 };
	json_object *result = json_object_new_object();
	json_object *entries = pnr_json_set(result, "entries", json_object_new_array());
	struct pnr_error err;

	if (pnr_survey(target->ctx, target->server, &target->options, target->deadline, &surveys,
		       &err) < 0)
		pnr_json_append(entries, pnr_scan_entry_of_failure(target->server, &err));
	PNR_EACH(survey, &surveys)
		pnr_json_append(entries, pnr_scan_entry(target->server, survey, &target->options));
	return result;
}

static int scan_in_child(const void *target, struct pnr_text *output, struct pnr_error *err)
{
	PNR_AUTO(json) json_object *result = scan_target(target);
	size_t length;
	const char *text = json_object_to_json_string_length(
		result, JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE, &length);

	if (!text)
		return pnr_fail_memory(err);
	pnr_text_append(output, text, length);
	return 0;
}

static json_object *collect(struct target *target)
{
	PNR_AUTO(text) struct pnr_text output = { 0 };

	if (pnr_worker_runs(&target->worker) &&
	    pnr_worker_finish(&target->worker, target->deadline + BACKSTOP_MS, &output,
			      &target->err) == 0)
		return pnr_json_parse(&output);

	json_object *result = json_object_new_object();

	pnr_json_append(pnr_json_set(result, "entries", json_object_new_array()),
			pnr_scan_entry_of_failure(target->server, &target->err));
	return result;
}

/* A server has failed if all of its addresses have. Returns its first error then, or NULL. */
static json_object *add_entries(json_object *servers, json_object *entries)
{
	bool answered = false;

	PNR_JSON_EACH(entry, entries) {
		answered |= !pnr_json_get(entry, "error");
		pnr_json_append(servers, json_object_get(entry));
	}
	return answered ? NULL : pnr_json_get(pnr_json_item(entries, 0), "error");
}

static json_object *scan_targets(struct target *targets, size_t count)
{
	PNR_AUTO(json) json_object *report = json_object_new_object();
	bool complete = true;

	pnr_json_set_bool(report, "ok", true);

	json_object *servers = pnr_json_set(report, "servers", json_object_new_array());

	for (size_t i = 0; count > 1 && i < count; i++)
		pnr_worker_start(&targets[i].worker,
				 (struct pnr_work){ scan_in_child, &targets[i] }, &targets[i].err);
	for (size_t i = 0; i < count; i++) {
		PNR_AUTO(json)
		json_object *result = count > 1 ? collect(&targets[i]) : scan_target(&targets[i]);
		json_object *entries = pnr_json_get(result, "entries");
		json_object *error = add_entries(servers, entries);

		complete &= pnr_json_item(entries, 0) != NULL;
		if (error && pnr_json_bool(report, "ok")) {
			pnr_json_set_bool(report, "ok", false);
			pnr_json_set(report, "error", json_object_get(error));
		}
	}
	return complete && servers ? PNR_TAKE(report) : NULL;
}

static struct pnr_survey_options survey_options(const struct pnr_scan_options *options)
{
	if (!options)
		return (struct pnr_survey_options){ 0 };
	return (struct pnr_survey_options){
		.only_rdma = options->only_rdma,
		.names_only = options->names_only && !options->only_rdma,
		.ports = { [PNR_RDMA] = options->rdma_port, [PNR_TCP] = options->tcp_port },
	};
}

static int check_server(const char *typed, char ret[PNR_SERVER_MAX + 1], struct pnr_error *err)
{
	struct pnr_storage storage = { 0 };

	if (strchr(typed, '/'))
		return pnr_fail(err, EINVAL, PNR_E_USAGE, PNR_FMT("cannot scan '%.150s'", typed),
				"a scan takes servers, not an export or a subnet",
				"give each server's name or address alone");

	int r = pnr_server_check_typed(typed, err) ?: pnr_storage_set_server(&storage, typed, err);

	pnr_copy(ret, PNR_SERVER_MAX + 1, storage.server);
	return r;
}

int pnr_scan_report(const struct pnr_ctx *ctx, const char *const servers[], size_t count,
		    const struct pnr_scan_options *options, json_object **ret,
		    struct pnr_error *err)
{
	if (ctx->offline)
		return pnr_fail(err, EINVAL, PNR_E_USAGE, "cannot scan",
				"a context with a root directory contacts no server", "");
	if (count < 1 || count > PNR_SCAN_MAX_SERVERS)
		return pnr_fail(err, EINVAL, PNR_E_USAGE, PNR_FMT("cannot scan %zu servers", count),
				PNR_FMT("one scan takes from 1 to %d", PNR_SCAN_MAX_SERVERS),
				"scan them in several runs");

	PNR_AUTO(free) struct target *targets = calloc(count, sizeof(*targets));
	pnr_deadline deadline =
		pnr_ctx_deadline(ctx, pnr_probe_ms(ctx, PNR_RDMA, DEFAULT_TIMEOUT_MS));

	if (!targets)
		return pnr_fail_memory(err);
	for (size_t i = 0; i < count; i++) {
		targets[i] = (struct target){ ctx, "", survey_options(options), deadline };

		int r = check_server(servers[i], targets[i].server, err);

		if (r < 0)
			return r;
	}

	json_object *report = scan_targets(targets, count);

	if (!report)
		return pnr_fail_memory(err);
	*ret = report;
	return 0;
}
