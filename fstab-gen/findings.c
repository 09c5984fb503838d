#include "fstab-gen/findings.h"

#include "base/array.h"
#include "base/cleanup.h"
#include "base/escape.h"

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
