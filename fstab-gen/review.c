/* The file as a whole: how it was saved, its broken lines, and how its entries meet. */
#include "fstab-gen/review.h"

#include "base/array.h"
#include "base/cleanup.h"
#include "base/escape.h"
#include "base/index.h"
#include "base/path.h"

#define BOM "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"

/* The first entry for each mount point and for each ID. */
struct firsts {
	struct pnr_index paths, ids;
};

void pnr_fstab_review_add(struct pnr_fstab_review *review, struct pnr_fstab_finding finding,
			  const char *seen, const char *remedy)
{
	struct pnr_fstab_finding *item = PNR_APPEND(review);
	char buffer[512];

	if (item) {
		*item = finding;
		item->line = finding.entry ? finding.entry->line.number : finding.line;
		item->seen = strdup(pnr_escape(buffer, sizeof(buffer), seen));
		item->remedy = strdup(pnr_escape(buffer, sizeof(buffer), remedy));
	}
	review->failed |= !item || !item->seen || !item->remedy;
}

void pnr_drop_fstab_review(struct pnr_fstab_review *review)
{
	PNR_EACH(finding, review) {
		free(finding->seen);
		free(finding->remedy);
	}
	free(review->items);
	*review = (struct pnr_fstab_review){ 0 };
}

static void line_error(struct pnr_fstab_review *review, unsigned line, const char *code,
		       const char *seen, const char *remedy)
{
	pnr_fstab_review_add(review, (struct pnr_fstab_finding){ code, true, line }, seen, remedy);
}

static void entry_error(struct pnr_fstab_review *review, const struct pnr_fstab_entry *entry,
			const char *code, const char *seen, const char *remedy)
{
	pnr_fstab_review_add(review, (struct pnr_fstab_finding){ code, true, .entry = entry }, seen,
			     remedy);
}

bool pnr_fstab_review_encoding(const struct pnr_text *text, struct pnr_fstab_review *review)
{
	const char *start = pnr_text_string(text);

	if (pnr_after(start, "\xff\xfe") || pnr_after(start, "\xfe\xff") ||
	    (text->length > 3 && ((!start[0] && !start[2]) || (!start[1] && !start[3])))) {
		line_error(review, 1, "encoding", "the file is UTF-16, which mount cannot read",
			   "save it as UTF-8");
		return false;
	}
	if (text->length && memchr(start, '\r', text->length - 1) &&
	    !memchr(start, '\n', text->length)) {
		line_error(review, 1, "line-ends",
			   "the lines end in carriage returns alone, so mount sees just one",
			   "save the file with Unix line ends");
		return false;
	}
	if (pnr_after(start, BOM))
		line_error(review, 1, "bom",
			   "the file starts with a byte order mark, which breaks its first line",
			   "save it as UTF-8 without one");
	if (memmem(start, text->length, "\r\n", 2))
		pnr_fstab_review_add(
			review, (struct pnr_fstab_finding){ "line-ends", false, 1 },
			"the file has Windows line ends, and older versions of systemd "
			"take the carriage return for part of the last field",
			"save the file with Unix line ends");
	return true;
}

static bool holds(const struct pnr_line *line, const char *bytes)
{
	return memmem(line->start, line->length, bytes, strlen(bytes));
}

static const char *why_broken(const struct pnr_line *line)
{
	if (memchr(line->start, '\0', line->length))
		return "it holds a NUL byte";
	if (holds(line, NO_BREAK_SPACE))
		return "it holds a no-break space, as pasted from a web page";
	if (holds(line, ", ") || holds(line, " ,"))
		return "there is a space beside a comma";
	if (holds(line, "#"))
		return "a comment may only follow all six fields";
	return "it has too few fields, or a space within one";
}

/* The line is never quoted: it may hold a password. */
static void report_broken(const struct pnr_line *line, struct pnr_fstab_review *review)
{
	line_error(review, line->number, "broken-line",
		   PNR_FMT("mount cannot use this line: %s", why_broken(line)),
		   "write SOURCE MOUNT-POINT TYPE OPTIONS 0 0, with \\040 for a space in a field");
}

static void report_missing_field(const struct pnr_fstab_entry *entry,
				 struct pnr_fstab_review *review)
{
	const char *type = entry->nfs ? "put nfs between the mount point and the options"
				      : "put the type between the mount point and the options";

