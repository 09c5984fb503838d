#include "pve-config/references.h"

#include "base/array.h"
#include "base/cleanup.h"
#include "base/escape.h"
#include "pve-config/pmxcfs.h"
#include "pve-config/syntax.h"

#define SEPARATORS PNR_BLANKS ",=:'\""
#define SPAN(span) (int)(span).length, (span).start

static struct pnr_reference *add(struct pnr_references *references, const char *by,
				 struct pnr_span target)
{
	struct pnr_reference *reference = PNR_APPEND(references);

	if (reference) {
		pnr_escape(reference->by, sizeof(reference->by), by);
		pnr_format(reference->target, sizeof(reference->target), "%.*s", SPAN(target));
	}
	return reference;
}

/* Matches "storage ID", "storage: ID", "--storage ID" and fleecing's "storage=ID"; paths alike. */
static bool read_backup_line(struct pnr_span line, const char *by, struct pnr_references *ret)
{
	struct pnr_span word;
	bool announced = false;

	for (bool first = true; pnr_span_next(&line, SEPARATORS, &word); first = false) {
		if (first && (word.start[0] == '#' || pnr_span_in(word, "comment,notes-template")))
			break;
		if (announced && !add(ret, by, word))
			return false;
		while (pnr_span_starts(word, "-"))
			word = pnr_span_from(word, 1);
		announced = !announced && pnr_span_in(word, "storage,dumpdir,tmpdir,script");
	}
	return true;
}

static bool read_backups(const char *path, const struct pnr_text *text, struct pnr_references *ret)
{
	struct pnr_span job = { 0 }, type, name;
	bool fits = true;

	for (struct pnr_line line = { 0 }; fits && pnr_text_next_line(text, &line);) {
		if (pnr_split_header(pnr_line_span(&line), &type, &name) &&
		    pnr_span_is(type, "vzdump"))
			job = name;
		else
			fits = read_backup_line(
				pnr_line_span(&line),
				job.length ? PNR_FMT("backup job %.*s", SPAN(job))
					   : PNR_FMT("line %u of %s", line.number, path),
				ret);
	}
	return fits;
}

/* "node=pve1,path=/mnt/pve/fast/data" */
static bool read_map(struct pnr_span mapping, struct pnr_span map, struct pnr_references *ret)
{
	struct pnr_span item, key, value, node = pnr_span_of(""), path = node;

	while (pnr_span_next(&map, ",", &item))
		if (pnr_span_split(item, "=", &key, &value) && pnr_span_in(key, "node,path"))
			*(pnr_span_is(key, "node") ? &node : &path) = value;

	struct pnr_reference *reference =
		add(ret, PNR_FMT("the directory mapping %.*s", SPAN(mapping)), path);

	if (!reference)
		return false;
	pnr_format(reference->mapping, sizeof(reference->mapping), "%.*s", SPAN(mapping));
	pnr_format(reference->node, sizeof(reference->node), "%.*s", SPAN(node));
	return true;
}

/* Its sections have a name and no type. */
static bool read_mappings(const char *path, const struct pnr_text *text, struct pnr_references *ret)
{
	struct pnr_span mapping = pnr_span_of(""), key, value;
	bool fits = true;

	(void)path;
	for (struct pnr_line line = { 0 }; fits && pnr_text_next_line(text, &line);) {
		if (pnr_split_property(pnr_line_span(&line), &key, &value))
			fits = !pnr_span_is(key, "map") || read_map(mapping, value, ret);
		else if (line.length && !pnr_is_comment(pnr_line_span(&line)))
			mapping = pnr_span_trim(pnr_line_span(&line));
	}
	return fits;
}

int pnr_references_read(const struct pnr_ctx *ctx, struct pnr_references *ret,
			struct pnr_error *err)
{
	static const struct {
		const char *path;
		bool (*read)(const char *path, const struct pnr_text *text,
			     struct pnr_references *ret);
	} files[] = {
		{ PNR_PMXCFS_FOLDER "/jobs.cfg", read_backups },
		{ PNR_PMXCFS_FOLDER "/vzdump.cron", read_backups },
		{ "/etc/vzdump.conf", read_backups },
		{ PNR_PMXCFS_FOLDER "/mapping/directory.cfg", read_mappings },
	};

	pnr_drop_references(ret);
	for (size_t i = 0; i < PNR_COUNT(files); i++) {
		PNR_AUTO(text) struct pnr_text text = { 0 };
		int r = pnr_pmxcfs_read(ctx, files[i].path, &text, err);

		if (r < 0)
			return r;
		if (!files[i].read(files[i].path, &text, ret))
			return pnr_fail_memory(err);
	}
	return 0;
}

void pnr_drop_references(struct pnr_references *references)
{
	free(references->items);
	*references = (struct pnr_references){ 0 };
}
