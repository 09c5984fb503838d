#include "node/units.h"

#include <sys/stat.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "fstab-gen/ordering.h"

#define BLANK " \t\r"
#define BOM "\xef\xbb\xbf"

/* The first that has a unit wins. */
static const char *const directories[] = { PNR_UNITS, "/run/systemd/system",
					   "/usr/local/lib/systemd/system",
					   "/usr/lib/systemd/system" };

/* The last @count components of @path. */
static const char *tail(const char *path, unsigned count)
{
	const char *start = path + strlen(path);

	while (count--)
		start = memrchr(path, '/', start - path);
	return start + 1;
}

static bool add_setting(struct pnr_unit *unit, char *line, struct pnr_unit_setting origin)
{
	const char *key = pnr_trim(strsep(&line, "="), BLANK);

	if (!line)
		return true;

	struct pnr_unit_setting *setting = PNR_APPEND(&unit->settings);

	if (!setting)
		return false;
	*setting = origin;
	setting->key = strdup(key);
	setting->value = strdup(pnr_trim(line, BLANK));
	return setting->key && setting->value;
}

/* systemd.syntax(7). No key that we use occurs in two sections, so those are passed over. */
static bool parse(const struct pnr_text *text, struct pnr_unit_setting origin,
		  struct pnr_unit *unit)
{
	PNR_AUTO(text) struct pnr_text joined = { 0 };
	bool fits = true;

	for (struct pnr_line line = { 0 }; fits && pnr_text_next_line(text, &line);) {
		const char *start = pnr_after(line.start, BOM) ?: line.start;
		size_t length = line.length - (start - line.start);
		char first = start[strspn(start, BLANK)];

		if (first == '#' || first == ';')
			continue;
		length -= length && start[length - 1] == '\r';

		bool continues = length && start[length - 1] == '\\';

		pnr_text_printf(&joined, "%.*s ", (int)(length - continues), start);
		if (continues && line.next < text->length)
			continue;
		fits = !joined.failed && add_setting(unit, joined.data, origin);
		pnr_drop_text(&joined);
	}
	return fits;
}

static bool read_file(const struct pnr_ctx *ctx, const char *file, bool is_drop_in,
		      struct pnr_unit *unit)
{
	PNR_AUTO(text) struct pnr_text text = { 0 };
	struct pnr_unit_setting origin = { .in_drop_in = is_drop_in,
					   .is_ours = pnr_after(tail(file, 1), "pve-nfs-rdma") };
	int r = pnr_file_read(PNR_PATH(ctx, "%s", file), PNR_UNIT_MAX_SIZE, &text);

	unit->masked |= !is_drop_in && (r < 0 || !text.length);
	/* systemd also ends a line at a carriage return alone. */
	for (size_t i = 0; i < text.length; i++)
		if (text.data[i] == '\r' && text.data[i + 1] != '\n')
			text.data[i] = '\n';
	return r < 0 ? r != -ENOMEM : parse(&text, origin, unit);
}

bool pnr_unit_read(const struct pnr_ctx *ctx, const char *name, struct pnr_unit *ret)
{
	PNR_AUTO(paths) struct pnr_paths drop_ins = PNR_GLOB(ctx, PNR_UNITS "/%s.d/*.conf", name);
	struct stat status;
	bool fits = !drop_ins.failed && (ret->name = strdup(name));

	for (size_t i = 0; fits && !ret->file && i < PNR_COUNT(directories); i++) {
		const char *file = PNR_FMT("%s/%s", directories[i], name);

		if (lstat(PNR_LPATH(ctx, "%s", file), &status) < 0)
			continue;
		ret->packaged = pnr_after(file, "/usr/");
		fits = (ret->file = strdup(file)) && read_file(ctx, file, false, ret);
	}
	PNR_EACH(file, &drop_ins)
		fits = fits && read_file(ctx, PNR_FMT(PNR_UNITS "/%s", tail(*file, 2)), true, ret);
	return fits;
}

void pnr_drop_unit(struct pnr_unit *unit)
{
	PNR_EACH(setting, &unit->settings) {
		free(setting->key);
		free(setting->value);
	}
	PNR_EACH(link, &unit->links)
		free(*link);
	free(unit->settings.items);
	free(unit->links.items);
	free(unit->name);
	free(unit->file);
	pnr_drop_fstab_entry(&unit->entry);
	*unit = (struct pnr_unit){ 0 };
}

bool pnr_unit_lists(const struct pnr_unit *unit, const char *key, const char *word)
{
	PNR_EACH(setting, &unit->settings) {
		char *rest = pnr_equal(setting->key, key) ? PNR_FMT("%s", setting->value) : NULL;

		for (const char *item; (item = strsep(&rest, BLANK));)
			if (pnr_equal(item, word))
				return true;
	}
	return false;
}

