/* Any bytes as an fstab: they can be reviewed, take our line, and come back as they were. */
#undef NDEBUG
#include <assert.h>
#include <stdint.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/escape.h"
#include "fstab-gen/entry.h"
#include "fstab-gen/review.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void review_is_printable(const struct pnr_fstab *fstab)
{
	PNR_AUTO(fstab_review) struct pnr_fstab_review review = { 0 };

	assert(pnr_fstab_review(fstab, &review, NULL) == 0);
	PNR_EACH(finding, &review)
		assert(pnr_is_printable(finding->seen) && pnr_is_printable(finding->remedy));
}

static void adding_is_reversible(const struct pnr_fstab *fstab)
{
	static const struct pnr_storage storage = { "fast", "192.0.2.1", "/a b", "/mnt/pve/fast" };
	PNR_AUTO(text) struct pnr_text added = { 0 };
	PNR_AUTO(text) struct pnr_text twice = { 0 };
	PNR_AUTO(text) struct pnr_text dropped = { 0 };
	PNR_AUTO(fstab) struct pnr_fstab again = { 0 };
	PNR_AUTO(fstab_review) struct pnr_fstab_review review = { 0 };
	bool has_lines = pnr_fstab_review_encoding(fstab->text, &review);

	assert((pnr_fstab_put(fstab, NULL, &storage, &added, NULL) == 0) == has_lines);
	if (!has_lines)
		return;
	assert(memcmp(added.data, fstab->text->data, fstab->text->length) == 0);
	assert(pnr_fstab_parse(&added, &again, NULL) == 0);

	const struct pnr_fstab_entry *ours = &again.items[again.count - 1];

	assert(pnr_fstab_put(&again, ours, &storage, &twice, NULL) == 0);
	assert(pnr_text_equal(&twice, &added));
	assert(pnr_fstab_drop(&again, ours, &dropped, NULL) == 0);
	assert(pnr_text_equal(&dropped, fstab->text));
}

/* Rewriting a hand-made line may be refused, but never changes another. */
static void adopting_keeps_the_rest(const struct pnr_fstab *fstab,
				    const struct pnr_fstab_entry *entry)
{
	PNR_AUTO(text) struct pnr_text changed = { 0 };
	const struct pnr_text *text = fstab->text;
	size_t tail = text->length - entry->line.next;
	struct pnr_storage storage;

	if (pnr_entry_read(entry, &storage, NULL, NULL) < 0)
		return;
	PNR_COPY(storage.id, "adopted");
	if (pnr_fstab_put(fstab, entry, &storage, &changed, NULL) < 0)
		return;
	assert(memcmp(changed.data, text->data, entry->line.offset) == 0);
	assert(memcmp(changed.data + changed.length - tail, text->data + entry->line.next, tail) ==
	       0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	PNR_AUTO(text) struct pnr_text text = { 0 };
	PNR_AUTO(fstab) struct pnr_fstab fstab = { 0 };

	pnr_text_append(&text, data, size);
	assert(pnr_fstab_parse(&text, &fstab, NULL) == 0);
	review_is_printable(&fstab);
	adding_is_reversible(&fstab);
	if (fstab.count)
		adopting_keeps_the_rest(&fstab, &fstab.items[fstab.count / 2]);
	return 0;
}
