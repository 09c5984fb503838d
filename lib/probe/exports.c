/* One list of exports from a survey. */
#include <stdlib.h>
#include <sys/param.h>

#include "base/array.h"
#include "probe/survey.h"
#include "probe/versions.h"

static void absorb(struct pnr_export *export, const struct pnr_export *other)
{
	export->versions[PNR_RDMA] |= other->versions[PNR_RDMA];
	export->versions[PNR_TCP] |= other->versions[PNR_TCP];
	export->access = MAX(export->access, other->access);
	if (!export->size_bytes) {
		export->size_bytes = other->size_bytes;
		export->available_bytes = other->available_bytes;
	}
}

/* Servers grant access by major version, so one minor version speaks for all that answer. */
static struct pnr_export export_of(const struct pnr_survey *survey, enum pnr_transport transport,
				   const struct pnr_finding *finding)
{
	unsigned versions = finding->v4 ? PNR_VERSIONS_4 : PNR_VERSION_BIT(PNR_NFS_3);
	struct pnr_export export = { finding->path, .access = finding->access,
				     .size_bytes = finding->size_bytes,
				     .available_bytes = finding->available_bytes };

	if (pnr_is_usable(finding->access))
		export.versions[transport] = versions & survey->verdicts[transport].versions;
	/* NFSv4 hides an export from those to whom it is closed. */
	if (finding->access == PNR_MISSING && finding->listed &&
	    finding->listed->grant.access == PNR_UNCHECKED)
		export.access = PNR_CLOSED;
	/* The refusal may have been of our port. */
	if (export.access == PNR_CLOSED &&
	    survey->findings[transport].truncations & PNR_TRUNCATED_PRIVILEGE)
		export.access = PNR_UNCHECKED;
	return export;
}

static bool is_export(const struct pnr_survey *survey, const struct pnr_finding *finding)
{
	if (finding->pseudo_dir)
		return false;
	if (finding->listed || pnr_is_usable(finding->access))
		return true;
	/* A root that refuses us is news only when there is no better list. */
	return finding->access != PNR_MISSING &&
	       !(pnr_equal(finding->path, "/") && survey->listing.count);
}

/* The first of @exports are those of the listing, in its order. */
static int add_findings(const struct pnr_survey *survey, enum pnr_transport transport,
			struct pnr_exports *exports)
{
	PNR_EACH(finding, &survey->findings[transport]) {
		if (!is_export(survey, finding))
			continue;

		struct pnr_export found = export_of(survey, transport, finding);
		struct pnr_export *export =
			finding->listed ? &exports->items[finding->listed - survey->listing.items]
					: PNR_APPEND(exports);

		if (!export)
			return -ENOMEM;
		if (!finding->listed || (finding->v4 && pnr_is_usable(finding->access)))
			export->path = finding->path;
		absorb(export, &found);
	}
	return 0;
}

static int by_path(const void *first, const void *second)
{
	const struct pnr_export *a = first, *b = second;
	int order = strcmp(a->path, b->path);

	return order ? order : !a->listed - !b->listed;
}

/* Both transports find an export that is not listed. */
static void sort_and_join(struct pnr_exports *exports)
{
	size_t kept = 0;

	if (!exports->count)
		return;
	qsort(exports->items, exports->count, sizeof(*exports->items), by_path);
	PNR_EACH(export, exports) {
		if (kept && !export->listed &&
		    pnr_equal(export->path, exports->items[kept - 1].path))
			absorb(&exports->items[kept - 1], export);
		else
			exports->items[kept++] = *export;
	}
	exports->truncated = kept > PNR_MAX_EXPORTS;
	exports->count = MIN(kept, PNR_MAX_EXPORTS);
}

int pnr_exports_merge(const struct pnr_survey *survey, struct pnr_exports *ret)
{
	PNR_EACH(listed, &survey->listing) {
		struct pnr_export *export = PNR_APPEND(ret);

		if (!export)
			return -ENOMEM;
		*export =
			(struct pnr_export){ listed->path, listed, .access = listed->grant.access };
	}
	if (add_findings(survey, PNR_RDMA, ret) < 0 || add_findings(survey, PNR_TCP, ret) < 0)
		return -ENOMEM;
	sort_and_join(ret);
	return 0;
}

void pnr_drop_exports(struct pnr_exports *exports)
{
	free(exports->items);
	*exports = (struct pnr_exports){ 0 };
}
