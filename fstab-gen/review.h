/* Reviews an fstab for what would break a boot, or hurt an NFS storage. It touches no server. */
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

/* Appends to @review, which then points into @fstab. */
int pnr_fstab_review(const struct pnr_fstab *fstab, struct pnr_fstab_review *review,
		     struct pnr_error *err);
/* The part that looks at how the file was saved. False if it is not made of lines at all. */
bool pnr_fstab_review_encoding(const struct pnr_text *text, struct pnr_fstab_review *review);
/* The part for one NFS entry: the options, and the server's name, that would hurt a storage. */
void pnr_fstab_review_entry(const struct pnr_fstab_entry *entry, struct pnr_fstab_review *review);
