/*
 * No attribute says "this is an export". A folder is taken for a pseudo directory of the pseudo
 * file system, and entered, only while nothing speaks against that: it cannot be written, and holds
 * nothing but folders. Linux gives pseudo directories the identity of the real file system, so
 * there the handles decide; elsewhere, a change of file system marks an export.
 */
#include "probe/walk.h"

#include "base/array.h"
#include "base/cleanup.h"
#include "base/path.h"
#include "probe/nfs4.h"

struct walk {
	struct pnr_nfs4 *nfs4;
	const struct pnr_listing *listing;
	struct pnr_findings *findings;
	size_t entries, visits;
	bool linux_handles;
};

struct child {
	char *name;
	bool boundary;
};

/* A folder on the way down, with the children that may be worth a visit. */
struct place {
	struct walk *walk;
	const struct place *parent;
	unsigned depth;
	struct pnr_folder folder;
	bool holds_data;
	struct child *items;
	size_t count;
};

static void pnr_drop_place(struct place *place)
{
	PNR_EACH(child, place)
		free(child->name);
	free(place->items);
}

/* Linux: version 1, no authentication, a kind of fsid, and no file within the export. */
static bool is_linux_export_root(const struct pnr_handle *handle)
{
	const unsigned char *bytes = handle->bytes;

	return handle->length >= 8 && bytes[0] == 1 && bytes[1] == 0 && bytes[2] <= 7 &&
	       bytes[3] == 0;
}

static bool changes_file_system(const struct pnr_folder *a, const struct pnr_folder *b)
{
	return a->fsid[0] != b->fsid[0] || a->fsid[1] != b->fsid[1];
}

static bool is_boundary(const struct place *place, const struct pnr_dir_entry *entry)
{
	if (entry->status != PNR_NFS_OK)
		return true;
	if (place->walk->linux_handles)
		return is_linux_export_root(&entry->folder.handle);
	return changes_file_system(&place->folder, &entry->folder);
}

static void keep_child(struct place *place, const char *name, bool boundary)
{
	PNR_AUTO(free) char *copy = *name ? strdup(name) : NULL;
	struct child *child = copy ? PNR_APPEND(place) : NULL;

	if (child)
		*child = (struct child){ PNR_TAKE(copy), boundary };
	else
		place->walk->findings->truncations |= PNR_TRUNCATED_NAMES;
}

static bool see_entry(void *data, const struct pnr_dir_entry *entry)
{
	struct place *place = data;
	struct walk *walk = place->walk;
	bool boundary = is_boundary(place, entry);
	bool folder = entry->type == PNR_TYPE_FOLDER || entry->status != PNR_NFS_OK;

	if (++walk->entries > PNR_WALK_MAX_ENTRIES) {
		walk->findings->truncations |= PNR_TRUNCATED_ENTRIES;
		return false;
	}
	if (folder && (boundary || !walk->linux_handles))
		keep_child(place, entry->name, boundary);
	else if (entry->type != PNR_TYPE_SYMLINK)
		place->holds_data = true;
	/* A root with data (fsid=0) is read on for the exports in it, if nothing else names them.
	 */
	if (place->holds_data && (place->parent || walk->listing->answered))
		return false;
	return pnr_findings_have_time(walk->findings);
}

static bool is_surely_export(const struct place *place, const char *path)
{
	const struct pnr_listed *listed = pnr_listing_find(place->walk->listing, path);

	if (place->folder.access == PNR_WRITABLE || (listed && listed->grant.access != PNR_CLOSED))
		return true;
	return place->parent && !place->walk->linux_handles &&
	       changes_file_system(&place->parent->folder, &place->folder);
}

static bool closes_a_loop(const struct place *place)
{
	for (const struct place *above = place->parent; above; above = above->parent)
		if (pnr_handle_equal(&above->folder.handle, &place->folder.handle))
			return true;
	return false;
}

/* A pseudo directory is empty if its exports are hidden from us, and so is the root if there are
 * none. */
static bool is_empty_export(const struct place *place, const char *path)
{
	if (place->count || !place->parent || !place->walk->linux_handles)
		return false;
	PNR_EACH(listed, place->walk->listing)
		if (pnr_path_within(listed->path, path) && !pnr_equal(listed->path, path))
			return false;
	return true;
}

/* Returns 1 for a pseudo directory, 0 for an export, or a negative errno. */
static int examine(struct place *place, const char *path, struct pnr_error *err)
{
	struct walk *walk = place->walk;
	bool export = is_surely_export(place, path);

	if (!export || !place->parent) {
		int status =
			pnr_nfs4_list(walk->nfs4, &place->folder.handle, see_entry, place, err);

		if (status < 0)
			return status;
		if (status != PNR_NFS_OK && pnr_access_after(status) != PNR_CLOSED)
			walk->findings->truncations |= PNR_TRUNCATED_FAULT;
		export |= place->holds_data || status != PNR_NFS_OK || is_empty_export(place, path);
	}
	return export ? pnr_nfs4_tell_read_only(walk->nfs4, &place->folder, err) : 1;
}

static int visit(struct walk *walk, const struct place *parent, const char *path,
		 struct pnr_error *err);

static int visit_children(const struct place *place, const char *path, bool all,
			  struct pnr_error *err)
{
	struct walk *walk = place->walk;
	int r = 0;

	PNR_EACH(child, place) {
		PNR_AUTO(text) struct pnr_text below = { 0 };

		if (!all && !child->boundary)
			continue;
		pnr_text_printf(&below, "%s/%s", place->parent ? path : "", child->name);
		if (below.failed || below.length > PNR_EXPORT_MAX)
			walk->findings->truncations |= PNR_TRUNCATED_NAMES;
		else if (place->depth == PNR_WALK_MAX_DEPTH)
			walk->findings->truncations |= PNR_TRUNCATED_DEPTH;
		else if (++walk->visits > 2 * PNR_MAX_EXPORTS)
			walk->findings->truncations |= PNR_TRUNCATED_EXPORTS;
		else if (pnr_findings_have_time(walk->findings))
			r = visit(walk, place, below.data, err);
		if (r < 0)
			return r;
	}
	return 0;
}

static int visit(struct walk *walk, const struct place *parent, const char *path,
		 struct pnr_error *err)
{
	PNR_AUTO(place) struct place place = { walk, parent, parent ? parent->depth + 1 : 0 };
	int r = pnr_nfs4_look(walk->nfs4, path, &place.folder, err);

	if (r < 0 || closes_a_loop(&place))
		return r;
	if (!parent)
		walk->linux_handles = is_linux_export_root(&place.folder.handle);

	int pseudo_dir = pnr_is_usable(place.folder.access) ? examine(&place, path, err) : 0;

	if (pseudo_dir < 0)
		return pseudo_dir;

	struct pnr_finding *finding = pnr_findings_add(walk->findings, path, true, &place.folder);

	if (finding)
		finding->pseudo_dir = pseudo_dir;
	return pseudo_dir || !parent ? visit_children(&place, path, pseudo_dir, err) : 0;
}

int pnr_walk(struct pnr_nfs4 *nfs4, const struct pnr_listing *listing,
	     struct pnr_findings *findings, struct pnr_error *err)
{
	return visit(&(struct walk){ nfs4, listing, findings }, NULL, "/", err);
}
