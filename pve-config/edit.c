#include "pve-config/edit.h"

#include "base/array.h"
#include "base/cleanup.h"
#include "pve-config/schema.h"

#define CANNOT_WRITE(edit) PNR_FMT("cannot write the storage '%.200s'", (edit)->id)

/* The keys that must be written or deleted: one for each of pnr_keys. Start from { 0 }. */
struct changes {
	struct change {
		bool wanted; /* the key shall have @value, or be absent if that is empty */
		bool needed; /* and the file does not say so yet */
		struct pnr_text value; /* as pnr_stanza_get() would give it */
	} keys[PNR_KEY_COUNT];
};

static void pnr_drop_changes(struct changes *changes)
{
	for (size_t i = 0; i < PNR_KEY_COUNT; i++)
		pnr_drop_text(&changes->keys[i].value);
}

/* Whether @stanza is as @change wants it. */
static bool change_holds(const struct pnr_key *key, const struct change *change,
			 const struct pnr_stanza *stanza)
{
	const struct pnr_property *found = pnr_stanza_find(stanza, key->name);

	if (!change->value.length)
		return !found || !found->line;
	return pnr_value_same(key, found ? found->value : NULL, change->value.data);
}

/* Spells out a default, where it would otherwise be missed or be another. */
static void imply(struct changes *changes, const char *name, const char *value)
{
	struct change *change = &changes->keys[pnr_key_find(pnr_span_of(name)) - pnr_keys];

	if (change->wanted || !value)
		return;
	change->wanted = change->needed = true;
	pnr_text_printf(&change->value, "%s", value);
}

static void plan_conversion(const struct pnr_stanza *old, const char *type, struct changes *changes)
{
	for (size_t i = 0; i < PNR_KEY_COUNT; i++) {
		const struct pnr_property *property = pnr_stanza_find(old, pnr_keys[i].name);
		struct change *change = &changes->keys[i];

		if (!pnr_key_fits(&pnr_keys[i], type))
			change->wanted = change->needed = true;
		else if (property && !property->line && change->wanted)
			change->needed = true;
		else if (property && !property->line)
			imply(changes, property->key, property->value);
	}
}

/* @old is the stanza that @edit changes, or NULL for a new one. */
static int plan_changes(const struct pnr_stanza *old, const struct pnr_edit *edit,
			pnr_pve_version version, struct changes *changes, struct pnr_error *err)
{
	static const struct pnr_stanza nothing;

	for (size_t i = 0; i < edit->count; i++) {
		const struct pnr_key *key = pnr_key_find(pnr_span_of(edit->settings[i].key));

		if (!key)
			return pnr_setting_check(edit->type, &edit->settings[i], version, err);

		struct change *change = &changes->keys[key - pnr_keys];
		int r = pnr_setting_read(edit->type, &edit->settings[i], version, &change->value,
					 err);

		if (r < 0)
			return r;
		change->wanted = true;
		/* A line that PVE ignores is deleted too. */
		change->needed =
			!change->value.length || !change_holds(key, change, old ? old : &nothing);
	}
	if (!old && pnr_equal(edit->type, "nfs"))
		imply(changes, "path", PNR_FMT(PNR_DEFAULT_PATH, edit->id));
	if (old && !pnr_equal(old->type, edit->type))
		plan_conversion(old, edit->type, changes);
	for (size_t i = 0; i < PNR_KEY_COUNT; i++)
		if (changes->keys[i].value.failed)
			return pnr_fail_memory(err);
	return 0;
}

int pnr_edit_check_fixed(const struct pnr_config *config, const struct pnr_edit *edit,
			 struct pnr_error *err)
{
	const struct pnr_stanza *old = pnr_config_find(config, edit->id);
	PNR_AUTO(changes) struct changes changes = { 0 };

	if (!old || old->broken || !edit->type)
		return 0;

	int r = plan_changes(old, edit, config->version, &changes, err);

	for (size_t i = 0; r == 0 && i < PNR_KEY_COUNT; i++) {
		const struct pnr_key *key = &pnr_keys[i];
		const char *now = pnr_stanza_get(old, key->name);
		const char *then = changes.keys[i].value.data;

		if (!key->fixed || !changes.keys[i].wanted || !pnr_key_fits(key, old->type) ||
		    !pnr_key_fits(key, edit->type))
			continue;
		if (key->format == PNR_VALUE_BOOLEAN ? pnr_equal(now, "1") != pnr_equal(then, "1")
						     : !pnr_equal(now, then))
			r = pnr_fail(err, EPERM, PNR_E_FIXED_KEY,
				     PNR_FMT("cannot change the %s of '%s'", key->name, edit->id),
				     "Proxmox VE keeps it fixed, as the volumes there depend on it",
				     "add a storage with another ID, and move the volumes to it");
	}
	return r;
}

