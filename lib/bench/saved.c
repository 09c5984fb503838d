/* Saved results: reading one back, and measuring a new one against it. */
#include <inttypes.h>
#include <json_visit.h>

#include "base/cleanup.h"
#include "base/escape.h"
#include "base/file.h"
#include "bench/result.h"

#define MAX_MIB 1
#define BOM "\xef\xbb\xbf"
#define SAVE_AGAIN "use a file that --save wrote"

static int escape_string(json_object *value, int flags, json_object *parent, const char *key,
			 size_t *index, void *data)
{
	PNR_AUTO(text) struct pnr_text safe = { 0 };

	(void)flags, (void)parent, (void)key, (void)index, (void)data;
	if (!json_object_is_type(value, json_type_string))
		return JSON_C_VISIT_RETURN_CONTINUE;
	pnr_text_escape(&safe, json_object_get_string(value));
	return json_object_set_string(value, pnr_text_string(&safe)) ? JSON_C_VISIT_RETURN_CONTINUE
								     : JSON_C_VISIT_RETURN_ERROR;
}

/* A range that is missing would read as noise, and hide any regression. */
static bool has_figures(json_object *job)
{
	json_object *results = pnr_json_get(job, "results");

	for (size_t i = 0; i < pnr_json_length(results); i++) {
		struct pnr_spread spread = pnr_result_spread(pnr_json_item(results, i));

		if (spread.min <= 0 || spread.median < spread.min || spread.max < spread.median)
			return false;
	}
	return pnr_json_length(results);
}

static void forget_comparison(json_object *result)
{
	json_object_object_del(result, "baseline");
	json_object_object_del(result, "error");
	PNR_JSON_EACH(job, pnr_json_get(result, "jobs"))
		PNR_JSON_EACH(item, pnr_json_get(job, "results"))
			json_object_object_del(item, "change");
	pnr_result_drop_warnings(result, "baseline-");
}

static int refuse(const char *path, const char *cause, const char *remedy, struct pnr_error *err)
{
	return pnr_fail(err, EINVAL, PNR_E_BAD_RESULT, PNR_FMT("cannot use %s as a result", path),
			cause, remedy);
}

static int check(json_object *result, const char *path, struct pnr_error *err)
{
	json_object *jobs = pnr_json_get(result, "jobs");
	int64_t format = pnr_json_int(result, "format");

	if (format > PNR_BENCH_FORMAT)
		return refuse(path,
			      PNR_FMT("it has format %" PRId64 ", and this version knows %d",
				      format, PNR_BENCH_FORMAT),
			      "upgrade pve-nfs-rdma", err);
	if (format < 1 || !pnr_json_length(jobs) ||
	    !pnr_json_length(pnr_json_get(result, "mounts")) ||
	    !json_object_is_type(pnr_json_get(result, "warnings"), json_type_array))
		return refuse(path, "it is not the result of a finished benchmark", SAVE_AGAIN,
			      err);
	for (size_t i = 0; i < pnr_json_length(jobs); i++)
		if (!has_figures(pnr_json_item(jobs, i)))
			return refuse(path,
				      PNR_FMT("in job %zu, iops_min, iops and iops_max are not "
					      "rising numbers",
					      i + 1),
				      SAVE_AGAIN, err);
	return 0;
}

int pnr_saved_load(const char *path, json_object **ret, struct pnr_error *err)
{
	PNR_AUTO(text) struct pnr_text text = { 0 };
	int r = pnr_file_read(path, MAX_MIB << 20, &text);

	if (r == -EFBIG)
		return refuse(path, PNR_FMT("it is larger than %d MiB", MAX_MIB), SAVE_AGAIN, err);
	if (r < 0)
		return pnr_fail_errno(err, r, PNR_FMT("cannot read %s", path));

	const char *string = pnr_text_string(&text);
	PNR_AUTO(json) json_object *result = json_tokener_parse(pnr_after(string, BOM) ?: string);

	if (strlen(string) < text.length)
		return refuse(path, "it is UTF-16, or not text at all", "save it as UTF-8", err);
	if (!json_object_is_type(result, json_type_object))
		return refuse(path, text.length ? "it is not a whole JSON object" : "it is empty",
			      SAVE_AGAIN, err);
	if (check(result, path, err) < 0)
		return -EINVAL;
	if (json_c_visit(result, 0, escape_string, NULL) < 0)
		return pnr_fail_memory(err);
	forget_comparison(result);
	pnr_verdicts_add(result);
	*ret = PNR_TAKE(result);
	return 0;
}

int pnr_baseline_check(json_object *baseline, const char *kind, const char *profile,
		       struct pnr_error *err)
{
	const char *old_kind = pnr_json_string(baseline, "kind");
	const char *old_profile = pnr_json_string(baseline, "profile");

	if (pnr_equal(old_kind, kind) && pnr_equal(old_profile, profile))
		return 0;
	return pnr_fail(err, EINVAL, PNR_E_BAD_BASELINE, "cannot compare with the baseline",
			PNR_FMT("it is a %s run of the profile %s, and this is a %s run of %s",
				old_kind, old_profile, kind, profile),
			"repeat its --profile and --compare");
}

static void warn_of_difference(json_object *result, const char *name, json_object *new,
			       json_object *old, const char *key)
{
	json_object *now = pnr_json_get(new, key), *then = pnr_json_get(old, key);

	if (now && then && !json_object_equal(now, then))
		pnr_result_warn(result, "baseline-differs",
				PNR_FMT("the %s was %s in the baseline, and is %s now", name,
					json_object_get_string(then), json_object_get_string(now)));
}

