#include "pve-config/syntax.h"

#include <stdlib.h>

static bool is_one_of(char character, const char *set)
{
	return character && strchr(set, character);
}

/* How many bytes at the start of @span are in @set, or with @wanted false, are not. */
static size_t run_length(struct pnr_span span, const char *set, bool wanted)
{
	size_t length = 0;

	while (length < span.length && is_one_of(span.start[length], set) == wanted)
		length++;
	return length;
}

struct pnr_span pnr_span_of(const char *string)
{
	return (struct pnr_span){ string, strlen(string) };
}

struct pnr_span pnr_line_span(const struct pnr_line *line)
{
	return (struct pnr_span){ line->start, line->length };
}

struct pnr_span pnr_span_from(struct pnr_span span, size_t offset)
{
	return (struct pnr_span){ span.start + offset, span.length - offset };
}

struct pnr_span pnr_span_trim(struct pnr_span span)
{
	while (span.length && is_one_of(span.start[span.length - 1], PNR_BLANKS))
		span.length--;
	return pnr_span_from(span, run_length(span, PNR_BLANKS, true));
}

bool pnr_span_starts(struct pnr_span span, const char *prefix)
{
	return span.length >= strlen(prefix) && !memcmp(span.start, prefix, strlen(prefix));
}

bool pnr_span_is(struct pnr_span span, const char *string)
{
	return span.length == strlen(string) && pnr_span_starts(span, string);
}

bool pnr_span_in(struct pnr_span span, const char *list)
{
	for (struct pnr_span rest = pnr_span_of(list), item; pnr_span_next(&rest, ",", &item);)
		if (item.length == span.length && !memcmp(item.start, span.start, span.length))
			return true;
	return false;
}

bool pnr_span_made_of(struct pnr_span span, const char *set)
{
	return span.length && run_length(span, set, true) == span.length;
}

char *pnr_span_copy(struct pnr_span span)
{
	char *copy = calloc(span.length + 1, 1);

	for (size_t i = 0; copy && i < span.length; i++)
		copy[i] = (char)(span.start[i] ? span.start[i] : '\x7f');
	return copy;
}

bool pnr_span_next(struct pnr_span *rest, const char *separators, struct pnr_span *word)
{
	*rest = pnr_span_from(*rest, run_length(*rest, separators, true));
	*word = (struct pnr_span){ rest->start, run_length(*rest, separators, false) };
	*rest = pnr_span_from(*rest, word->length);
	return word->length > 0;
}

bool pnr_span_split(struct pnr_span span, const char *separators, struct pnr_span *before,
		    struct pnr_span *after)
{
	size_t length = run_length(span, separators, false);

	if (length == span.length)
		return false;
	*before = (struct pnr_span){ span.start, length };
	*after = pnr_span_from(span, length + 1);
	return true;
}

bool pnr_is_comment(struct pnr_span line)
{
	return pnr_span_starts(pnr_span_trim(line), "#");
}

bool pnr_split_header(struct pnr_span line, struct pnr_span *type, struct pnr_span *id)
{
	struct pnr_span rest = line, first, more;

	if (!pnr_span_next(&rest, PNR_BLANKS, &first) || first.start != line.start)
		return false;

	/* PVE takes the last colon of the first word that leaves something for the ID. */
	bool spaced = pnr_span_next(&rest, PNR_BLANKS, id);
	const char *colon = memrchr(first.start, ':', first.length - !spaced);

	if (!colon || colon == first.start || pnr_span_next(&rest, PNR_BLANKS, &more))
		return false;
	*type = (struct pnr_span){ first.start, colon - first.start };
	if (spaced)
		return type->length + 1 == first.length;
	*id = pnr_span_from(first, type->length + 1);
	return true;
}

bool pnr_split_property(struct pnr_span line, struct pnr_span *key, struct pnr_span *value)
{
	struct pnr_span rest = line;

	if (!pnr_span_next(&rest, PNR_BLANKS, key) || key->start == line.start)
		return false;
	*value = pnr_span_trim(rest);
	return true;
}
