/* The formats of the values in storage.cfg. */
#include <strings.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "pve-config/schema.h"

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define LIST_SEPARATORS ",;" PNR_BLANKS

#define VOLUME_TYPES_SINCE PNR_PVE_VERSION(9, 1, 17)

static const struct content {
	const char *type, *folder;
	pnr_pve_version since;
	const char *part_of; /* of a guest's volumes, which all lie in the folder of "images" */
} contents[] = {
	{ "images", "images" },
	{ "rootdir", "private" },
	{ "vztmpl", "template/cache" },
	{ "iso", "template/iso" },
	{ "backup", "dump" },
	{ "snippets", "snippets" },
	{ "import", "import", PNR_PVE_VERSION(8, 2, 8) },
	{ "vm-vol", "images", VOLUME_TYPES_SINCE, "images" },
	{ "vm-state", "images", VOLUME_TYPES_SINCE, "images" },
	{ "ct-vol", "images", VOLUME_TYPES_SINCE, "rootdir" },
	{ "none", "" },
};

static const struct content *find_content(struct pnr_span type)
{
	for (size_t i = 0; i < PNR_COUNT(contents); i++)
		if (pnr_span_is(type, contents[i].type))
			return &contents[i];
	return NULL;
}

bool pnr_content_allows(const char *content, const char *type)
{
	for (size_t i = 0; i < PNR_COUNT(contents); i++)
		if (pnr_equal(contents[i].part_of, type) && pnr_list_has(content, contents[i].type))
			return true;
	return pnr_list_has(content, type);
}

const char *pnr_content_too_new(const char *value, pnr_pve_version version, pnr_pve_version *since)
{
	struct pnr_span rest = pnr_span_of(value), item, type, folder;

	while (pnr_span_next(&rest, LIST_SEPARATORS, &item)) {
		const struct content *content =
			find_content(pnr_span_split(item, "=", &type, &folder) ? type : item);

		if (content && version < content->since) {
			*since = content->since;
			return content->type;
		}
	}
	return NULL;
}

void pnr_content_folder(const char *type, const char *content_dirs, char *buffer, size_t size)
{
	struct pnr_span rest = pnr_span_of(content_dirs ? content_dirs : ""), item, name, folder;
	const struct content *content = find_content(pnr_span_of(type));

	if (content && content->part_of)
		type = "images";
	pnr_copy(buffer, size, content ? content->folder : "");
	while (pnr_span_next(&rest, LIST_SEPARATORS, &item)) {
		if (!pnr_span_split(item, "=", &name, &folder) || !pnr_span_is(name, type))
			continue;
		while (pnr_span_starts(folder, "/"))
			folder = pnr_span_from(folder, 1);
		pnr_format(buffer, size, "%.*s", (int)folder.length, folder.start);
	}
}

/* 1 or 0 for the words that PVE's command line takes, and -1 for any other. */
static int truth_of(struct pnr_span word)
{
	static const char *const words[] = { "0", "1", "no", "yes", "off", "on", "false", "true" };

	for (size_t i = 0; i < PNR_COUNT(words); i++)
		if (word.length == strlen(words[i]) &&
		    !strncasecmp(word.start, words[i], word.length))
			return (int)(i % 2);
	return -1;
}

const char *pnr_stanza_mount_point(const struct pnr_stanza *stanza)
{
	const char *value = pnr_stanza_get(stanza, "is_mountpoint");
	const char *path = pnr_stanza_get(stanza, "path");
	int truth = value ? truth_of(pnr_span_of(value)) : 0;

	/* Proxmox VE mounts these itself. */
	if (path && pnr_list_has("nfs,cifs,cephfs,glusterfs", stanza->type))
		return path;
	return truth < 0 ? value : truth ? path : NULL;
}

bool pnr_node_name_is_valid(struct pnr_span name)
{
	return pnr_span_made_of(name, LETTERS DIGITS "-") && name.start[0] != '-' &&
	       name.start[name.length - 1] != '-';
}

static bool is_content(struct pnr_span type, pnr_pve_version version)
{
	const struct content *content = find_content(type);

	return content && version >= content->since;
}

static bool is_list_item(enum pnr_value_format format, struct pnr_span item,
			 pnr_pve_version version)
{
	struct pnr_span type, folder;

	if (format == PNR_VALUE_NODES)
		return pnr_node_name_is_valid(item);
	if (format == PNR_VALUE_CONTENT)
		return is_content(item, version);
	return pnr_span_split(item, "=", &type, &folder) && is_content(type, version) &&
	       folder.length && !memmem(folder.start, folder.length, "..", 2) &&
	       folder.start[folder.length - 1] != '.';
}

static int compare_spans(const void *first, const void *second)
{
	const struct pnr_span *a = first, *b = second;
	int order = memcmp(a->start, b->start, a->length < b->length ? a->length : b->length);

	return order ? order : (a->length > b->length) - (a->length < b->length);
}

/* Appends the items of @list in byte order, each once. */
static void append_sorted(const char *list, struct pnr_text *ret)
{
	struct pnr_span rest = pnr_span_of(list);
	PNR_AUTO(free) struct pnr_span *items = calloc(rest.length / 2 + 2, sizeof(*items));
	size_t count = 0;

	if (!items) {
		ret->failed = true;
		return;
	}
	while (pnr_span_next(&rest, LIST_SEPARATORS, &items[count]))
		count++;
	qsort(items, count, sizeof(*items), compare_spans);
	for (size_t i = 0; i < count; i++) {
		if (i && !compare_spans(&items[i - 1], &items[i]))
			continue;
		pnr_text_append(ret, ",", i > 0);
		pnr_text_append(ret, items[i].start, items[i].length);
	}
}

