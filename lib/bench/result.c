#include "bench/result.h"

#include "base/cleanup.h"

#define MAX_NAMED 3

struct pnr_spread pnr_result_spread(json_object *item)
{
	return (struct pnr_spread){ pnr_json_number(item, "iops"),
				    pnr_json_number(item, "iops_min"),
				    pnr_json_number(item, "iops_max") };
}

json_object *pnr_result_find(json_object *array, const char *key, const char *value)
{
	PNR_JSON_EACH(item, array)
		if (pnr_equal(pnr_json_string(item, key), value))
			return item;
	return NULL;
}

void pnr_result_warn(json_object *result, const char *code, const char *text)
{
	json_object *warning =
		pnr_json_append(pnr_json_get(result, "warnings"), json_object_new_object());

	pnr_json_set_string(warning, "code", code);
	pnr_json_set_string(warning, "text", text);
}

void pnr_result_drop_warnings(json_object *result, const char *prefix)
{
	json_object *warnings = pnr_json_get(result, "warnings");

	for (size_t i = pnr_json_length(warnings); i--;)
		if (pnr_after(pnr_json_string(pnr_json_item(warnings, i), "code"), prefix))
			json_object_array_del_idx(warnings, i, 1);
}

void pnr_result_warn_of_jobs(json_object *result, const char *code, pnr_applies_fn *applies,
			     const char *text, const char *remedy)
{
	PNR_AUTO(text) struct pnr_text jobs = { 0 };
	unsigned count = 0;

	PNR_JSON_EACH(job, pnr_json_get(result, "jobs")) {
		bool named = false;

		PNR_JSON_EACH(item, pnr_json_get(job, "results"))
			named |= applies(job, item, code);
		if (named && ++count <= MAX_NAMED)
			pnr_text_join(&jobs, ", ", pnr_json_string(job, "name"));
	}
	if (count > MAX_NAMED)
		pnr_text_printf(&jobs, " and %u more", count - MAX_NAMED);
	if (count)
		pnr_result_warn(result, code,
				PNR_FMT("%s (%s)%s%s", text, pnr_text_string(&jobs),
					remedy ? "; " : "", remedy ? remedy : ""));
}
