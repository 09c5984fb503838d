#include "host/holders.h"

#include "base/array.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "host/share.h"

#define MAX_NAMED 8

struct search {
	const struct pnr_ctx *ctx;
	const struct pnr_mounts *mounts;
	const struct pnr_mount *mount;
	const char *siblings;
	struct pnr_text namespaces; /* those already read, joined by commas */
	struct pnr_text *found;
	unsigned count;
};

static void note(struct search *search, const char *holder)
{
	if (++search->count <= MAX_NAMED)
		pnr_text_join(search->found, ", ", holder);
}

static bool leads_into_share(const struct search *search, const char *link)
{
	return pnr_path_within(PNR_LINK_TARGET(link), search->mount->path);
}

static bool has_something_open(const struct search *search, const char *process)
{
	static const char *const links[] = { "cwd", "root", "exe" };
	PNR_AUTO(closedir) DIR *files = opendir(PNR_FMT("%s/fd", process));
	const struct dirent *file;

	for (size_t i = 0; i < PNR_COUNT(links); i++)
		if (leads_into_share(search, PNR_FMT("%s/%s", process, links[i])))
			return true;
	while (files && (file = readdir(files)))
		if (leads_into_share(search, PNR_FMT("%s/fd/%s", process, file->d_name)))
			return true;
	return false;
}

static bool is_part_of_share(const struct search *search, const struct pnr_mount *mount)
{
	return mount == search->mount ||
	       (mount->automatic && pnr_path_within(mount->path, search->mount->path));
}

static bool is_bind_mount(const struct search *search, const struct pnr_mount *other)
{
	if (!other->nfs || other->automatic || pnr_list_has(search->siblings, other->path))
		return false;
	PNR_EACH(mount, search->mounts)
		if (is_part_of_share(search, mount) && pnr_mount_is_bind_of(other, mount))
			return true;
	return false;
}

static void search_swap_files(struct search *search)
{
	PNR_AUTO(text) struct pnr_text text = { 0 };

	pnr_file_read(PNR_PATH(search->ctx, "/proc/swaps"), PNR_MOUNTS_MAX_SIZE, &text);
	for (struct pnr_line line = { 0 }; pnr_text_next_line(&text, &line);) {
		const char *file = PNR_FMT("%.*s", (int)strcspn(line.start, " \t\n"), line.start);

		if (pnr_path_within(file, search->mount->path))
			note(search, PNR_FMT("the swap file %s", file));
	}
}

static void search_namespace(struct search *search, const char *process, const char *name)
{
	PNR_AUTO(mounts) struct pnr_mounts mounts = { 0 };
	PNR_AUTO(text) struct pnr_text text = { 0 };
	const char *namespace = PNR_LINK_TARGET(PNR_FMT("%s/ns/mnt", process));

	if (!*namespace || pnr_list_has(search->namespaces.data, namespace) ||
	    pnr_file_read(PNR_FMT("%s/mountinfo", process), PNR_MOUNTS_MAX_SIZE, &text) < 0)
		return;
	pnr_text_join(&search->namespaces, ",", namespace);
	pnr_mounts_parse(&text, &mounts);
	PNR_EACH(other, &mounts)
		if (is_bind_mount(search, other))
			note(search, PNR_FMT("a bind mount on %s, seen by %s", other->path, name));
}

static void search_process(struct search *search, const char *process)
{
	char command[32];

	if (pnr_file_read_line(PNR_FMT("%s/comm", process), command, sizeof(command)) < 0 ||
	    pnr_equal(command, PNR_SHARE_CHILD))
		return;

	const char *name = PNR_FMT("process %s (%s)", strrchr(process, '/') + 1, command);

	if (has_something_open(search, process))
		note(search, name);
	search_namespace(search, process, name);
}

static void search_loop_device(struct search *search, const char *device)
{
	char file[PATH_MAX];

	if (pnr_file_read_line(PNR_FMT("%s/loop/backing_file", device), file, sizeof(file)) == 0 &&
	    pnr_path_within(file, search->mount->path))
		note(search, PNR_FMT("/dev%s (%s)", strrchr(device, '/'), file));
}

void pnr_holders_find(const struct pnr_ctx *ctx, const struct pnr_mounts *mounts,
		      const struct pnr_mount *mount, const char *siblings, struct pnr_text *ret)
{
	PNR_AUTO(paths) struct pnr_paths processes = PNR_GLOB(ctx, "/proc/[0-9]*");
	PNR_AUTO(paths) struct pnr_paths loops = PNR_GLOB(ctx, "/sys/block/loop*");
	struct search search = { ctx, mounts, mount, siblings, .found = ret };

	/* The kernel takes its own child mounts away with the share. */
	PNR_EACH(part, mounts)
		if (is_part_of_share(&search, part))
			PNR_EACH(other, mounts)
				if (other->parent_id == part->id && !other->automatic)
					note(&search, PNR_FMT("%s mounted on %s", other->source,
							      other->path));
	search_swap_files(&search);
	PNR_EACH(process, &processes)
		search_process(&search, *process);
	PNR_EACH(device, &loops)
		search_loop_device(&search, *device);
	if (search.count > MAX_NAMED)
		pnr_text_printf(ret, " and %u more", search.count - MAX_NAMED);
	pnr_drop_text(&search.namespaces);
}
