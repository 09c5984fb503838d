/*
 * Results are JSON objects, and every output format is made from them. These helpers accept a NULL
 * object, so building one needs no check after each member, and reading one none for each key.
 */
#pragma once

#include <json.h>
#include <stdint.h>

#include "base/error.h"

/* A string that is safe to print: see pnr_text_escape(). NULL gives JSON's null. */
json_object *pnr_json_text(const char *string);

/* These two take over @value, and return it. */
json_object *pnr_json_set(json_object *object, const char *key, json_object *value);
json_object *pnr_json_append(json_object *array, json_object *value);

void pnr_json_set_string(json_object *object, const char *key, const char *value);
/* Like pnr_json_set_string(), but line feeds and tabs are kept. */
void pnr_json_set_lines(json_object *object, const char *key, const char *value);
void pnr_json_set_int(json_object *object, const char *key, int64_t value);
/* Rounded to @decimals places. JSON has no infinity or NaN, so those become 0. */
json_object *pnr_json_decimal(double value, int decimals);
void pnr_json_set_number(json_object *object, const char *key, double value, int decimals);
void pnr_json_set_bool(json_object *object, const char *key, bool value);
void pnr_json_set_error(json_object *object, const char *key, const struct pnr_error *err);

/* A member that is missing or of another type reads as NULL, "", 0 or false. */
json_object *pnr_json_get(json_object *object, const char *key);
const char *pnr_json_string(json_object *object, const char *key);
int64_t pnr_json_int(json_object *object, const char *key);
/* Whole or not, and always finite. */
double pnr_json_number(json_object *object, const char *key);
bool pnr_json_bool(json_object *object, const char *key);
/* False if there is no such member. */
bool pnr_json_error(json_object *object, const char *key, struct pnr_error *ret);

/* 0 and NULL for anything but an array. */
size_t pnr_json_length(json_object *array);
json_object *pnr_json_item(json_object *array, size_t index);

/* Sets @item to each element of @array in turn, up to the first null. */
// NOLINTBEGIN(bugprone-macro-parentheses): @item is a declarator
#define PNR_JSON_EACH(item, array)                                                                 \
	for (size_t item##_index = 0, item##_more = 1; item##_more; item##_more = 0)               \
		for (json_object * item; (item = pnr_json_item(array, item##_index));              \
		     item##_index++)
// NOLINTEND(bugprone-macro-parentheses)

/* Sets @entry to each member of @object in turn, with entry.key and entry.val. */
#define PNR_JSON_MEMBERS(entry, object)                                                            \
	for (struct json_object_iter entry = { 0 }; pnr_json_next_member(object, &(entry));)
bool pnr_json_next_member(json_object *object, struct json_object_iter *entry);
/* A new object with the members of @base, and those of @over in their place. Both may be NULL. */
json_object *pnr_json_merge(json_object *base, json_object *over);
/* Does nothing if there is no such member. */
void pnr_json_delete(json_object *object, const char *key);

/* The object that @text holds, or NULL if it holds anything else. */
json_object *pnr_json_parse(const struct pnr_text *text);
/* Indented text, valid until @object changes. */
const char *pnr_json_format(json_object *object);

static inline void pnr_drop_json(json_object **object)
{
	json_object_put(*object);
}
