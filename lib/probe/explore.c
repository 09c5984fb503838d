#include "probe/explore.h"

#include "base/array.h"
#include "base/cleanup.h"
#include "base/path.h"
#include "probe/nfs3.h"
#include "probe/nfs4.h"

/* An export is found once by each major version, and pseudo directories come on top. */
#define MAX_FINDINGS (3 * PNR_MAX_EXPORTS)
#define MAX_NAME_BYTES (2 * PNR_MAX_NAME_BYTES)

static void add(struct pnr_findings *findings, struct pnr_finding fresh, const char *path)
{
	findings->name_bytes += strlen(path);

	bool room = findings->count < MAX_FINDINGS && findings->name_bytes <= MAX_NAME_BYTES;
	PNR_AUTO(free) char *copy = room ? strdup(path) : NULL;
	struct pnr_finding *finding = copy ? PNR_APPEND(findings) : NULL;

	if (!finding) {
		findings->truncations |= PNR_TRUNCATED_EXPORTS;
		return;
	}
	*finding = fresh;
	finding->path = PNR_TAKE(copy);
}

/* @finding says what @folder does not. */
static void note(struct pnr_findings *findings, const char *path, const struct pnr_folder *folder,
		 struct pnr_finding finding)
{
	finding.access = folder->access;
	finding.size_bytes = folder->size_bytes;
	finding.available_bytes = folder->available_bytes;
	add(findings, finding, path);
}

/* Whether there is time for another call. If not, a gap is noted. */
static bool have_time(struct pnr_findings *findings)
{
	if (!pnr_expired(findings->stop))
		return true;
	findings->truncations |= PNR_TRUNCATED_TIME;
	return false;
}

void pnr_findings_write(const struct pnr_findings *findings, struct pnr_text *out)
{
	pnr_xdr_put_u32(out, findings->truncations);
	PNR_EACH(finding, findings) {
		pnr_text_append(out, finding, sizeof(*finding));
		pnr_xdr_put_string(out, finding->path);
	}
}

void pnr_findings_read(struct pnr_xdr in, struct pnr_findings *ret)
{
	ret->truncations = pnr_xdr_u32(&in);
	while (in.left) {
		struct pnr_finding finding;
		char path[PNR_EXPORT_MAX + 1];

		pnr_xdr_fixed(&in, &finding, sizeof(finding));
		if (pnr_xdr_string(&in, path, sizeof(path)))
			add(ret, finding, path);
	}
}

void pnr_drop_findings(struct pnr_findings *findings)
{
	PNR_EACH(finding, findings)
		free(finding->path);
	free(findings->items);
	*findings = (struct pnr_findings){ 0 };
}

/*
 * No attribute says "this is an export". A folder is taken for a pseudo directory of the pseudo
 * file system, and entered, only while nothing speaks against that: it cannot be written, and holds
 * nothing but folders. Linux gives pseudo directories the identity of the real file system, so
 * there the handles decide; elsewhere, a change of file system marks an export.
 */
struct walk {
	struct pnr_nfs4 *nfs4;
	const struct pnr_listing *listing;
	struct pnr_findings *findings;
	size_t entries, visits;
	bool linux_handles;
	size_t walked; /* once it is over: how many of the findings are its own, and sorted */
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
	return have_time(walk->findings);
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
		else if (have_time(walk->findings))
			r = visit(walk, place, below.data, err);
		if (r < 0)
			return r;
	}
	return 0;
}

/* Adds @path, and what lies beneath. What the listing knows as an export is not entered. */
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
	note(walk->findings, path, &place.folder,
	     (struct pnr_finding){ .v4 = true, .pseudo_dir = pseudo_dir });
	return pseudo_dir || !parent ? visit_children(&place, path, pseudo_dir, err) : 0;
}

const char *pnr_path_beneath(const char *path, const char *root)
{
	const char *rest = pnr_equal(root, "/") ? path : path + strlen(root);

	return *rest ? rest : "/";
}

static int against_path(const void *path, const void *finding)
{
	return strcmp(path, ((const struct pnr_finding *)finding)->path);
}

static int by_path(const void *a, const void *b)
{
	return against_path(((const struct pnr_finding *)a)->path, b);
}

static struct pnr_finding *walked(const struct walk *walk, const char *path)
{
	if (!walk->walked)
		return NULL;
	return bsearch(path, walk->findings->items, walk->walked, sizeof(struct pnr_finding),
		       against_path);
}

