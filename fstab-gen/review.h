/* Reviews an fstab for what would break a boot, or hurt an NFS storage. It touches no server. */
#pragma once

#include "fstab-gen/review-entry.h"

/* Appends to @review, which then points into @fstab. */
int pnr_fstab_review(const struct pnr_fstab *fstab, struct pnr_fstab_review *review,
		     struct pnr_error *err);
/* The part that looks at how the file was saved. False if it is not made of lines at all. */
bool pnr_fstab_review_encoding(const struct pnr_text *text, struct pnr_fstab_review *review);
