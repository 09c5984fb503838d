/* Keeps text from users and servers harmless wherever it is shown. */
#pragma once

#include "base/text.h"

/*
 * The length of the printable UTF-8 character at @string. 0 for the end, a control character, a
 * mark that changes the direction of text, or a byte that is not UTF-8.
 */
size_t pnr_printable_length(const char *string);
bool pnr_is_printable(const char *string);

/* Appends @string, with each byte that is not printable written as \xNN. */
void pnr_text_escape(struct pnr_text *text, const char *string);
/* The same into @buffer, which is returned. What does not fit is replaced by "...". */
char *pnr_escape(char *buffer, size_t size, const char *string);

/* Appends @word so that a POSIX shell reads it as one word, with nothing expanded. */
void pnr_text_shell_word(struct pnr_text *text, const char *word);
/* Appends the command line for a NULL-terminated @argv. */
void pnr_text_shell_command(struct pnr_text *text, const char *const argv[]);
