#include "base/text.h"

#include <errno.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

char *pnr_format(char *buffer, size_t size, const char *format, ...)
{
	int saved = errno;
	va_list args;

	va_start(args, format);
	vsnprintf(buffer, size, format, args);
	va_end(args);
	errno = saved;
	return buffer;
}

bool pnr_copy(char *buffer, size_t size, const char *string)
{
	size_t length = strnlen(string, size - 1);
	bool whole = string[length] == '\0';

	memmove(buffer, string, length);
	buffer[length] = '\0';
	return whole;
}

const char *pnr_after(const char *string, const char *prefix)
{
	size_t length = strlen(prefix);

	return strncmp(string, prefix, length) == 0 ? string + length : NULL;
}

bool pnr_list_has(const char *list, const char *word)
{
	while (list && *list) {
		const char *rest = pnr_after(list, word);

		if (rest && (*rest == ',' || *rest == '\0'))
			return !strchr(word, ',');
		list = strchrnul(list, ',');
		list += *list == ',';
	}
	return false;
}

char *pnr_trim(char *string, const char *litter)
{
	size_t length = strlen(string);

	while (length && strchr(litter, string[length - 1]))
		string[--length] = '\0';
	return string + strspn(string, litter);
}

char *pnr_list_tidy(char *list)
{
	char *end = list;

	for (const char *next = list; *next;) {
		size_t blanks = strspn(next, " \t\r\n");
		bool is_at_edge = end == list || end[-1] == ',' || strchr(",", next[blanks]);
		size_t length = blanks ?: 1;

		if (!blanks || !is_at_edge)
			end = (char *)memmove(end, next, length) + length;
		next += length;
	}
	*end = '\0';
	return list;
}

bool pnr_parse_number(const char *string, unsigned min, unsigned max, unsigned *ret)
{
	if (!*string || string[strspn(string, "0123456789")])
		return false;

	unsigned long long value = strtoull(string, NULL, 10);

	if (value < min || value > max)
		return false;
	*ret = value;
	return true;
}

uint64_t pnr_hash(const void *bytes, size_t length)
{
	uint64_t hash = 0xcbf29ce484222325;

	for (const unsigned char *next = bytes; length--; next++)
		hash = (hash ^ *next) * 0x100000001b3;
	return hash;
}

size_t pnr_edit_distance(const char *a, const char *b)
{
	size_t row[256] = { 0 };
	size_t rows = strnlen(a, 255), columns = strnlen(b, 255);

	for (size_t j = 0; j <= columns; j++)
		row[j] = j;
	for (size_t i = 0; i < rows; i++) {
		size_t diagonal = row[0]++;

		for (size_t j = 0; j < columns; j++) {
			size_t replace = diagonal + (a[i] != b[j]);
			size_t shift = MIN(row[j], row[j + 1]) + 1;

			diagonal = row[j + 1];
			row[j + 1] = MIN(replace, shift);
		}
	}
	return row[columns];
}

const char *pnr_nearer(const char *typed, const char *best, const char *candidate)
{
	size_t distance = strcasecmp(typed, candidate) ? pnr_edit_distance(typed, candidate) : 0;
	size_t shorter = MIN(strlen(typed), strlen(candidate));
	bool is_slip = distance <= MIN(2, shorter / 2) ||
		       (shorter >= 3 && !strncmp(typed, candidate, shorter));

	return is_slip && (!best || distance < pnr_edit_distance(typed, best)) ? candidate : best;
}

const char *pnr_is_it(char *buffer, size_t size, const char *name)
{
	return name ? pnr_format(buffer, size, "; is it '%s'?", name) : "";
}

static bool reserve(struct pnr_text *text, size_t more)
{
	if (text->failed || more < text->capacity - text->length)
		return !text->failed;

	size_t capacity = MAX(text->capacity * 2, text->length + more + 64);
	char *data = more < SIZE_MAX / 4 ? realloc(text->data, capacity) : NULL;

	if (!data) {
		text->failed = true;
		return false;
	}
	text->data = data;
	text->capacity = capacity;
	return true;
}

void pnr_text_append(struct pnr_text *text, const void *bytes, size_t length)
{
	if (!reserve(text, length))
		return;
	if (length)
		memcpy(text->data + text->length, bytes, length);
	text->length += length;
	text->data[text->length] = '\0';
}

void pnr_text_printf(struct pnr_text *text, const char *format, ...)
{
	va_list args;
	char *piece;

	va_start(args, format);
	int length = vasprintf(&piece, format, args);
	va_end(args);
	if (length < 0) {
		text->failed = true;
		return;
	}
	pnr_text_append(text, piece, length);
	free(piece);
}

void pnr_text_join(struct pnr_text *text, const char *separator, const char *item)
{
	pnr_text_printf(text, "%s%s", text->length ? separator : "", item);
}

const char *pnr_text_string(const struct pnr_text *text)
{
	return text->data ? text->data : "";
}

bool pnr_text_equal(const struct pnr_text *a, const struct pnr_text *b)
{
	return a->length == b->length && (!a->length || !memcmp(a->data, b->data, a->length));
}

void pnr_drop_text(struct pnr_text *text)
{
	free(text->data);
	*text = (struct pnr_text){ 0 };
}

bool pnr_text_next_line(const struct pnr_text *text, struct pnr_line *line)
{
	if (line->next >= text->length)
		return false;

	size_t rest = text->length - line->next;
	const char *start = text->data + line->next;
	const char *end = memchr(start, '\n', rest);

	line->start = start;
	line->length = end ? (size_t)(end - start) : rest;
	line->offset = line->next;
	line->next += line->length + (end != NULL);
	line->number++;
	return true;
}
