#include "fstab-gen/fstab.h"

#include <libmount.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/path.h"

#define COMMON_OPTIONS "defaults,rw,ro,rdma,tcp,hard,soft,bg,nofail,_netdev,noatime,noauto,bind"

static void pnr_drop_table(struct libmnt_table **table)
{
	mnt_unref_table(*table);
}

/* Leaves the entry in @bytes, if there is one, alone in @table. */
static int interpret(struct libmnt_table *table, const char *bytes, size_t length)
{
	PNR_AUTO(fclose) FILE *stream = fmemopen((void *)bytes, length, "r");

	mnt_reset_table(table);
	if (!stream || mnt_table_parse_stream(table, stream, "fstab") == -ENOMEM)
		return -ENOMEM;
	return 0;
}

static char *copy_of(const char *string)
{
	return strdup(string ? string : "");
}

bool pnr_mounts_nfs(const char *source, const char *type)
{
	return pnr_list_has("nfs,nfs4", type) ||
	       ((!*type || pnr_equal(type, "auto")) && strstr(source, ":/"));
}

static bool looks_like_options(const char *field)
{
	char *rest = PNR_FMT("%s", field);

	for (const char *item; (item = strsep(&rest, ","));)
		if (strchr(item, '=') || pnr_list_has(COMMON_OPTIONS, item))
			return true;
	return false;
}

/* When a field is left out the later ones slip forward, and libmount does not notice. */
static bool find_missing_field(struct pnr_fstab_entry *entry)
{
	bool has_number =
		entry->options[0] && !entry->options[strspn(entry->options, "0123456789")];

	if (looks_like_options(entry->type) && (has_number || !entry->options[0])) {
		entry->lacks = "type";
		free(entry->options);
		entry->options = entry->type;
		entry->type = copy_of("");
	} else if (has_number && pnr_mounts_nfs(entry->source, entry->type)) {
		entry->lacks = "options";
		entry->options[0] = '\0';
	}
	return entry->type;
}

static int append_entry(struct pnr_fstab *fstab, const struct pnr_line *line, struct libmnt_fs *fs)
{
	struct pnr_fstab_entry *entry = PNR_APPEND(fstab);
	char *id = NULL;
	size_t length = 0;

	if (!entry)
		return -ENOMEM;
	*entry = (struct pnr_fstab_entry){
		.line = *line,
		.source = copy_of(mnt_fs_get_source(fs)),
		.path = copy_of(mnt_fs_get_target(fs)),
		.type = copy_of(mnt_fs_get_fstype(fs)),
		.options = copy_of(mnt_fs_get_options(fs)),
	};
	if (!entry->source || !entry->path || !entry->type || !entry->options ||
	    !find_missing_field(entry))
		return -ENOMEM;
	pnr_path_tidy(entry->path);
	entry->nfs = pnr_mounts_nfs(entry->source, entry->type);
	entry->network = entry->nfs || mnt_fs_is_netfs(fs) || pnr_fstab_has(entry, "_netdev");
	if (mnt_optstr_get_option(entry->options, PNR_FSTAB_PREFIX "id", &id, &length) != 0 ||
	    !length)
		return 0;
	entry->id = strndup(id, length);
	return entry->id ? 0 : -ENOMEM;
}

static int parse_lines(struct pnr_fstab *fstab)
{
	static const char primer[] = "none / none\n";
	PNR_AUTO(table) struct libmnt_table *table = mnt_new_table();
	struct pnr_line line = { 0 };
	struct libmnt_fs *fs;

	/* libmount guesses a table's format from the first line that it sees. */
	int r = table ? interpret(table, primer, strlen(primer)) : -ENOMEM;

	while (r == 0 && pnr_text_next_line(fstab->text, &line)) {
		if (!line.length || memchr(line.start, '\0', line.length))
			continue;
		r = interpret(table, line.start, line.next - line.offset);
		if (r == 0 && mnt_table_first_fs(table, &fs) == 0)
			r = append_entry(fstab, &line, fs);
	}
	return r;
}

int pnr_fstab_parse(const struct pnr_text *text, struct pnr_fstab *ret, struct pnr_error *err)
{
	struct pnr_fstab fstab = { .text = text };

	if (text->failed || parse_lines(&fstab) < 0) {
		pnr_drop_fstab(&fstab);
		return pnr_fail_memory(err);
	}
	pnr_drop_fstab(ret);
	*ret = fstab;
	return 0;
}

void pnr_drop_fstab_entry(struct pnr_fstab_entry *entry)
{
	free(entry->source);
	free(entry->path);
	free(entry->type);
	free(entry->options);
	free(entry->id);
}

void pnr_drop_fstab(struct pnr_fstab *fstab)
{
	PNR_EACH(entry, fstab)
		pnr_drop_fstab_entry(entry);
	free(fstab->items);
	*fstab = (struct pnr_fstab){ 0 };
}

const struct pnr_fstab_entry *pnr_fstab_by_id(const struct pnr_fstab *fstab, const char *id)
{
	PNR_EACH(entry, fstab)
		if (entry->id && pnr_equal(entry->id, id))
			return entry;
	return NULL;
}

const struct pnr_fstab_entry *pnr_fstab_by_path(const struct pnr_fstab *fstab, const char *path)
{
	PNR_EACH(entry, fstab)
		if (pnr_equal(entry->path, path))
			return entry;
	return NULL;
}

bool pnr_fstab_has(const struct pnr_fstab_entry *entry, const char *option)
{
	if (strchr(option, '='))
		return pnr_list_has(entry->options, option);
	return mnt_optstr_get_option(entry->options, option, NULL, NULL) == 0;
}

bool pnr_fstab_holds_up_boot(const struct pnr_fstab_entry *entry)
{
	if (pnr_fstab_has(entry, "noauto") && !pnr_fstab_has(entry, "x-systemd.automount"))
		return false;
	return !entry->network || !pnr_fstab_has(entry, "nofail");
}

const struct pnr_fstab_entry *pnr_fstab_boot_cycle(const struct pnr_fstab *fstab, const char *path)
{
	PNR_EACH(entry, fstab) {
		bool beneath = pnr_path_within(entry->path, path) && !pnr_equal(entry->path, path);

		if ((beneath || pnr_path_within(entry->source, path)) &&
		    pnr_fstab_holds_up_boot(entry))
			return entry;
	}
	return NULL;
}
