/* Strings, and bytes that grow. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define PNR_PRINTF(position) __attribute__((format(printf, position, (position) + 1)))

/* The value of a macro as a string literal. */
#define PNR_STRINGIFY(macro) PNR_STRINGIFY_(macro)
#define PNR_STRINGIFY_(value) #value

/* Formats a message into a buffer that lives until the end of the enclosing block. */
#define PNR_FMT(...) pnr_format((char[1024]){ 0 }, 1024, __VA_ARGS__)
/* Copies a string into an array. False if it had to be cut. */
#define PNR_COPY(array, string) pnr_copy(array, sizeof(array), string)

/* snprintf() that returns @buffer. */
PNR_PRINTF(3) char *pnr_format(char *buffer, size_t size, const char *format, ...);
bool pnr_copy(char *buffer, size_t size, const char *string);

/* True if both are equal, or both NULL. */
static inline bool pnr_equal(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) == 0 : a == b;
}

/* What follows @prefix in @string, or NULL if it does not start so. */
const char *pnr_after(const char *string, const char *prefix);
/* Takes the characters of @litter from both ends, in place. Returns the new start. */
char *pnr_trim(char *string, const char *litter);
/* Whether @word is an item of a comma-separated @list, which may be NULL. */
bool pnr_list_has(const char *list, const char *word);
/* Takes the blanks from around each item of such a list, in place. Returns @list. */
char *pnr_list_tidy(char *list);
/* Reads decimal digits and nothing else. False if the number is not within @min..@max. */
bool pnr_parse_number(const char *string, unsigned min, unsigned max, unsigned *ret);
/* FNV-1a, which must stay: names of clients are made from it. It resists no attacker. */
uint64_t pnr_hash(const void *bytes, size_t length);
/* The typing slips between two strings, for "did you mean". Looks at 255 bytes of each. */
size_t pnr_edit_distance(const char *a, const char *b);
/* @candidate if @typed may be a slip for it, and a likelier one than for @best; else @best. */
const char *pnr_nearer(const char *typed, const char *best, const char *candidate);
/* "; is it 'NAME'?", or "" for NULL, until the end of the enclosing block. */
#define PNR_IS_IT(name) pnr_is_it((char[256]){ 0 }, 256, name)
const char *pnr_is_it(char *buffer, size_t size, const char *name);

/*
 * Bytes, which may hold NULs and are always followed by one. Start from { 0 }. Running out of
 * memory sets @failed and makes later appends do nothing, so one check at the end is enough.
 */
struct pnr_text {
	char *data;
	size_t length;
	size_t capacity;
	bool failed;
};

void pnr_text_append(struct pnr_text *text, const void *bytes, size_t length);
PNR_PRINTF(2) void pnr_text_printf(struct pnr_text *text, const char *format, ...);
/* Appends @item, after @separator unless @text is empty. */
void pnr_text_join(struct pnr_text *text, const char *separator, const char *item);
/* Never NULL. */
const char *pnr_text_string(const struct pnr_text *text);
bool pnr_text_equal(const struct pnr_text *a, const struct pnr_text *b);
/* Frees the bytes, and leaves @text empty and usable. */
void pnr_drop_text(struct pnr_text *text);

/* A line of a text. Start from { 0 }. */
struct pnr_line {
	const char *start; /* not NUL-terminated */
	size_t length;	   /* without the line feed */
	size_t offset;	   /* of @start in the text */
	size_t next;	   /* offset of the following line */
	unsigned number;   /* from 1 */
};

/* Moves @line on. False at the end. */
bool pnr_text_next_line(const struct pnr_text *text, struct pnr_line *line);