static void warn_of_differences(json_object *result, json_object *baseline)
{
	json_object *mount = pnr_json_item(pnr_json_get(result, "mounts"), 0);
	json_object *old_mount = pnr_json_item(pnr_json_get(baseline, "mounts"), 0);

	warn_of_difference(result, "share", pnr_json_get(result, "target"),
			   pnr_json_get(baseline, "target"), "source");
	warn_of_difference(result, "size in bytes", result, baseline, "size_bytes");
	warn_of_difference(result, "runtime", result, baseline, "runtime_seconds");
	warn_of_difference(result, "transport", mount, old_mount, "transport");
	warn_of_difference(result, "NFS version", mount, old_mount, "version");
	warn_of_difference(result, "number of connections", mount, old_mount, "connections");
}

/* Returns whether it is a regression. */
static bool describe_change(json_object *item, json_object *old, unsigned tolerance)
{
	json_object *change = pnr_json_set(item, "change", json_object_new_object());
	struct pnr_spread now = pnr_result_spread(item), then = pnr_result_spread(old);
	double percent = 100 * (now.median - then.median) / then.median;
	const char *verdict = "same";

	if (!pnr_json_bool(item, "credible") || !pnr_json_bool(old, "credible"))
		verdict = "unknown";
	else if (!pnr_is_tie(&now, &then) && percent < -(double)tolerance)
		verdict = "worse";
	else if (!pnr_is_tie(&now, &then) && percent > tolerance)
		verdict = "better";
	pnr_json_set_number(change, "baseline_iops", then.median, 1);
	pnr_json_set_number(change, "percent", percent, 1);
	pnr_json_set_string(change, "verdict", verdict);
	pnr_json_set_bool(change, "too_noisy",
			  pnr_equal(verdict, "same") &&
				  (pnr_is_too_noisy(&now) || pnr_is_too_noisy(&then) ||
				   pnr_is_tie_by_noise(&now, &then, tolerance)));
	return pnr_list_has("worse,unknown", verdict);
}

/* A single mount is compared whatever it has become: a fall to TCP is what a retest must show. */
static void compare_job(json_object *job, json_object *old_job, bool single, unsigned tolerance,
			struct pnr_text *failed)
{
	json_object *results = pnr_json_get(job, "results");
	json_object *old_results = pnr_json_get(old_job, "results");
	const char *name = pnr_json_string(job, "name");

	PNR_JSON_EACH(old, old_results) {
		const char *mount = pnr_json_string(old, "mount");
		json_object *item = single ? pnr_json_item(results, 0)
					   : pnr_result_find(results, "mount", mount);

		if (!item)
			pnr_text_join(failed, ", ",
				      PNR_FMT("%s over %s (not measured)",
					      pnr_json_string(old_job, "name"), mount));
		else if (describe_change(item, old, tolerance))
			pnr_text_join(
				failed, ", ",
				PNR_FMT("%s over %s (%s)", name, pnr_json_string(item, "mount"),
					pnr_json_string(pnr_json_get(item, "change"), "verdict")));
	}
}

static bool is_change_too_noisy(json_object *job, json_object *item, const char *code)
{
	(void)job, (void)code;
	return pnr_json_bool(pnr_json_get(item, "change"), "too_noisy");
}

/* Returns whether noise could hide a change. */
static bool warn_of_noise(json_object *result, json_object *baseline)
{
	static const char code[] = "baseline-too-noisy";

	if (pnr_json_int(result, "repeat") < 2 || pnr_json_int(baseline, "repeat") < 2)
		pnr_result_warn(result, "baseline-one-run",
				"a single run does not show the noise, so a change may be chance; "
				"use --repeat 3 for the baseline and for the retest");
	pnr_result_warn_of_jobs(
		result, code, is_change_too_noisy, "noise could hide a change since the baseline",
		"measure the baseline and the retest without other load, and with a "
		"longer --runtime");
	return pnr_result_find(pnr_json_get(result, "warnings"), "code", code) != NULL;
}

int pnr_baseline_compare(json_object *result, json_object *baseline, unsigned tolerance,
			 struct pnr_error *err)
{
	PNR_AUTO(text) struct pnr_text failed = { 0 };
	json_object *summary = pnr_json_set(result, "baseline", json_object_new_object());
	bool single = pnr_equal(pnr_json_string(result, "kind"), "single");

	PNR_JSON_EACH(old_job, pnr_json_get(baseline, "jobs"))
		compare_job(pnr_result_find(pnr_json_get(result, "jobs"), "name",
					    pnr_json_string(old_job, "name")),
			    old_job, single, tolerance, &failed);
	warn_of_differences(result, baseline);
	pnr_json_set_string(summary, "started_at", pnr_json_string(baseline, "started_at"));
	pnr_json_set_int(summary, "tolerance_percent", tolerance);
	pnr_json_set_bool(summary, "regression", failed.length || failed.failed);
	pnr_json_set_bool(summary, "too_noisy", warn_of_noise(result, baseline));
	if (!failed.length && !failed.failed)
		return 0;
	return pnr_fail(err, ERANGE, PNR_E_REGRESSION, "the share is slower than the baseline",
			pnr_text_string(&failed),
			"run 'pve-nfs-rdma doctor', and look for other load on the server");
}
