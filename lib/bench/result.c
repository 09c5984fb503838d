#include "bench/result.h"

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
