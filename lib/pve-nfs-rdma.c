/* The public face of the jobs, which keeps json-c out of callers' programs. */
#include "pve-nfs-rdma.h"

#include "base/cleanup.h"
#include "change/change.h"
#include "scan/scan.h"
#include "status/status.h"
#include "sync/list.h"

struct pnr_result {
	json_object *report;
	const char *text;
};

/* Takes over @report, which a job has made unless its outcome @r is a failure. */
static int wrap(int r, json_object *report, struct pnr_result **ret, struct pnr_error *err)
{
	if (r < 0)
		return r;

	struct pnr_result *result = report ? malloc(sizeof(*result)) : NULL;

	if (!result) {
		json_object_put(report);
		return pnr_fail_memory(err);
	}
	*result = (struct pnr_result){ report, pnr_json_format(report) };
	*ret = result;
	return 0;
}

int pnr_scan(const struct pnr_ctx *ctx, const char *const servers[], size_t count,
	     struct pnr_result **ret, struct pnr_error *err)
{
	json_object *report = NULL;
	int r = pnr_scan_report(ctx, servers, count, &(struct pnr_survey_options){ 0 }, &report,
				err);

	return wrap(r, report, ret, err);
}

int pnr_add(const struct pnr_ctx *ctx, const struct pnr_request *request, struct pnr_result **ret,
	    struct pnr_error *err)
{
	json_object *report = NULL;
	int r = pnr_add_report(ctx, request, &report, err);

	return wrap(r, report, ret, err);
}

int pnr_remove(const struct pnr_ctx *ctx, const struct pnr_request *request,
	       struct pnr_result **ret, struct pnr_error *err)
{
	json_object *report = NULL;
	int r = pnr_remove_report(ctx, request, &report, err);

	return wrap(r, report, ret, err);
}

int pnr_set(const struct pnr_ctx *ctx, const struct pnr_request *request, unsigned wait_seconds,
	    struct pnr_result **ret, struct pnr_error *err)
{
	json_object *report = NULL;
	int r = pnr_set_report(ctx, request, wait_seconds, &report, err);

	return wrap(r, report, ret, err);
}

int pnr_list(const struct pnr_ctx *ctx, const char *const ids[], size_t count,
	     struct pnr_result **ret, struct pnr_error *err)
{
	json_object *report = NULL;
	int r = pnr_list_report(ctx, ids, count, &report, err);

	return wrap(r, report, ret, err);
}

int pnr_status(const struct pnr_ctx *ctx, const char *const ids[], size_t count,
	       struct pnr_result **ret, struct pnr_error *err)
{
	json_object *report = NULL;
	int r = pnr_status_report(ctx, ids, count, &report, err);

	return wrap(r, report, ret, err);
}

void pnr_result_free(struct pnr_result *result)
{
	if (result)
		json_object_put(result->report);
	free(result);
}

const char *pnr_result_json(const struct pnr_result *result)
{
	return result->text;
}

static json_object *value_at(const struct pnr_result *result, const char *pointer)
{
	json_object *value = NULL;

	return json_pointer_get(result->report, pointer, &value) == 0 ? value : NULL;
}

const char *pnr_result_string(const struct pnr_result *result, const char *pointer)
{
	json_object *value = value_at(result, pointer);

	return json_object_is_type(value, json_type_string) ? json_object_get_string(value) : NULL;
}

int64_t pnr_result_number(const struct pnr_result *result, const char *pointer)
{
	json_object *value = value_at(result, pointer);

	return json_object_is_type(value, json_type_string) ? 0 : json_object_get_int64(value);
}

size_t pnr_result_count(const struct pnr_result *result, const char *pointer)
{
	return pnr_json_length(value_at(result, pointer));
}
