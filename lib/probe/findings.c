#include "probe/findings.h"

#include "base/array.h"
#include "base/cleanup.h"

/* An export is found once by each major version, and pseudo directories come on top. */
#define MAX_FINDINGS (3 * PNR_MAX_EXPORTS)
#define MAX_NAME_BYTES (2 * PNR_MAX_NAME_BYTES)

static struct pnr_finding *add(struct pnr_findings *findings, struct pnr_finding fresh,
			       const char *path)
{
	findings->name_bytes += strlen(path);

	bool room = findings->count < MAX_FINDINGS && findings->name_bytes <= MAX_NAME_BYTES;
	PNR_AUTO(free) char *copy = room ? strdup(path) : NULL;
	struct pnr_finding *finding = copy ? PNR_APPEND(findings) : NULL;

	if (!finding) {
		findings->truncations |= PNR_TRUNCATED_EXPORTS;
		return NULL;
	}
	*finding = fresh;
	finding->path = PNR_TAKE(copy);
	return finding;
}

struct pnr_finding *pnr_findings_add(struct pnr_findings *findings, const char *path, bool v4,
				     const struct pnr_folder *folder)
{
	return add(findings,
		   (struct pnr_finding){ .v4 = v4,
					 .access = folder->access,
					 .size_bytes = folder->size_bytes,
					 .available_bytes = folder->available_bytes },
		   path);
}

bool pnr_findings_have_time(struct pnr_findings *findings)
{
	if (!pnr_expired(findings->stop))
		return true;
	findings->truncations |= PNR_TRUNCATED_TIME;
	return false;
}

static int against_path(const void *path, const void *finding)
{
	return strcmp(path, ((const struct pnr_finding *)finding)->path);
}

static int by_path(const void *a, const void *b)
{
	return against_path(((const struct pnr_finding *)a)->path, b);
}

void pnr_findings_sort(struct pnr_findings *findings)
{
	if (findings->count)
		qsort(findings->items, findings->count, sizeof(*findings->items), by_path);
}

struct pnr_finding *pnr_findings_find(const struct pnr_findings *findings, size_t count,
				      const char *path)
{
	if (!count)
		return NULL;
	return bsearch(path, findings->items, count, sizeof(*findings->items), against_path);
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
