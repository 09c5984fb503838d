#include "base/escape.h"

#include <stdint.h>

static bool is_printable(uint32_t code)
{
	if (code < 0x20 || (code >= 0x7f && code < 0xa0))
		return false;
	if ((code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069))
		return false;
	return code != 0xfeff && (code < 0xd800 || code > 0xdfff) && code <= 0x10ffff;
}

size_t pnr_printable_length(const char *string)
{
	static const uint32_t smallest[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };
	const unsigned char *bytes = (const unsigned char *)string;

	if (bytes[0] < 0x80)
		return is_printable(bytes[0]);
	if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
		return 0;

	size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
	uint32_t code = bytes[0] & (0x7f >> length);

	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (bytes[i] & 0x3f);
	}
	return code >= smallest[length] && is_printable(code) ? length : 0;
}

static size_t printable_span(const char *string)
{
	size_t span = 0, length;

	while ((length = pnr_printable_length(string + span)))
		span += length;
	return span;
}

bool pnr_is_printable(const char *string)
{
	return string[printable_span(string)] == '\0';
}

void pnr_text_escape(struct pnr_text *text, const char *string)
{
	while (*string) {
		size_t span = printable_span(string);

		pnr_text_append(text, string, span);
		string += span;
		if (*string)
			pnr_text_printf(text, "\\x%02x", (unsigned char)*string++);
	}
}

char *pnr_escape(char *buffer, size_t size, const char *string)
{
	struct pnr_text text = { 0 };

	pnr_text_escape(&text, string);
	if (!pnr_copy(buffer, size, pnr_text_string(&text))) {
		size_t cut = size - sizeof("...");

		while (cut && (buffer[cut] & 0xc0) == 0x80)
			cut--;
		memcpy(buffer + cut, "...", sizeof("..."));
	}
	pnr_drop_text(&text);
	return buffer;
}

void pnr_text_shell_word(struct pnr_text *text, const char *word)
{
	static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
				    "0123456789_-+.,:/@=";

	if (*word && !word[strspn(word, plain)]) {
		pnr_text_printf(text, "%s", word);
		return;
	}
	pnr_text_printf(text, "'");
	for (; *word; word++) {
		if (*word == '\'')
			pnr_text_printf(text, "'\\''");
		else
			pnr_text_append(text, word, 1);
	}
	pnr_text_printf(text, "'");
}

void pnr_text_shell_command(struct pnr_text *text, const char *const argv[])
{
	for (size_t i = 0; argv[i]; i++) {
		if (i)
			pnr_text_printf(text, " ");
		pnr_text_shell_word(text, argv[i]);
	}
}