/* A copy of the last value of @key, in which "%%" stands for one '%'. */
static char *value_of(const struct pnr_unit *unit, const char *key)
{
	const char *value = "";

	PNR_EACH(setting, &unit->settings)
		if (pnr_equal(setting->key, key))
			value = setting->value;

	char *copy = strdup(value);

	for (char *pair = copy; pair && (pair = strstr(pair, "%%")); pair++)
		memmove(pair, pair + 1, strlen(pair));
	return copy;
}

static bool describe_mount(struct pnr_unit *unit)
{
	struct pnr_fstab_entry *entry = &unit->entry;
	char path[PNR_UNIT_NAME_SIZE];

	unit->automount = pnr_equal(strrchr(unit->name, '.'), ".automount");
	*entry = (struct pnr_fstab_entry){ .source = value_of(unit, "What"),
					   .path = value_of(unit, "Where"),
					   .type = value_of(unit, "Type"),
					   .options = value_of(unit, "Options") };
	if (entry->path && entry->path[0] != '/') {
		free(entry->path);
		entry->path = strdup(pnr_mount_unit_path(unit->name, path));
	}
	if (!entry->source || !entry->path || !entry->type || !entry->options)
		return false;
	pnr_path_tidy(entry->path);
	entry->network = entry->nfs = pnr_mounts_nfs(entry->source, entry->type);
	return true;
}

static bool find_links(const struct pnr_ctx *ctx, const char *kind, struct pnr_unit *unit)
{
	PNR_AUTO(paths)
	struct pnr_paths found = PNR_GLOB(ctx, PNR_UNITS "/*.%s/%s", kind, unit->name);

	PNR_EACH(path, &found) {
		/* systemd ignores anything but a link there. */
		if (!*PNR_LINK_TARGET(*path))
			continue;

		char **link = PNR_APPEND(&unit->links);

		if (!link || !(*link = strdup(PNR_FMT(PNR_UNITS "/%s", tail(*path, 2)))))
			return false;
	}
	return !found.failed;
}

static bool is_in_effect(const struct pnr_unit *unit, const struct pnr_fstab *fstab)
{
	if (!unit->packaged)
		return true;
	if (unit->automount)
		return unit->links.count;
	return unit->entry.nfs && !pnr_fstab_by_path(fstab, unit->entry.path);
}

static bool add_unit(const struct pnr_ctx *ctx, const struct pnr_fstab *fstab, const char *file,
		     struct pnr_units *units)
{
	PNR_AUTO(unit) struct pnr_unit unit = { 0 };

	if (!pnr_unit_read(ctx, tail(file, 1), &unit) || !describe_mount(&unit))
		return false;
	if ((unit.automount || unit.entry.nfs) &&
	    (!find_links(ctx, "wants", &unit) || !find_links(ctx, "requires", &unit)))
		return false;
	if (!pnr_equal(unit.file, file) || !is_in_effect(&unit, fstab))
		return true;

	struct pnr_unit *slot = PNR_APPEND(units);

	if (slot) {
		*slot = unit;
		unit = (struct pnr_unit){ 0 };
	}
	return slot;
}

bool pnr_mount_units_read(const struct pnr_ctx *ctx, const struct pnr_fstab *fstab,
			  struct pnr_units *ret)
{
	bool fits = true;

	for (size_t i = 0; fits && i < PNR_COUNT(directories); i++) {
		PNR_AUTO(paths) struct pnr_paths found = PNR_GLOB(ctx, "%s/*mount", directories[i]);

		fits = !found.failed;
		PNR_EACH(path, &found) {
			const char *name = tail(*path, 1);

			if (fits && pnr_list_has(".mount,.automount", strrchr(name, '.') ?: name))
				fits = add_unit(ctx, fstab, PNR_FMT("%s/%s", directories[i], name),
						ret);
		}
	}
	return fits;
}

void pnr_drop_units(struct pnr_units *units)
{
	PNR_EACH(unit, units)
		pnr_drop_unit(unit);
	free(units->items);
	*units = (struct pnr_units){ 0 };
}

bool pnr_unit_is_for(const struct pnr_unit *unit, const char *path)
{
	char named[PNR_UNIT_NAME_SIZE];

	return pnr_equal(unit->entry.path, path) ||
	       pnr_equal(pnr_mount_unit_path(unit->name, named), path);
}

bool pnr_unit_is_adoptable(const struct pnr_unit *unit, const char *path)
{
	return pnr_equal(unit->entry.path, path) && !unit->masked &&
	       (unit->automount || unit->entry.nfs);
}

const struct pnr_unit *pnr_units_adoptable(const struct pnr_units *units, const char *path)
{
	PNR_EACH(unit, units)
		if (pnr_unit_is_adoptable(unit, path))
			return unit;
	return NULL;
}