static bool read_list(enum pnr_value_format format, const char *list, pnr_pve_version version,
		      struct pnr_text *ret)
{
	struct pnr_span rest = pnr_span_of(list), item;

	while (pnr_span_next(&rest, LIST_SEPARATORS, &item))
		if (!is_list_item(format, item, version))
			return false;
	append_sorted(list, ret);
	return true;
}

static bool is_decimal(struct pnr_span number)
{
	struct pnr_span whole, fraction;

	if (!pnr_span_split(number, ".", &whole, &fraction))
		return pnr_span_made_of(number, DIGITS);
	return pnr_span_made_of(whole, DIGITS) && pnr_span_made_of(fraction, DIGITS);
}

/* NAME=NUMBER,...: each name is one of the key's choices, and comes once. */
static bool is_number_list(const struct pnr_key *key, const char *list)
{
	struct pnr_span rest = pnr_span_of(list), item, name, number;
	bool keep_all = false, keep_some = false;
	char seen[128] = "";

	while (pnr_span_next(&rest, ",", &item)) {
		if (!pnr_span_split(item, "=", &name, &number) ||
		    !pnr_span_in(name, key->choices) || pnr_span_in(name, seen))
			return false;
		PNR_COPY(seen, PNR_FMT("%s,%.*s", seen, (int)name.length, name.start));
		if (pnr_span_is(name, "keep-all")) {
			if (truth_of(number) < 0)
				return false;
			keep_all = truth_of(number);
		} else if (key->format == PNR_VALUE_BANDWIDTH ? !is_decimal(number)
							      : !pnr_span_made_of(number, DIGITS)) {
			return false;
		} else if (!pnr_span_made_of(number, "0")) {
			keep_some = true;
		}
	}
	return !(keep_all && keep_some);
}

static bool is_valid(const struct pnr_key *key, const char *value)
{
	switch (key->format) {
	case PNR_VALUE_BOOLEAN:
		return pnr_equal(value, "0") || pnr_equal(value, "1");
	case PNR_VALUE_CHOICE:
		return pnr_span_in(pnr_span_of(value), key->choices);
	case PNR_VALUE_LIMIT:
		return pnr_equal(value, "-1") ||
		       pnr_span_made_of(pnr_span_of(value + (value[0] == '+')), DIGITS);
	case PNR_VALUE_PATH:
		return value[0] == '/' && value[1] && !strchr(";()", value[1]);
	case PNR_VALUE_SERVER:
		return pnr_server_is_valid(value);
	case PNR_VALUE_OPTIONS:
		return !strpbrk(value, PNR_BLANKS);
	case PNR_VALUE_RETENTION:
	case PNR_VALUE_BANDWIDTH:
		return is_number_list(key, value);
	default:
		return true;
	}
}

bool pnr_value_read(const struct pnr_key *key, const char *value, pnr_pve_version version,
		    struct pnr_text *ret)
{
	if (!value[0] && key->format != PNR_VALUE_BOOLEAN)
		return false;
	if (!value[0])
		value = "1";
	if (key->format == PNR_VALUE_CONTENT || key->format == PNR_VALUE_NODES ||
	    key->format == PNR_VALUE_FOLDERS)
		return read_list(key->format, value, version, ret);
	if (!is_valid(key, value))
		return false;
	pnr_text_append(ret, value, strlen(value));
	if (key->format == PNR_VALUE_ADDRESSES && ret->data)
		ret->length = strlen(pnr_list_tidy(ret->data));
	return true;
}

void pnr_value_respell(const struct pnr_key *key, const char *typed, struct pnr_text *ret)
{
	struct pnr_span value = pnr_span_trim(pnr_span_of(typed)), item;

	if (key->format == PNR_VALUE_BOOLEAN && truth_of(value) >= 0) {
		pnr_text_printf(ret, "%d", truth_of(value));
	} else if (key->format == PNR_VALUE_SERVER && pnr_span_starts(value, "[") &&
		   value.start[value.length - 1] == ']') {
		pnr_text_append(ret, value.start + 1, value.length - 2);
	} else if (key->format == PNR_VALUE_OPTIONS || key->format == PNR_VALUE_ADDRESSES ||
		   key->format == PNR_VALUE_RETENTION || key->format == PNR_VALUE_BANDWIDTH) {
		while (pnr_span_next(&value, ",", &item)) {
			item = pnr_span_trim(item);
			pnr_text_append(ret, ",", ret->length && item.length);
			pnr_text_append(ret, item.start, item.length);
		}
	} else {
		pnr_text_append(ret, value.start, value.length);
	}
	if (key->format == PNR_VALUE_OPTIONS && ret->data)
		ret->length = strlen(pnr_options_tidy(ret->data));
}

bool pnr_value_same(const struct pnr_key *key, const char *a, const char *b)
{
	PNR_AUTO(text) struct pnr_text first = { 0 }, second = { 0 };

	/* PVE's own writer leaves "disable 0" out. */
	if (pnr_equal(key->name, "disable"))
		return pnr_equal(a, "1") == pnr_equal(b, "1");
	if (!a || !b || pnr_equal(a, b))
		return pnr_equal(a, b);
	if (pnr_equal(key->name, "is_mountpoint"))
		return truth_of(pnr_span_of(a)) >= 0 &&
		       truth_of(pnr_span_of(a)) == truth_of(pnr_span_of(b));
	if (key->format != PNR_VALUE_RETENTION && key->format != PNR_VALUE_BANDWIDTH)
		return false;
	append_sorted(a, &first);
	append_sorted(b, &second);
	return !first.failed && pnr_text_equal(&first, &second);
}
