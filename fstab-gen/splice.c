/* Changes one line of an fstab, and no other byte. */
#include "base/array.h"
#include "base/cleanup.h"
#include "fstab-gen/entry.h"
#include "fstab-gen/review.h"

/* systemd 252 reads fstab with getmntent(), which cuts longer lines short. */
#define LINE_LIMIT 4000

/* Bytes @from up to @to give way to @insert. */
struct splice {
	size_t from, to;
	const char *insert;
	size_t entries; /* that the file must have afterwards */
};

static int unsafe(struct pnr_error *err, const char *cause, const char *remedy)
{
	return pnr_fail(err, EINVAL, PNR_E_UNSAFE_FSTAB, "cannot change fstab safely", cause,
			remedy);
}

/* Checks the result by parsing it again. @storage, if given, must be in the new line. */
static int apply(const struct pnr_fstab *fstab, const struct splice *splice,
		 const struct pnr_storage *storage, struct pnr_text *ret, struct pnr_error *err)
{
	const char *original = pnr_text_string(fstab->text);
	PNR_AUTO(text) struct pnr_text text = { 0 };
	PNR_AUTO(fstab) struct pnr_fstab again = { 0 };
	bool found = !storage;

	pnr_text_append(&text, original, splice->from);
	pnr_text_append(&text, splice->insert, strlen(splice->insert));
	pnr_text_append(&text, original + splice->to, fstab->text->length - splice->to);
	if (text.length > PNR_FSTAB_MAX_SIZE)
		return pnr_fail(
			err, EFBIG, PNR_E_TOO_LARGE, "cannot change fstab",
			PNR_FMT("it would be larger than %d MiB, and could no longer be read",
				PNR_FSTAB_MAX_SIZE >> 20),
			"delete lines that are no longer needed from " PNR_FSTAB_PATH);

	int r = pnr_fstab_parse(&text, &again, err);

	if (r < 0)
		return r;
	PNR_EACH(entry, &again)
		if (!found && entry->line.next > splice->from && pnr_equal(entry->id, storage->id))
			found = pnr_entry_means(entry, storage);
	if (!found || again.count != splice->entries)
		return unsafe(err, "the new text would not be read back as it was meant",
			      "look at the source and the options, and review the file with "
			      "'pve-nfs-rdma-fstab --check " PNR_FSTAB_PATH "'");
	pnr_drop_text(ret);
	*ret = text;
	text = (struct pnr_text){ 0 };
	return 0;
}

static int check_writable(const struct pnr_storage *storage, size_t length, struct pnr_error *err)
{
	const char *remedy = "export the directory under a plain name";
	size_t export_length = strlen(storage->export);

	if (length > LINE_LIMIT)
		return unsafe(err, PNR_FMT("the line would be longer than %d bytes", LINE_LIMIT),
			      remedy);
	if (export_length && strchr(" \\", storage->export[export_length - 1]))
		return unsafe(err, "systemd misreads an export that ends in a space or a backslash",
			      remedy);
	return 0;
}

/* The length of the six fields, without a comment or a carriage return after them. */
static size_t fields_length(const struct pnr_line *line)
{
	size_t length = line->length - (line->start[line->length - 1] == '\r');
	unsigned fields = 0;

	for (size_t i = 1; i < length; i++)
		if (strchr(" \t", line->start[i]) && !strchr(" \t", line->start[i - 1]) &&
		    ++fields == 6)
			return i;
	return length;
}

/* A file without a final line feed stays without one, so that dropping the line restores it. */
static void frame_last_line(const struct pnr_text *file, const char *line, struct pnr_text *ret)
{
	if (file->length && file->data[file->length - 1] != '\n')
		pnr_text_printf(ret, "\n%s", line);
	else if (file->length > 1 && file->data[file->length - 2] == '\r')
		pnr_text_printf(ret, "%s\r\n", line);
	else
		pnr_text_printf(ret, "%s\n", line);
}

int pnr_fstab_put(const struct pnr_fstab *fstab, const struct pnr_fstab_entry *old,
		  const struct pnr_storage *storage, struct pnr_text *ret, struct pnr_error *err)
{
	PNR_AUTO(text) struct pnr_text line = { 0 };
	PNR_AUTO(text) struct pnr_text framed = { 0 };
	PNR_AUTO(fstab_review) struct pnr_fstab_review review = { 0 };
	struct splice splice = { .insert = "", .entries = fstab->count + !old };

	/* Lines that cannot be read may hold this very storage, and ours would mix two encodings.
	 */
	if (!old && !pnr_fstab_review_encoding(fstab->text, &review))
		return review.failed ? pnr_fail_memory(err)
				     : unsafe(err, review.items->seen, review.items->remedy);
	if (old && pnr_entry_means(old, storage))
		return apply(fstab, &splice, storage, ret, err);
	pnr_entry_format(storage, &line);
	if (old) {
		splice.from = old->line.offset;
		splice.to = splice.from + fields_length(&old->line);
		splice.insert = pnr_text_string(&line);
	} else {
		frame_last_line(fstab->text, pnr_text_string(&line), &framed);
		splice.from = splice.to = fstab->text->length;
		splice.insert = pnr_text_string(&framed);
	}
	if (line.failed || framed.failed)
		return pnr_fail_memory(err);

	int r = check_writable(storage, line.length, err);

	return r < 0 ? r : apply(fstab, &splice, storage, ret, err);
}

int pnr_fstab_drop(const struct pnr_fstab *fstab, const struct pnr_fstab_entry *old,
		   struct pnr_text *ret, struct pnr_error *err)
{
	const struct pnr_line *line = &old->line;
	bool unterminated = line->next == line->offset + line->length;
	struct splice splice = {
		.from = line->offset - (unterminated && line->offset),
		.to = line->next,
		.insert = "",
		.entries = fstab->count - 1,
	};

	return apply(fstab, &splice, NULL, ret, err);
}
