#include "scan/scan.h"

#include <sys/param.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/remedies.h"
#include "base/worker.h"
#include "probe/versions.h"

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

static const char *const access_names[] = {
	[PNR_UNCHECKED] = "unchecked",
	[PNR_MISSING] = "missing",
	[PNR_FAULTY] = "faulty",
	[PNR_CLOSED] = "closed",
	[PNR_NOT_A_FOLDER] = "not-a-folder",
	[PNR_REFERRAL] = "referral",
	[PNR_KERBEROS] = "kerberos",
	[PNR_GRANTED] = "unchecked",
	[PNR_READ_ONLY] = "read-only",
	[PNR_SQUASHED] = "root-squashed",
	[PNR_WRITABLE] = "read-write",
};

static void set_versions(json_object *object, const char *key, unsigned versions)
{
	json_object *names = pnr_json_set(object, key, json_object_new_array_ext(1));

	for (enum pnr_nfs_version version = PNR_NFS_3; version <= PNR_NFS_4_2; version++)
		if (versions & PNR_VERSION_BIT(version))
			pnr_json_append(names,
					json_object_new_string(pnr_nfs_version_name(version)));
}

static void set_text_or_null(json_object *object, const char *key, const char *text)
{
	pnr_json_set_string(object, key, *text ? text : NULL);
}

static void set_error_or_null(json_object *object, const struct pnr_error *err)
{
	if (err)
		pnr_json_set_error(object, "error", err);
	else
		pnr_json_set(object, "error", NULL);
}

static json_object *describe_transport(const struct pnr_verdict *verdict)
{
	json_object *object = verdict->tried ? json_object_new_object() : NULL;

	pnr_json_set_bool(object, "works", verdict->works);
	pnr_json_set_int(object, "port", verdict->port);
	set_text_or_null(object, "adapter", verdict->endpoint.adapter);
	set_text_or_null(object, "source", verdict->endpoint.source);
	set_versions(object, "versions", verdict->versions);
	pnr_json_set_int(object, "largest_call_bytes", verdict->call_bytes);
	pnr_json_set_int(object, "largest_reply_bytes", verdict->reply_bytes);
	if (!verdict->works && pnr_probe_timed_out(verdict->result))
		pnr_json_set_bool(object, "timed_out", true);
	if (!verdict->works && pnr_probe_failed_locally(&verdict->err))
		pnr_json_set_bool(object, "failed_locally", true);
	set_error_or_null(object, verdict->works ? NULL : &verdict->err);
	return object;
}

static json_object *describe_mountd(const struct pnr_survey *survey)
{
	json_object *object = json_object_new_object();

	pnr_json_set_bool(object, "works", survey->listing.answered);
	set_error_or_null(object, survey->listing.answered ? NULL : &survey->listing_err);
	return object;
}

static json_object *describe_clients(const char *joined)
{
	json_object *clients = json_object_new_array_ext(1);
	char copy[PNR_CLIENTS_MAX + 1], *rest = copy;

	PNR_COPY(copy, joined);
	for (const char *client; (client = strsep(&rest, ","));)
		if (*client)
			pnr_json_append(clients, pnr_json_text(client));
	return clients;
}

static json_object *describe_bytes(const struct pnr_export *export, uint64_t bytes)
{
	return export->size_bytes ? json_object_new_int64(MIN(bytes, INT64_MAX)) : NULL;
}

static json_object *describe_export(const struct pnr_export *export)
{
	json_object *object = json_object_new_object();
	const struct pnr_listed *listed = export->listed;

	pnr_json_set_string(object, "path", export->path);
	pnr_json_set_string(object, "v3_path", listed ? listed->path : NULL);
	pnr_json_set_string(object, "access", access_names[export->access]);
	set_versions(object, "rdma", export->versions[PNR_RDMA]);
	set_versions(object, "tcp", export->versions[PNR_TCP]);
	pnr_json_set(object, "size_bytes", describe_bytes(export, export->size_bytes));
	pnr_json_set(object, "available_bytes", describe_bytes(export, export->available_bytes));
	pnr_json_set(object, "clients", listed ? describe_clients(listed->clients) : NULL);
	if (export->access == PNR_SQUASHED)
		pnr_json_set_string(object, "remedy", PNR_ROOT_MAY_NOT_WRITE_REMEDY);
	return object;
}

