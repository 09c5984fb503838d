/* Reviews an fstab for what would break a boot, or hurt an NFS storage. It touches no server. */
#pragma once

#include "fstab-gen/review-entry.h"

/* Appends to @review, which then points into @fstab. */
int pnr_fstab_review(const struct pnr_fstab *fstab, struct pnr_fstab_review *review,
		     struct pnr_error *err);
