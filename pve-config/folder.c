#include "pve-config/folder.h"

#include "base/array.h"
#include "base/cleanup.h"
#include "base/path.h"
#include "pve-config/access.h"
#include "pve-config/write.h"

struct order {
	const char *folder, *suffix;
};

static bool cut_suffix(char *name, const char *suffix)
{
	size_t length = strlen(name), suffix_length = strlen(suffix);
	bool has_it = length > suffix_length && pnr_equal(name + length - suffix_length, suffix);

	if (has_it)
		name[length - suffix_length] = '\0';
	return has_it;
}

/* While a file is replaced, only its temporary file may show. */
static bool find_name(const struct pnr_ctx *ctx, const struct order *order, char *name)
{
	const char *path = PNR_FMT("%s/%s%s", order->folder, name, order->suffix);

	if (order->suffix[0] != '/') {
		cut_suffix(name, PNR_TEMP_SUFFIX);
		return cut_suffix(name, order->suffix);
	}
	return access(PNR_PATH(ctx, "%s", path), F_OK) == 0 ||
	       access(PNR_PATH(ctx, "%s" PNR_TEMP_SUFFIX, path), F_OK) == 0 ||
	       access(PNR_PATH(ctx, "%s", path), F_OK) == 0;
}

/* Sends each file's struct, followed by its text. */
static int send_files(const struct pnr_ctx *ctx, const void *input, struct pnr_text *output)
{
	const struct order *order = input;
	PNR_AUTO(closedir) DIR *folder = opendir(PNR_PATH(ctx, "%s", order->folder));

	if (!folder)
		return errno == ENOENT ? 0 : -errno;
	for (const struct dirent *entry; (entry = readdir(folder));) {
		struct pnr_pmxcfs_file file = { 0 };

		PNR_COPY(file.name, entry->d_name);
		if (file.name[0] == '.' || !find_name(ctx, order, file.name))
			continue;
		file.error = pnr_pmxcfs_read_in_child(
			ctx, PNR_FMT("%s/%s%s", order->folder, file.name, order->suffix),
			&file.text);
		if (file.error != -ENOENT) {
			pnr_text_append(output, &file, sizeof(file));
			pnr_text_append(output, file.text.data, file.text.length);
		}
		pnr_drop_text(&file.text);
	}
	return 0;
}

static int by_name(const void *a, const void *b)
{
	return strcmp(((const struct pnr_pmxcfs_file *)a)->name,
		      ((const struct pnr_pmxcfs_file *)b)->name);
}

static void sort_without_repeats(struct pnr_pmxcfs_files *files)
{
	size_t kept = 0;

	if (files->count)
		qsort(files->items, files->count, sizeof(*files->items), by_name);
	PNR_EACH(file, files)
		if (kept && by_name(file, &files->items[kept - 1]) == 0)
			pnr_drop_text(&file->text);
		else
			files->items[kept++] = *file;
	files->count = kept;
}

int pnr_pmxcfs_read_folder(const struct pnr_ctx *ctx, const char *folder, const char *suffix,
			   struct pnr_pmxcfs_files *ret, struct pnr_error *err)
{
	PNR_AUTO(text) struct pnr_text output = { 0 };
	struct pnr_pmxcfs_call call = { PNR_FMT("cannot read %s", folder), send_files,
					&(struct order){ folder, suffix } };
	int r = pnr_pmxcfs_run(ctx, call, &output, err);

	for (size_t at = 0; r == 0 && at < output.length;) {
		struct pnr_pmxcfs_file *file = PNR_APPEND(ret);

		if (!file)
			return pnr_fail_memory(err);
		memcpy(file, output.data + at, sizeof(*file));

		size_t length = file->text.length;

		file->text = (struct pnr_text){ 0 };
		pnr_text_append(&file->text, output.data + at + sizeof(*file), length);
		at += sizeof(*file) + length;
		if (file->text.failed)
			r = pnr_fail_memory(err);
	}
	sort_without_repeats(ret);
	return r;
}

void pnr_drop_pmxcfs_files(struct pnr_pmxcfs_files *files)
{
	PNR_EACH(file, files)
		pnr_drop_text(&file->text);
	free(files->items);
	*files = (struct pnr_pmxcfs_files){ 0 };
}
