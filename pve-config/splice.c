#include "pve-config/splice.h"

#include "base/array.h"
#include "base/cleanup.h"

/* A stanza being written: what is left to do, and how its lines look. */
struct writer {
	struct pnr_text *out;
	const struct pnr_changes *changes;
	bool written[PNR_KEY_COUNT];
	struct pnr_span indent;
	const char *line_end;
};

static bool ends_with(const struct pnr_text *text, const char *end)
{
	return text->length >= strlen(end) &&
	       pnr_equal(text->data + text->length - strlen(end), end);
}

static void cut_last_byte(struct pnr_text *text)
{
	text->data[--text->length] = '\0';
}

static void copy_range(const struct pnr_text *from, size_t start, size_t end, struct pnr_text *out)
{
	pnr_text_append(out, pnr_text_string(from) + start, end - start);
}

static void write_key(struct writer *writer, size_t index)
{
	const struct pnr_change *change = &writer->changes->keys[index];
	const char *name = pnr_keys[index].name;

	if (!change->needed || !change->value.length || writer->written[index])
		return;
	writer->written[index] = true;
	if (pnr_equal(name, "disable") && pnr_equal(change->value.data, "0"))
		return;
	pnr_text_append(writer->out, writer->indent.start, writer->indent.length);
	if (pnr_equal(name, "disable"))
		pnr_text_printf(writer->out, "%s%s", name, writer->line_end);
	else
		pnr_text_printf(writer->out, "%s %s%s", name, change->value.data, writer->line_end);
}

static void append_stanza(const struct pnr_edit *edit, struct writer *writer)
{
	bool separated = !writer->out->length || ends_with(writer->out, "\n\n");

	pnr_text_printf(writer->out, "%s%s: %s\n", separated ? "" : "\n", edit->type, edit->id);
	for (size_t i = 0; i < PNR_KEY_COUNT; i++)
		write_key(writer, i);
	pnr_text_append(writer->out, "\n", separated);
}

/* The key on @line, if we know it. Later lines are then indented like this one. */
static const struct pnr_key *key_on(const struct pnr_line *line, struct pnr_span *indent)
{
	struct pnr_span name, value;

	if (pnr_is_comment(pnr_line_span(line)) ||
	    !pnr_split_property(pnr_line_span(line), &name, &value))
		return NULL;
	*indent = (struct pnr_span){ line->start, name.start - line->start };
	return pnr_key_find(name);
}

/* A changed key keeps its place, and a new one goes where PVE would put it. */
static void rewrite_keys(const struct pnr_text *text, struct pnr_line header, size_t end,
			 struct writer *writer)
{
	bool present[PNR_KEY_COUNT] = { 0 };
	const struct pnr_key *key;

	for (struct pnr_line line = header; line.next < end && pnr_text_next_line(text, &line);)
		if ((key = key_on(&line, &writer->indent)))
			present[key - pnr_keys] = true;
	for (struct pnr_line line = header; line.next < end && pnr_text_next_line(text, &line);) {
		key = key_on(&line, &writer->indent);
		for (size_t i = 0; key && &pnr_keys[i] < key; i++)
			if (!present[i])
				write_key(writer, i);
		if (key && writer->changes->keys[key - pnr_keys].needed)
			write_key(writer, key - pnr_keys);
		else
			copy_range(text, line.offset, line.next, writer->out);
	}
	for (size_t i = 0; i < PNR_KEY_COUNT; i++)
		write_key(writer, i);
}

/* Where the stanza's own lines end in @text, whose last line may have gained a line feed. */
static size_t end_of(const struct pnr_text *text, const struct pnr_stanza *stanza)
{
	return stanza->end + (text->data[stanza->end - 1] != '\n');
}

static void rewrite_stanza(const struct pnr_text *text, const struct pnr_stanza *old,
			   const char *type, struct writer *writer)
{
	struct pnr_line header = { .next = old->start };
	size_t kept = old->start;

	pnr_text_next_line(text, &header);
	if (header.start[header.length - 1] == '\r')
		writer->line_end = "\r\n";
	copy_range(text, 0, old->start, writer->out);
	if (!pnr_equal(old->type, type)) {
		pnr_text_printf(writer->out, "%s", type);
		kept += strlen(old->type);
	}
	copy_range(text, kept, header.next, writer->out);
	rewrite_keys(text, header, end_of(text, old), writer);
	copy_range(text, end_of(text, old), text->length, writer->out);
}

/* Copies from @done up to @stanza, and returns the offset after it and its empty line. */
static size_t skip_stanza(const struct pnr_text *text, size_t done, const struct pnr_stanza *stanza,
			  struct pnr_text *out)
{
	struct pnr_line line = { .next = end_of(text, stanza) };

	copy_range(text, done, stanza->start, out);
	if (pnr_text_next_line(text, &line))
		return pnr_span_trim(pnr_line_span(&line)).length ? line.offset : line.next;
	if (ends_with(out, "\n\n"))
		cut_last_byte(out);
	return text->length;
}

/* Overridden stanzas go too, or one of them would take the removed one's place. */
static void remove_stanzas(const struct pnr_text *text, const struct pnr_config *config,
			   const struct pnr_stanza *last, struct pnr_text *out)
{
	size_t done = 0;

	PNR_EACH(stanza, &config->overridden)
		if (pnr_equal(stanza->id, last->id))
			done = skip_stanza(text, done, stanza, out);
	copy_range(text, skip_stanza(text, done, last, out), text->length, out);
}

void pnr_splice(const struct pnr_config *config, const struct pnr_edit *edit,
		const struct pnr_changes *changes, struct pnr_text *out)
{
	const struct pnr_stanza *old = pnr_config_find(config, edit->id);
	bool unterminated = config->text->length && !ends_with(config->text, "\n");
	struct writer writer = { out, changes, .indent = pnr_span_of("\t"), .line_end = "\n" };
	PNR_AUTO(text) struct pnr_text text = { 0 };

	copy_range(config->text, 0, config->text->length, &text);
	pnr_text_append(&text, "\n", unterminated);
	if (text.failed) {
		out->failed = true;
	} else if (!old || !old->line) {
		copy_range(&text, 0, text.length, out);
		if (edit->type)
			append_stanza(edit, &writer);
	} else if (edit->type) {
		rewrite_stanza(&text, old, edit->type, &writer);
	} else {
		remove_stanzas(&text, config, old, out);
	}
	if (unterminated && ends_with(out, "\n"))
		cut_last_byte(out);
}