	line_error(review, entry->line.number, "broken-line",
		   PNR_FMT("mount cannot use this line: it lacks its %s", entry->lacks),
		   pnr_equal(entry->lacks, "type")
			   ? type
			   : "put the options, or 'defaults', after the type");
}

static bool is_blank_or_comment(const struct pnr_line *line)
{
	size_t indent = strspn(line->start, " \t\r");

	return indent >= line->length || line->start[indent] == '#';
}

static void review_duplicates(const struct firsts *firsts, const struct pnr_fstab_entry *entry,
			      struct pnr_fstab_review *review)
{
	const struct pnr_fstab_entry *first = pnr_index_get(&firsts->paths, entry->path);

	if (first && first != entry && entry->path[0] == '/' && !pnr_equal(entry->type, "swap"))
		entry_error(review, entry, "duplicate-mount-point",
			    PNR_FMT("line %u mounts on %.250s already, and systemd uses only that",
				    first->line.number, entry->path),
			    "remove one of the two lines");
	first = pnr_index_get(&firsts->ids, entry->id);
	if (first && first != entry)
		entry_error(review, entry, "duplicate-id",
			    PNR_FMT("line %u is the storage '%.200s' already", first->line.number,
				    entry->id),
			    "remove one of the two lines");
}

/* The nearest NFS entry, other than @entry, that @path lies on. */
static const struct pnr_fstab_entry *
share_holding(const struct firsts *firsts, const struct pnr_fstab_entry *entry, const char *path)
{
	char folder[PATH_MAX];

	PNR_COPY(folder, path);
	for (; folder[0] == '/' && folder[1]; pnr_path_to_parent(folder)) {
		const struct pnr_fstab_entry *found = pnr_index_get(&firsts->paths, folder);

		if (found && found->nfs && !pnr_equal(found->path, entry->path))
			return found;
	}
	return NULL;
}

static void review_boot_order(const struct firsts *firsts, const struct pnr_fstab_entry *entry,
			      struct pnr_fstab_review *review)
{
	const struct pnr_fstab_entry *share = share_holding(firsts, entry, entry->path);

	if (!share)
		share = share_holding(firsts, entry, entry->source);
	if (!share || !pnr_fstab_holds_up_boot(entry) || (entry->network && !share->id))
		return;
	entry_error(review, entry, "boot-cycle",
		    PNR_FMT("the boot waits for %.150s, which needs the share on line %u, which "
			    "comes later in the boot",
			    entry->path, share->line.number),
		    "add _netdev,nofail to this line's options");
}

static void review_line(const struct firsts *firsts, const struct pnr_line *line,
			const struct pnr_fstab_entry *entry, struct pnr_fstab_review *review)
{
	if (line->number == 1 && pnr_after(line->start, BOM))
		return;
	if (!entry) {
		if (!is_blank_or_comment(line))
			report_broken(line, review);
		return;
	}
	/* With a stray space, the fields slip and libmount does not notice. */
	if (strchr(entry->type, '/') || strstr(entry->type, NO_BREAK_SPACE) ||
	    (entry->path[0] != '/' && !pnr_equal(entry->type, "swap") &&
	     !pnr_equal(entry->path, "none"))) {
		report_broken(line, review);
		return;
	}
	if (entry->lacks) {
		report_missing_field(entry, review);
		return;
	}
	review_duplicates(firsts, entry, review);
	review_boot_order(firsts, entry, review);
	if (entry->nfs || entry->id)
		pnr_fstab_review_entry(entry, review);
}

int pnr_fstab_review(const struct pnr_fstab *fstab, struct pnr_fstab_review *review,
		     struct pnr_error *err)
{
	struct firsts firsts = { 0 };
	struct pnr_line line = { 0 };
	bool has_lines = pnr_fstab_review_encoding(fstab->text, review);
	size_t next = 0;

	PNR_EACH(entry, fstab) {
		pnr_index_put(&firsts.paths, entry->path, entry);
		if (entry->id)
			pnr_index_put(&firsts.ids, entry->id, entry);
	}
	review->failed |= firsts.paths.failed || firsts.ids.failed;
	while (has_lines && pnr_text_next_line(fstab->text, &line)) {
		bool parsed = next < fstab->count && fstab->items[next].line.number == line.number;

		review_line(&firsts, &line, parsed ? &fstab->items[next++] : NULL, review);
	}
	pnr_drop_index(&firsts.paths);
	pnr_drop_index(&firsts.ids);
	return review->failed ? pnr_fail_memory(err) : 0;
}
