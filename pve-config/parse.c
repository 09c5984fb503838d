/* PVE's reading of storage.cfg, quirks included: tests/recorded/storage-cfg has each of them. */
#include <ctype.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/index.h"
#include "base/path.h"
#include "pve-config/schema.h"

#define LOCAL_PATH "/var/lib/vz"
/* Far more than any type has. It keeps the search for a repeated key short. */
#define KEYS_MAX 64

struct parser {
	struct pnr_config config;
	struct pnr_line line;
	bool out_of_memory;

	/* The stanza being read, if it has an ID. Without a type, PVE skips it. */
	struct pnr_stanza stanza;
	const struct pnr_type *type;
	bool overran; /* another stanza's header has passed, unseen by PVE */
	bool after_lone_cr;
};

static void note(struct parser *parser, struct pnr_problem problem)
{
	struct pnr_problem *slot = PNR_APPEND(&parser->config.problems);

	if (slot)
		*slot = problem;
	parser->out_of_memory |= !slot;
}

static void note_line(struct parser *parser, enum pnr_problem_kind kind, const char *hint)
{
	note(parser, (struct pnr_problem){ kind, parser->line.number, parser->line.offset, hint });
}

static void note_stanza(struct parser *parser, const struct pnr_stanza *stanza,
			enum pnr_problem_kind kind, const char *hint)
{
	note(parser, (struct pnr_problem){ kind, stanza->line, stanza->start, hint });
}

static char *copy(struct parser *parser, struct pnr_span span)
{
	char *string = pnr_span_copy(span);

	parser->out_of_memory |= !string;
	return string;
}

/* Moves @stanza into @slot, which is NULL if there was no memory for it. */
static void keep(struct parser *parser, struct pnr_stanza *slot, struct pnr_stanza *stanza)
{
	if (slot)
		*slot = *stanza;
	else
		pnr_drop_stanza(stanza);
	parser->out_of_memory |= !slot;
	*stanza = (struct pnr_stanza){ 0 };
}

static void add(struct parser *parser, struct pnr_stanza *stanza, const char *key,
		const char *value, unsigned line)
{
	struct pnr_property *property = PNR_APPEND(stanza);

	if (property)
		*property = (struct pnr_property){ copy(parser, pnr_span_of(key)),
						   copy(parser, pnr_span_of(value)), line };
	parser->out_of_memory |= !property;
}

static void add_default(struct parser *parser, const char *key, const char *value)
{
	if (!pnr_stanza_find(&parser->stanza, key))
		add(parser, &parser->stanza, key, value, 0);
}

static void open_stanza(struct parser *parser, struct pnr_span type, struct pnr_span id)
{
	struct pnr_stanza *stanza = &parser->stanza;

	*stanza = (struct pnr_stanza){ copy(parser, type), copy(parser, id), parser->line.number,
				       .start = parser->line.offset, .end = parser->line.next };
	if (parser->out_of_memory)
		return;
	for (char *letter = stanza->type; *letter; letter++)
		*letter = (char)(isascii(*letter) ? tolower(*letter) : *letter);
	parser->overran = false;
	parser->type = pnr_id_is_valid(stanza->id)
			       ? pnr_type_find(stanza->type, parser->config.version)
			       : NULL;
	if (pnr_span_starts(type, PNR_BOM))
		note_line(parser, PNR_PROBLEM_BOM, NULL);
	else if (!pnr_id_is_valid(stanza->id))
		note_line(parser, PNR_PROBLEM_BAD_ID, NULL);
	else if (!parser->type)
		note_line(parser, PNR_PROBLEM_UNKNOWN_TYPE, NULL);
}

