#include "cluster/parse.h"

#include "base/cleanup.h"

static unsigned line_at(const struct pnr_text *text, size_t offset)
{
	unsigned number = 1;

	for (size_t i = 0; i < offset && i < text->length; i++)
		number += text->data[i] == '\n';
	return number;
}

static const char *wrong_encoding(const struct pnr_text *text)
{
	if (!text->length)
		return "it is empty";
	if (memchr(text->data, '\0', text->length))
		return "it has NUL bytes, as UTF-16 does, and must be UTF-8";
	return pnr_after(text->data, "\xef\xbb\xbf") ? "it starts with a byte order mark" : NULL;
}

json_object *pnr_cluster_parse(const struct pnr_text *text, struct pnr_text *why)
{
	const char *cause = wrong_encoding(text);
	json_tokener *tokener = cause ? NULL : json_tokener_new();

	if (!tokener) {
		pnr_text_printf(why, "%s", cause ?: strerror(ENOMEM));
		return NULL;
	}

	PNR_AUTO(json)
	json_object *json = json_tokener_parse_ex(tokener, text->data, (int)text->length + 1);
	enum json_tokener_error error = json_tokener_get_error(tokener);
	size_t end = json_tokener_get_parse_end(tokener);

	json_tokener_free(tokener);
	if (!error && end < text->length)
		error = json_tokener_error_parse_unexpected;
	if (error)
		pnr_text_printf(why, "it is not a JSON object: in line %u, %s", line_at(text, end),
				json_tokener_error_desc(error));
	else if (!json_object_is_type(json, json_type_object))
		pnr_text_printf(why, "it is not a JSON object");
	else
		return PNR_TAKE(json);
	return NULL;
}
