/* One NFS entry: the options, and the server's name, that would hurt a storage. */
#pragma once

#include "fstab-gen/findings.h"

void pnr_fstab_review_entry(const struct pnr_fstab_entry *entry, struct pnr_fstab_review *review);
