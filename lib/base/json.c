#include "base/json.h"

#include <math.h>

#include "base/cleanup.h"
#include "base/escape.h"

json_object *pnr_json_text(const char *string)
{
	PNR_AUTO(text) struct pnr_text safe = { 0 };

	if (!string)
		return NULL;
	if (pnr_is_printable(string))
		return json_object_new_string(string);
	pnr_text_escape(&safe, string);
	return json_object_new_string(pnr_text_string(&safe));
}

json_object *pnr_json_set(json_object *object, const char *key, json_object *value)
{
	if (object && json_object_object_add(object, key, value) == 0)
		return value;
	json_object_put(value);
	return NULL;
}

json_object *pnr_json_append(json_object *array, json_object *value)
{
	if (array && json_object_array_add(array, value) == 0)
		return value;
	json_object_put(value);
	return NULL;
}

void pnr_json_set_string(json_object *object, const char *key, const char *value)
{
	pnr_json_set(object, key, pnr_json_text(value));
}

void pnr_json_set_lines(json_object *object, const char *key, const char *value)
{
	PNR_AUTO(text) struct pnr_text safe = { 0 };

	while (*value) {
		size_t length = *value == '\n' || *value == '\t' ? 1 : pnr_printable_length(value);

		if (length)
			pnr_text_append(&safe, value, length);
		else
			pnr_text_escape(&safe, (char[]){ *value, '\0' });
		value += length ? length : 1;
	}
	pnr_json_set(object, key, json_object_new_string(pnr_text_string(&safe)));
}

void pnr_json_set_int(json_object *object, const char *key, int64_t value)
{
	pnr_json_set(object, key, json_object_new_int64(value));
}

json_object *pnr_json_decimal(double value, int decimals)
{
	double scale = pow(10, decimals), units = round(value * scale);

	if (!isfinite(units))
		units = 0;
	return json_object_new_double_s(units / scale, PNR_FMT("%.*f", decimals, units / scale));
}

void pnr_json_set_number(json_object *object, const char *key, double value, int decimals)
{
	pnr_json_set(object, key, pnr_json_decimal(value, decimals));
}

void pnr_json_set_bool(json_object *object, const char *key, bool value)
{
	pnr_json_set(object, key, json_object_new_boolean(value));
}

void pnr_json_set_error(json_object *object, const char *key, const struct pnr_error *err)
{
	json_object *error = pnr_json_set(object, key, json_object_new_object());

	pnr_json_set_string(error, "code", err->code);
	pnr_json_set_string(error, "what", err->what);
	pnr_json_set_string(error, "cause", err->cause);
	pnr_json_set_string(error, "remedy", err->remedy);
}

json_object *pnr_json_get(json_object *object, const char *key)
{
	return json_object_object_get(object, key);
}

static json_object *typed(json_object *object, const char *key, json_type type)
{
	json_object *member = pnr_json_get(object, key);

	return json_object_is_type(member, type) ? member : NULL;
}

const char *pnr_json_string(json_object *object, const char *key)
{
	json_object *member = typed(object, key, json_type_string);

	return member ? json_object_get_string(member) : "";
}

int64_t pnr_json_int(json_object *object, const char *key)
{
	return json_object_get_int64(typed(object, key, json_type_int));
}

double pnr_json_number(json_object *object, const char *key)
{
	json_object *member = typed(object, key, json_type_double);
	double value = member ? json_object_get_double(member) : (double)pnr_json_int(object, key);

	return isfinite(value) ? value : 0;
}

bool pnr_json_bool(json_object *object, const char *key)
{
	return json_object_get_boolean(typed(object, key, json_type_boolean));
}

bool pnr_json_error(json_object *object, const char *key, struct pnr_error *ret)
{
	json_object *error = typed(object, key, json_type_object);

	if (error)
		pnr_error_set_named(ret, pnr_json_string(error, "code"),
				    pnr_json_string(error, "what"), pnr_json_string(error, "cause"),
				    pnr_json_string(error, "remedy"));
	return error != NULL;
}

size_t pnr_json_length(json_object *array)
{
	return json_object_is_type(array, json_type_array) ? json_object_array_length(array) : 0;
}

json_object *pnr_json_item(json_object *array, size_t index)
{
	return index < pnr_json_length(array) ? json_object_array_get_idx(array, index) : NULL;
}

bool pnr_json_next_member(json_object *object, struct json_object_iter *entry)
{
	if (!json_object_is_type(object, json_type_object))
		return false;
	entry->entry = entry->entry ? lh_entry_next(entry->entry)
				    : lh_table_head(json_object_get_object(object));
	if (!entry->entry)
		return false;
	entry->key = lh_entry_k(entry->entry);
	entry->val = lh_entry_v(entry->entry);
	return true;
}

json_object *pnr_json_merge(json_object *base, json_object *over)
{
	json_object *merged = json_object_new_object();

	PNR_JSON_MEMBERS(member, base)
		pnr_json_set(merged, member.key, json_object_get(member.val));
	PNR_JSON_MEMBERS(member, over)
		pnr_json_set(merged, member.key, json_object_get(member.val));
	return merged;
}

void pnr_json_delete(json_object *object, const char *key)
{
	if (json_object_is_type(object, json_type_object))
		json_object_object_del(object, key);
}

json_object *pnr_json_parse(const struct pnr_text *text)
{
	PNR_AUTO(json) json_object *parsed = json_tokener_parse(pnr_text_string(text));

	return json_object_is_type(parsed, json_type_object) ? PNR_TAKE(parsed) : NULL;
}

const char *pnr_json_format(json_object *object)
{
	int style =
		JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED | JSON_C_TO_STRING_NOSLASHESCAPE;
	const char *text = json_object_to_json_string_ext(object, style);

	return text ? text : "null";
}