static void note(json_object *notes, bool applies, const char *text)
{
	if (applies)
		pnr_json_append(notes, pnr_json_text(text));
}

static json_object *describe_truncations(const struct pnr_survey *survey, unsigned truncations,
					 bool guessed)
{
	json_object *notes = json_object_new_array();

	note(notes, guessed,
	     "exports without clients are a best guess from the NFSv4 namespace, where one that "
	     "lies inside another or is closed to this node may not show");
	note(notes, truncations & PNR_TRUNCATED_TIME,
	     "time ran out, so exports or their versions may be missing: raise --timeout");
	note(notes, truncations & PNR_TRUNCATED_EXPORTS,
	     PNR_FMT("the list was cut short at the limit of %d exports or %d MiB of names",
		     PNR_MAX_EXPORTS, PNR_MAX_NAME_BYTES >> 20));
	note(notes, truncations & PNR_TRUNCATED_ENTRIES,
	     PNR_FMT("the search was cut short at the limit of %d directory entries",
		     PNR_WALK_MAX_ENTRIES));
	note(notes, truncations & PNR_TRUNCATED_DEPTH,
	     PNR_FMT("the search was cut short at the limit of %d levels", PNR_WALK_MAX_DEPTH));
	note(notes, truncations & PNR_TRUNCATED_NAMES,
	     PNR_FMT("names were left out that are not valid, or make a path of over %d bytes",
		     PNR_EXPORT_MAX));
	note(notes, truncations & PNR_TRUNCATED_FAULT,
	     "the search was cut short by an error of the server");
	note(notes, truncations & PNR_TRUNCATED_PRIVILEGE,
	     "without root, exports that want a port below 1024 cannot be checked");
	note(notes, survey->last_of_more,
	     PNR_FMT("the name has more addresses than the %d that were scanned",
		     PNR_SURVEY_MAX_ADDRESSES));
	for (enum pnr_transport transport = PNR_RDMA; transport <= PNR_TCP; transport++) {
		const struct pnr_verdict *verdict = &survey->verdicts[transport];

		note(notes, verdict->works && verdict->err.code[0],
		     PNR_FMT("%s: %s", pnr_transport_name(transport), verdict->err.cause));
	}
	return notes;
}

static bool was_walked(const struct pnr_survey *survey)
{
	return survey->verdicts[PNR_RDMA].walked || survey->verdicts[PNR_TCP].walked;
}

/* Returns the state. For those that are failures, @err is filled in. */
static const char *judge(const struct pnr_survey *survey, size_t exports, struct pnr_error *err)
{
	const struct pnr_verdict *rdma = &survey->verdicts[PNR_RDMA];
	const struct pnr_verdict *tcp = &survey->verdicts[PNR_TCP];
	const char *what = PNR_FMT("cannot list the exports of %s", survey->address);

	if (exports)
		return "listed";
	if (survey->listing.answered ||
	    (was_walked(survey) && !(survey->truncations & ~PNR_TRUNCATED_PRIVILEGE)))
		return "no-exports";
	if (rdma->works || tcp->works) {
		bool late = survey->truncations & PNR_TRUNCATED_TIME;

		pnr_error_set(
			err, PNR_E_CANNOT_LIST, what,
			PNR_FMT("NFS answers, but %s, and %s",
				late ? "the search timed out" : "NFSv4 gave no list",
				survey->listing_err.cause),
			late ? "try again with a larger --timeout"
			     : "open rpcbind and mountd to this node, or read the path in the "
			       "server's settings");
		return "cannot-list";
	}
	pnr_error_set(err, PNR_E_SERVER_DOWN, what,
		      PNR_FMT("over TCP, %s; over RDMA, %s", tcp->err.cause, rdma->err.cause),
		      tcp->err.remedy);
	return "down";
}

static void judge_rdma(const struct pnr_survey *survey, size_t usable, struct pnr_error *err)
{
	const struct pnr_verdict *rdma = &survey->verdicts[PNR_RDMA];
	const char *what = PNR_FMT("found no export of %s that works over RDMA", survey->address);

	if (!rdma->works)
		*err = rdma->err;
	else if (!usable && !err->code[0] && survey->truncations & PNR_TRUNCATED_TIME)
		pnr_error_set(err, PNR_E_NO_RDMA_EXPORT, what,
			      "NFS answers over RDMA, but the search for its exports timed out",
			      "try again with a larger --timeout");
	else if (!usable && !err->code[0])
		pnr_error_set(err, PNR_E_NO_RDMA_EXPORT, what,
			      PNR_FMT("NFS answers over RDMA, but offers nothing to %s there",
				      rdma->endpoint.source),
			      "scan without '-o rdma' to see each export, and whom it is for");
}