/* Whether a person would take @line for a header, as with " dir: aa" or "dir : aa". */
static bool looks_like_header(const struct parser *parser, struct pnr_span line)
{
	struct pnr_span type, id;

	if (!pnr_span_split(line, ":", &type, &id))
		return false;
	type = pnr_span_trim(type);
	if (pnr_span_made_of(type, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ") &&
	    pnr_split_header(line, &type, &id))
		return !pnr_key_find(type);
	return type.length < 16 && pnr_type_find(PNR_SPAN_STRING(type), parser->config.version);
}

static void read_outside(struct parser *parser, struct pnr_span line)
{
	struct pnr_span words = pnr_span_trim(line), type, id;

	if (parser->line.number == 1 &&
	    (pnr_span_starts(line, "\xff\xfe") || pnr_span_starts(line, "\xfe\xff")))
		note_line(parser, PNR_PROBLEM_UTF16, NULL);
	else if (pnr_split_header(line, &type, &id))
		open_stanza(parser, type, id);
	else if (memchr(words.start, '\r', words.length))
		note_line(parser, PNR_PROBLEM_CR, NULL);
	else if (looks_like_header(parser, line))
		note_line(parser, PNR_PROBLEM_BAD_HEADER, NULL);
	else
		note_line(parser, PNR_PROBLEM_STRAY_LINE, NULL);
}

/*
 * Of a type that is not described, only the keys that every type has are checked. Our plugin gets
 * whatever keys a newer Directory plugin has, so those are kept too.
 */
static void read_property(struct parser *parser, const char *name, const char *value)
{
	struct pnr_stanza *stanza = &parser->stanza;
	const struct pnr_key *key = pnr_key_find(pnr_span_of(name));
	bool known = key && pnr_key_fits(key, stanza->type) &&
		     pnr_key_exists_in(key, parser->config.version);
	bool may_exist =
		!parser->type->described || (!key && pnr_equal(stanza->type, PNR_PLUGIN_TYPE));
	PNR_AUTO(text) struct pnr_text meaning = { 0 };

	if (pnr_stanza_find(stanza, name))
		note_line(parser, PNR_PROBLEM_REPEATED_KEY, NULL);
	else if (!known && (!may_exist || stanza->count >= KEYS_MAX))
		note_line(parser, PNR_PROBLEM_UNKNOWN_KEY, NULL);
	else if (!known)
		add(parser, stanza, name, value[0] ? value : "1", parser->line.number);
	else if (pnr_value_read(key, value, parser->config.version, &meaning))
		add(parser, stanza, name, pnr_text_string(&meaning), parser->line.number);
	else
		note_line(parser, PNR_PROBLEM_BAD_VALUE, key->expected);
	parser->out_of_memory |= meaning.failed;
}

/* Of another vendor's storage, only where it keeps its files matters, and what those are. */
static void read_foreign_property(struct parser *parser, struct pnr_span line)
{
	struct pnr_span key, value;

	if (parser->overran || !pnr_split_property(line, &key, &value) ||
	    !pnr_span_in(key, "path,content"))
		return;

	PNR_AUTO(free) char *string = copy(parser, value);

	if (!string)
		return;
	pnr_path_tidy(string);
	add_default(parser, pnr_span_is(key, "path") ? "path" : "content", string);
}

static void read_inside(struct parser *parser, struct pnr_span line)
{
	struct pnr_span key, value;

	if (looks_like_header(parser, line)) {
		parser->overran = true;
		note_line(parser,
			  parser->after_lone_cr ? PNR_PROBLEM_CRLF : PNR_PROBLEM_NO_EMPTY_LINE,
			  NULL);
		return;
	}
	if (!parser->overran && pnr_span_trim(line).length)
		parser->stanza.end = parser->line.next;
	if (!parser->type)
		return read_foreign_property(parser, line);
	if (!pnr_split_property(line, &key, &value)) {
		note_line(parser, PNR_PROBLEM_NOT_A_KEY, NULL);
		return;
	}

	PNR_AUTO(free) char *name = copy(parser, key);
	PNR_AUTO(free) char *string = copy(parser, value);

	if (name && string)
		read_property(parser, name, string);
}

static bool check_stanza(struct parser *parser)
{
	const struct pnr_stanza *stanza = &parser->stanza;
	const char *content = pnr_stanza_get(stanza, "content");

	for (const char *const *key = parser->type->required; *key; key++) {
		if (!pnr_stanza_get(stanza, *key)) {
			note_stanza(parser, stanza, PNR_PROBLEM_MISSING_KEY, *key);
			return false;
		}
	}
	if (parser->type->directory) {
		char *path = pnr_stanza_find(stanza, "path")->value;

		if (!pnr_dir_path_is_valid(path)) {
			note_stanza(parser, stanza, PNR_PROBLEM_BAD_PATH, NULL);
			return false;
		}
		pnr_path_tidy(path);
	}
	if (pnr_list_has(content, "none") && strchr(content, ',')) {
		note_stanza(parser, stanza, PNR_PROBLEM_NONE_MIXED, NULL);
		return false;
	}
	return true;
}

/* What our plugin tells the Directory plugin, whatever the stanza says. */
static void add_plugin_defaults(struct parser *parser)
{
	struct pnr_property *shared = pnr_stanza_find(&parser->stanza, "shared");

	if (shared && shared->value)
		shared->value[0] = '1';
	add_default(parser, "create-base-path", "0");
	add_default(parser, "is_mountpoint", PNR_FMT(PNR_GUARD_LINK, parser->stanza.id));
}

static void close_stanza(struct parser *parser)
{
	struct pnr_stanza *stanza = &parser->stanza;

	if (!stanza->id || parser->out_of_memory ||
	    (!parser->type && pnr_after(stanza->type, PNR_BOM))) {
		pnr_drop_stanza(stanza);
		return;
	}
	if (!parser->type) {
		keep(parser, PNR_APPEND(&parser->config.foreign), stanza);
		return;
	}
	add_default(parser, "content", parser->type->content);
	if (parser->type->mounted)
		add_default(parser, "path", PNR_FMT(PNR_DEFAULT_PATH, stanza->id));
	if (parser->type->shared)
		add_default(parser, "shared", "1");
	if (pnr_equal(stanza->type, PNR_PLUGIN_TYPE))
		add_plugin_defaults(parser);
	stanza->broken = parser->out_of_memory || !check_stanza(parser);
	keep(parser, PNR_APPEND(&parser->config), stanza);
}

static void read_lines(struct parser *parser)
{
	while (!parser->out_of_memory && pnr_text_next_line(parser->config.text, &parser->line)) {
		struct pnr_span line = pnr_line_span(&parser->line);

		if (pnr_is_comment(line))
			continue;
		/* To Perl, "0" is as false as the empty string. */
		if (!line.length || pnr_span_is(line, "0"))
			close_stanza(parser);
		else if (parser->stanza.id)
			read_inside(parser, line);
		else
			read_outside(parser, line);
		parser->after_lone_cr = pnr_span_is(line, "\r");
	}
	close_stanza(parser);
}

/* Of several stanzas with one ID, the last wins. */
static void override_repeated_ids(struct parser *parser)
{
	PNR_AUTO(index) struct pnr_index last = { 0 };
	struct pnr_config *config = &parser->config;
	size_t kept = 0;

	for (size_t i = config->count; i--;)
		pnr_index_put(&last, config->items[i].id, &config->items[i]);
	parser->out_of_memory |= last.failed;
	PNR_EACH(stanza, config) {
		if (pnr_index_get(&last, stanza->id) == stanza) {
			config->items[kept++] = *stanza;
		} else {
			note_stanza(parser, stanza, PNR_PROBLEM_REPEATED_ID, NULL);
			keep(parser, PNR_APPEND(&config->overridden), stanza);
		}
	}
	config->count = kept;
}

static void forget_nodes(struct pnr_stanza *stanza)
{
	struct pnr_property *nodes = pnr_stanza_find(stanza, "nodes");

	if (!nodes)
		return;
	free(nodes->key);
	free(nodes->value);
	*nodes = stanza->items[--stanza->count];
}

static void ensure_local(struct parser *parser)
{
	struct pnr_stanza *local = (struct pnr_stanza *)pnr_config_find(&parser->config, "local");

	if (local && pnr_equal(local->type, "dir") &&
	    pnr_equal(pnr_stanza_get(local, "path"), LOCAL_PATH)) {
		forget_nodes(local);
		return;
	}
	if (local) {
		note_stanza(parser, local, PNR_PROBLEM_LOCAL_REPLACED, NULL);
		keep(parser, PNR_APPEND(&parser->config.overridden), local);
	}

	struct pnr_stanza built_in = { copy(parser, pnr_span_of("dir")),
				       copy(parser, pnr_span_of("local")) };

	add(parser, &built_in, "path", LOCAL_PATH, 0);
	add(parser, &built_in, "content", "backup,images,iso,rootdir,snippets,vztmpl", 0);
	add(parser, &built_in, "prune-backups", "keep-all=1", 0);
	keep(parser, local ? local : PNR_APPEND(&parser->config), &built_in);
}

static int problems_by_line(const void *first, const void *second)
{
	const struct pnr_problem *a = first, *b = second;

	return a->line != b->line ? (int)a->line - (int)b->line : (int)a->kind - (int)b->kind;
}

int pnr_config_parse(const struct pnr_text *text, pnr_pve_version version, struct pnr_config *ret,
		     struct pnr_error *err)
{
	struct parser parser = { .config = { .text = text, .version = version } };
	struct pnr_problems *problems = &parser.config.problems;

	if (text->length > PNR_CONFIG_MAX)
		return pnr_fail(err, EFBIG, PNR_E_TOO_LARGE, "cannot use storage.cfg",
				"it is, or would become, larger than the 1 MiB that Proxmox VE "
				"can store",
				"delete comments and storages that are no longer used");
	read_lines(&parser);
	if (!parser.out_of_memory)
		override_repeated_ids(&parser);
	if (!parser.out_of_memory)
		ensure_local(&parser);
	if (parser.out_of_memory || text->failed) {
		pnr_drop_config(&parser.config);
		return pnr_fail_memory(err);
	}
	if (problems->count)
		qsort(problems->items, problems->count, sizeof(*problems->items), problems_by_line);
	pnr_drop_config(ret);
	*ret = parser.config;
	return 0;
}
