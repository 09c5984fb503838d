/* The lines and words of Proxmox VE's configuration files. */
#pragma once

#include "base/text.h"

#define PNR_BLANKS " \t\r\f\v"
#define PNR_BOM "\xef\xbb\xbf"

/* Bytes of a text, with no NUL after them. */
struct pnr_span {
	const char *start;
	size_t length;
};

/* As a string of at most 1023 bytes, until the end of the enclosing block. */
#define PNR_SPAN_STRING(span) PNR_FMT("%.*s", (int)(span).length, (span).start)

struct pnr_span pnr_span_of(const char *string);
struct pnr_span pnr_line_span(const struct pnr_line *line);
struct pnr_span pnr_span_from(struct pnr_span span, size_t offset);
struct pnr_span pnr_span_trim(struct pnr_span span);
bool pnr_span_is(struct pnr_span span, const char *string);
bool pnr_span_starts(struct pnr_span span, const char *prefix);
/* Whether it is an item of a comma-separated @list. */
bool pnr_span_in(struct pnr_span span, const char *list);
/* Whether it is not empty, and has only characters of @set. */
bool pnr_span_made_of(struct pnr_span span, const char *set);
/* A new string, or NULL without memory. A NUL in the span becomes the control character DEL. */
char *pnr_span_copy(struct pnr_span span);
/* Takes the next word, which any of @separators end, off @rest. False if there is none. */
bool pnr_span_next(struct pnr_span *rest, const char *separators, struct pnr_span *word);
/* Splits at the first of any @separators. Without one, returns false and sets nothing. */
bool pnr_span_split(struct pnr_span span, const char *separators, struct pnr_span *before,
		    struct pnr_span *after);

bool pnr_is_comment(struct pnr_span line);
/* "TYPE: ID", from the first column. */
bool pnr_split_header(struct pnr_span line, struct pnr_span *type, struct pnr_span *id);
/* An indented key, and its value, which may be empty. */
bool pnr_split_property(struct pnr_span line, struct pnr_span *key, struct pnr_span *value);