static json_object *describe(const char *server, const struct pnr_survey *survey,
			     const struct pnr_exports *exports, bool only_rdma,
			     struct pnr_error *err)
{
	json_object *entry = json_object_new_object(), *list = json_object_new_array();
	unsigned truncations =
		survey->truncations | (exports->truncated ? PNR_TRUNCATED_EXPORTS : 0);
	bool guessed = was_walked(survey) && !survey->listing.answered;

	PNR_EACH(export, exports) {
		guessed |= !export->listed;
		if (!only_rdma || export->versions[PNR_RDMA])
			pnr_json_append(list, describe_export(export));
	}
	pnr_json_set_string(entry, "server", server);
	set_text_or_null(entry, "address", survey->address);
	pnr_json_set_string(entry, "state",
			    *err->code ? "down" : judge(survey, exports->count, err));
	if (only_rdma)
		judge_rdma(survey, pnr_json_length(list), err);
	pnr_json_set(entry, "rdma", describe_transport(&survey->verdicts[PNR_RDMA]));
	pnr_json_set(entry, "tcp", describe_transport(&survey->verdicts[PNR_TCP]));
	pnr_json_set(entry, "mountd", *survey->address ? describe_mountd(survey) : NULL);
	pnr_json_set(entry, "exports", list);
	pnr_json_set_bool(entry, "cut_short", truncations);
	pnr_json_set_bool(entry, "best_guess", guessed);
	pnr_json_set(entry, "notes", describe_truncations(survey, truncations, guessed));
	set_error_or_null(entry, *err->code ? err : NULL);
	return entry;
}

/* For a server that could not be surveyed at all. */
static json_object *describe_failure(const char *server, struct pnr_error *err)
{
	return describe(server, &(struct pnr_survey){ 0 }, &(struct pnr_exports){ 0 }, false, err);
}

json_object *pnr_scan_entry(const char *server, const struct pnr_survey *survey,
			    const struct pnr_survey_options *options)
{
	PNR_AUTO(exports) struct pnr_exports exports = { 0 };
	struct pnr_error err = { 0 };

	if (pnr_exports_merge(survey, &exports) == 0)
		return describe(server, survey, &exports, options->only_rdma, &err);
	pnr_fail_memory(&err);
	return describe_failure(server, &err);
}

/* An array with one entry for each address. */
static json_object *scan_target(const struct target *target)
{
	PNR_AUTO(surveys) struct pnr_surveys surveys = { 0 };
	json_object *entries = json_object_new_array();
	struct pnr_error err;

	if (pnr_survey(target->ctx, target->server, &target->options, target->deadline, &surveys,
		       &err) < 0)
		pnr_json_append(entries, describe_failure(target->server, &err));
	PNR_EACH(survey, &surveys)
		pnr_json_append(entries, pnr_scan_entry(target->server, survey, &target->options));
	return entries;
}

static int scan_in_child(const void *target, struct pnr_text *output, struct pnr_error *err)
{
	PNR_AUTO(json) json_object *entries = scan_target(target);
	size_t length;
	const char *text = json_object_to_json_string_length(
		entries, JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE, &length);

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
		return json_tokener_parse(pnr_text_string(&output));

	json_object *entries = json_object_new_array();

	pnr_json_append(entries, describe_failure(target->server, &target->err));
	return entries;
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
		json_object *entries = count > 1 ? collect(&targets[i]) : scan_target(&targets[i]);
		json_object *error = add_entries(servers, entries);

		complete &= pnr_json_item(entries, 0) != NULL;
		if (error && pnr_json_bool(report, "ok")) {
			pnr_json_set_bool(report, "ok", false);
			pnr_json_set(report, "error", json_object_get(error));
		}
	}
	return complete && servers ? PNR_TAKE(report) : NULL;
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
		    const struct pnr_survey_options *options, json_object **ret,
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
		targets[i] = (struct target){ ctx, "", *options, deadline };

		int r = check_server(servers[i], targets[i].server, err);

		if (r < 0)
			return r;
	}
	*ret = scan_targets(targets, count);
	return *ret ? 0 : pnr_fail_memory(err);
}