/* Returns 1 if NFSv4 has something at @path, 0 if not, or a negative errno. */
static int exists(const struct walk *walk, const char *path, struct pnr_error *err)
{
	struct pnr_folder folder;

	if (walked(walk, path))
		return 1;
	if (!have_time(walk->findings))
		return 0;

	int r = pnr_nfs4_look(walk->nfs4, path, &folder, err);

	return r < 0 ? r : folder.access != PNR_MISSING;
}

/* Whether @inner is in the namespace with the path of @outer cut off, and @outer itself is not. */
static int is_cut_off(const struct walk *walk, const struct pnr_listed *outer,
		      const struct pnr_listed *inner, struct pnr_error *err)
{
	int r = outer->grant.access == PNR_CLOSED ? 1 : exists(walk, outer->path, err);

	if (r != 0)
		return r < 0 ? r : 0;
	return exists(walk, pnr_path_beneath(inner->path, outer->path), err);
}

static int find_root_by_children(const struct walk *walk, const struct pnr_listed **ret,
				 struct pnr_error *err)
{
	const struct pnr_listing *listing = walk->listing;

	PNR_EACH(inner, listing) {
		const struct pnr_listed *outer = inner;

		while ((outer = pnr_listing_above(listing, outer->path))) {
			int r = is_cut_off(walk, outer, inner, err);

			if (r > 0)
				*ret = outer;
			if (r != 0)
				return r;
		}
	}
	return 0;
}

/* With fsid=0, one export is the root of the namespace. Sets @ret to it, if there is one. */
static int find_root(const struct walk *walk, const struct pnr_listed **ret, struct pnr_error *err)
{
	const struct pnr_finding *top = walked(walk, "/");
	struct pnr_folder root;
	int r = pnr_nfs4_look(walk->nfs4, "/", &root, err);

	if (r < 0 || !pnr_is_usable(root.access))
		return r;
	PNR_EACH(listed, walk->listing) {
		if (pnr_handle_equal(&listed->grant.handle, &root.handle)) {
			*ret = listed;
			return 0;
		}
	}
	r = find_root_by_children(walk, ret, err);
	if (r == 0 && walk->listing->count == 1 && top && !top->pseudo_dir &&
	    (r = exists(walk, walk->listing->items->path, err)) == 0)
		*ret = walk->listing->items;
	return r < 0 ? r : 0;
}

static int try_listed(const struct walk *walk, const struct pnr_listed *listed, const char *path,
		      struct pnr_error *err)
{
	struct pnr_finding *finding = walked(walk, path);
	struct pnr_folder folder;

	/* An export that is closed to us can still be the pseudo directory to one that is open. */
	if (finding && (!finding->pseudo_dir || listed->grant.access == PNR_CLOSED)) {
		finding->listed = listed;
		return 0;
	}
	if (!have_time(walk->findings))
		return 0;

	int r = pnr_nfs4_look(walk->nfs4, path, &folder, err);

	if (r == 0)
		r = pnr_nfs4_tell_read_only(walk->nfs4, &folder, err);
	if (r == 0)
		note(walk->findings, path, &folder,
		     (struct pnr_finding){ .listed = listed, .v4 = true });
	return r;
}

int pnr_explore4(struct pnr_nfs4 *nfs4, const struct pnr_listing *listing,
		 struct pnr_findings *findings, struct pnr_error *err)
{
	const struct pnr_listed *root = NULL;
	struct walk walk = { nfs4, listing, findings };
	int r = visit(&walk, NULL, "/", err);

	walk.walked = findings->count;
	if (findings->count)
		qsort(findings->items, findings->count, sizeof(*findings->items), by_path);
	if (r == 0 && listing->count)
		r = find_root(&walk, &root, err);

	const char *prefix = root ? root->path : "/";

	PNR_EACH(listed, listing)
		if (r == 0 && pnr_path_within(listed->path, prefix))
			r = try_listed(&walk, listed, pnr_path_beneath(listed->path, prefix), err);
	return r;
}

int pnr_explore3(struct pnr_link *link, const struct pnr_listing *listing,
		 struct pnr_findings *findings, struct pnr_error *err)
{
	PNR_EACH(listed, listing) {
		struct pnr_folder folder;

		if (listed->grant.access != PNR_GRANTED || !have_time(findings))
			continue;

		int r = pnr_nfs3_look(link, &listed->grant.handle, &folder, err);

		if (r < 0)
			return r;
		note(findings, listed->path, &folder, (struct pnr_finding){ .listed = listed });
	}
	return 0;
}