/* A stanza being written: what is left to do, and how its lines look. */
struct writer {
	struct pnr_text *out;
	const struct changes *changes;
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
	const struct change *change = &writer->changes->keys[index];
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

/*
 * Appends the whole file after @edit. The file goes on ending as it did, with an empty line, a
 * line feed or neither, so that removing a stanza undoes adding it.
 */
static void splice_stanza(const struct pnr_config *config, const struct pnr_edit *edit,
			  const struct changes *changes, struct pnr_text *out)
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

static bool is_described(const char *type, pnr_pve_version version)
{
	const struct pnr_type *found = pnr_type_find(type, version);

	return found && found->described;
}

static int refuse_taken(const struct pnr_edit *edit, const struct pnr_stanza *holder,
			struct pnr_error *err)
{
	return pnr_fail(err, EEXIST, PNR_E_ID_IN_USE, CANNOT_WRITE(edit),
			PNR_FMT("line %u of storage.cfg gives that ID to a storage of the type %s",
				holder->line, holder->type),
			"choose another ID");
}

static int check_target(const struct pnr_config *config, const struct pnr_edit *edit,
			const struct pnr_stanza *old, struct pnr_error *err)
{
	struct pnr_storage storage;

	if (pnr_storage_set_id(&storage, edit->id, err) < 0)
		return -EINVAL;
	if (old && !is_described(old->type, config->version))
		return refuse_taken(edit, old, err);
	if (!is_described(edit->type, config->version))
		return pnr_fail(err, EINVAL, PNR_E_USAGE, CANNOT_WRITE(edit),
				PNR_FMT("the type '%s' cannot be written", edit->type),
				"use dir or nfs");
	/* A plugin may be serving it, and ours would override it. */
	PNR_EACH(stanza, &config->foreign)
		if (pnr_equal(stanza->id, edit->id))
			return refuse_taken(edit, stanza, err);
	return 0;
}

static bool took_effect(const struct pnr_config *after, const struct pnr_edit *edit,
			const struct changes *changes)
{
	const struct pnr_stanza *stanza = pnr_config_find(after, edit->id);

	if (!edit->type)
		return !stanza || !stanza->line;
	if (!stanza || !stanza->line || stanza->broken || !pnr_equal(stanza->type, edit->type))
		return false;
	for (size_t i = 0; i < PNR_KEY_COUNT; i++)
		if (changes->keys[i].wanted &&
		    !change_holds(&pnr_keys[i], &changes->keys[i], stanza))
			return false;
	return true;
}

static bool same_stanza(const struct pnr_stanza *a, const struct pnr_stanza *b)
{
	if (!pnr_equal(a->type, b->type) || a->count != b->count)
		return false;
	PNR_EACH(property, a)
		if (!pnr_equal(pnr_stanza_get(a, property->key), pnr_stanza_get(b, property->key)))
			return false;
	return true;
}

/* Removing a stanza may bring one to light that it had hidden, but none may change. */
static bool others_stayed(const struct pnr_config *before, const struct pnr_config *after,
			  const char *id)
{
	size_t next = 0;

	PNR_EACH(stanza, before) {
		if (!stanza->line || pnr_equal(stanza->id, id))
			continue;
		while (next < after->count && !pnr_equal(after->items[next].id, stanza->id))
			next++;
		if (next == after->count || !same_stanza(stanza, &after->items[next]))
			return false;
	}
	return true;
}

/* Blames the first serious problem from the edited stanza on, as that is what spoilt it. */
static int explain(const struct pnr_config *config, const struct pnr_edit *edit,
		   struct pnr_error *err)
{
	const struct pnr_stanza *stanza = pnr_config_find(config, edit->id);
	struct pnr_error found;

	if (pnr_equal(edit->id, "local"))
		return pnr_fail(err, EEXIST, PNR_E_ID_IN_USE, CANNOT_WRITE(edit),
				"Proxmox VE keeps that ID for the dir at /var/lib/vz, on all nodes",
				"choose another ID");
	PNR_EACH(problem, &config->problems) {
		if (!stanza || problem->line < stanza->line || !pnr_problem_is_serious(problem))
			continue;
		if (problem->kind == PNR_PROBLEM_MISSING_KEY && problem->line == stanza->line)
			return pnr_fail(err, EINVAL, PNR_E_USAGE, CANNOT_WRITE(edit),
					PNR_FMT("the type %s needs the key %s", stanza->type,
						problem->hint),
					PNR_FMT("give it a valid %s", problem->hint));
		pnr_problem_describe(problem, config->text, &found);
		return pnr_reword(err, EBADMSG, &found, CANNOT_WRITE(edit),
				  PNR_FMT("%s: %s", found.what, found.cause), found.remedy);
	}
	return pnr_fail(err, EBADMSG, PNR_E_MISREAD, CANNOT_WRITE(edit),
			"Proxmox VE would not read the result as it is meant",
			"repair what 'pve-nfs-rdma-stanza check' reports");
}

int pnr_config_edit(const struct pnr_config *config, const struct pnr_edit *edit,
		    struct pnr_text *ret, struct pnr_error *err)
{
	const struct pnr_stanza *old = pnr_config_find(config, edit->id);
	PNR_AUTO(changes) struct changes changes = { 0 };
	PNR_AUTO(text) struct pnr_text text = { 0 };
	PNR_AUTO(config) struct pnr_config after = { 0 };
	int r = edit->type ? check_target(config, edit, old, err) : 0;

	if (r == 0 && edit->type)
		r = plan_changes(old && old->line ? old : NULL, edit, config->version, &changes,
				 err);
	if (r < 0)
		return r;
	splice_stanza(config, edit, &changes, &text);
	r = pnr_config_parse(&text, config->version, &after, err);
	if (r < 0)
		return r;
	if (!took_effect(&after, edit, &changes) || !others_stayed(config, &after, edit->id))
		return explain(edit->type ? &after : config, edit, err);
	pnr_drop_text(ret);
	*ret = text;
	text = (struct pnr_text){ 0 };
	return 0;
}

void pnr_config_stanza_text(const struct pnr_config *config, const char *id, struct pnr_text *text)
{
	const struct pnr_stanza *stanza = pnr_config_find(config, id);

	if (!stanza || !stanza->line)
		return;
	pnr_text_append(text, config->text->data + stanza->start, stanza->end - stanza->start);
	pnr_text_append(text, "\n", config->text->data[stanza->end - 1] != '\n');
}
