/* What a review of fstab found. */
#pragma once

#include "fstab-gen/fstab.h"

enum pnr_harm {
	PNR_HARMS_ANY_CONTENT,
	PNR_WEAKENS_GUEST_DISKS, /* harmless under ISOs and templates */
	PNR_CORRUPTS_GUEST_DISKS,
};

struct pnr_fstab_finding {
	const char *code; /* stable: "bg", "boot-cycle", ... */
	bool error;	  /* something is broken now; otherwise this is a warning */
	unsigned line;
	const struct pnr_fstab_entry *entry; /* NULL for a broken line, or the file as a whole */
	char *seen;			     /* safe to print; never quotes a whole line */
	char *remedy;
	enum pnr_harm harm;
};

/* In the order of the lines. Start from { 0 }. */
struct pnr_fstab_review {
	struct pnr_fstab_finding *items;
	size_t count;
	bool failed; /* memory ran out */
};

/* Appends @finding, with its texts escaped and copied. */
void pnr_fstab_review_add(struct pnr_fstab_review *review, struct pnr_fstab_finding finding,
			  const char *seen, const char *remedy);
void pnr_drop_fstab_review(struct pnr_fstab_review *review);
