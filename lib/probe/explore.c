#include "probe/explore.h"

#include "base/array.h"
#include "base/path.h"
#include "probe/nfs3.h"
#include "probe/nfs4.h"
#include "probe/walk.h"

struct exploration {
	struct pnr_nfs4 *nfs4;
	const struct pnr_listing *listing;
	struct pnr_findings *findings;
	size_t walked; /* how many of the findings are the walk's, and sorted */
};

const char *pnr_path_beneath(const char *path, const char *root)
{
	const char *rest = pnr_equal(root, "/") ? path : path + strlen(root);

	return *rest ? rest : "/";
}

static struct pnr_finding *walked(const struct exploration *exploration, const char *path)
{
	return pnr_findings_find(exploration->findings, exploration->walked, path);
}

/* Returns 1 if NFSv4 has something at @path, 0 if not, or a negative errno. */
static int exists(const struct exploration *exploration, const char *path, struct pnr_error *err)
{
	struct pnr_folder folder;

	if (walked(exploration, path))
		return 1;
	if (!pnr_findings_have_time(exploration->findings))
		return 0;

	int r = pnr_nfs4_look(exploration->nfs4, path, &folder, err);

	return r < 0 ? r : folder.access != PNR_MISSING;
}

/* Whether @inner is in the namespace with the path of @outer cut off, and @outer itself is not. */
static int is_cut_off(const struct exploration *exploration, const struct pnr_listed *outer,
		      const struct pnr_listed *inner, struct pnr_error *err)
{
	int r = outer->grant.access == PNR_CLOSED ? 1 : exists(exploration, outer->path, err);

	if (r != 0)
		return r < 0 ? r : 0;
	return exists(exploration, pnr_path_beneath(inner->path, outer->path), err);
}

static int find_root_by_children(const struct exploration *exploration,
				 const struct pnr_listed **ret, struct pnr_error *err)
{
	const struct pnr_listing *listing = exploration->listing;

	PNR_EACH(inner, listing) {
		const struct pnr_listed *outer = inner;

		while ((outer = pnr_listing_above(listing, outer->path))) {
			int r = is_cut_off(exploration, outer, inner, err);

			if (r > 0)
				*ret = outer;
			if (r != 0)
				return r;
		}
	}
	return 0;
}

/* With fsid=0, one export is the root of the namespace. Sets @ret to it, if there is one. */
static int find_root(const struct exploration *exploration, const struct pnr_listed **ret,
		     struct pnr_error *err)
{
	const struct pnr_finding *top = walked(exploration, "/");
	struct pnr_folder root;
	int r = pnr_nfs4_look(exploration->nfs4, "/", &root, err);

	if (r < 0 || !pnr_is_usable(root.access))
		return r;
	PNR_EACH(listed, exploration->listing) {
		if (pnr_handle_equal(&listed->grant.handle, &root.handle)) {
			*ret = listed;
			return 0;
		}
	}
	r = find_root_by_children(exploration, ret, err);
	if (r == 0 && exploration->listing->count == 1 && top && !top->pseudo_dir &&
	    (r = exists(exploration, exploration->listing->items->path, err)) == 0)
		*ret = exploration->listing->items;
	return r < 0 ? r : 0;
}

static int try_listed(const struct exploration *exploration, const struct pnr_listed *listed,
		      const char *path, struct pnr_error *err)
{
	struct pnr_finding *finding = walked(exploration, path);
	struct pnr_folder folder;

	/* An export that is closed to us can still be the pseudo directory to one that is open. */
	if (finding && (!finding->pseudo_dir || listed->grant.access == PNR_CLOSED)) {
		finding->listed = listed;
		return 0;
	}
	if (!pnr_findings_have_time(exploration->findings))
		return 0;

	int r = pnr_nfs4_look(exploration->nfs4, path, &folder, err);

	if (r == 0)
		r = pnr_nfs4_tell_read_only(exploration->nfs4, &folder, err);
	if (r == 0 && (finding = pnr_findings_add(exploration->findings, path, true, &folder)))
		finding->listed = listed;
	return r;
}

int pnr_explore4(struct pnr_nfs4 *nfs4, const struct pnr_listing *listing,
		 struct pnr_findings *findings, struct pnr_error *err)
{
	const struct pnr_listed *root = NULL;
	int r = pnr_walk(nfs4, listing, findings, err);
	struct exploration exploration = { nfs4, listing, findings, findings->count };

	pnr_findings_sort(findings);
	if (r == 0 && listing->count)
		r = find_root(&exploration, &root, err);

	const char *prefix = root ? root->path : "/";

	PNR_EACH(listed, listing)
		if (r == 0 && pnr_path_within(listed->path, prefix))
			r = try_listed(&exploration, listed, pnr_path_beneath(listed->path, prefix),
				       err);
	return r;
}

int pnr_explore3(struct pnr_link *link, const struct pnr_listing *listing,
		 struct pnr_findings *findings, struct pnr_error *err)
{
	PNR_EACH(listed, listing) {
		struct pnr_folder folder;

		if (listed->grant.access != PNR_GRANTED || !pnr_findings_have_time(findings))
			continue;

		int r = pnr_nfs3_look(link, &listed->grant.handle, &folder, err);

		if (r < 0)
			return r;

		struct pnr_finding *finding =
			pnr_findings_add(findings, listed->path, false, &folder);

		if (finding)
			finding->listed = listed;
	}
	return 0;
}
