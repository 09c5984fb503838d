/* What Proxmox VE makes of a storage.cfg that is not as it would have written it. */
#pragma once

#include "base/error.h"

enum pnr_problem_kind {
	PNR_PROBLEM_BOM,
	PNR_PROBLEM_UTF16,
	PNR_PROBLEM_CR,
	PNR_PROBLEM_CRLF,
	PNR_PROBLEM_NO_EMPTY_LINE,
	PNR_PROBLEM_BAD_HEADER,
	PNR_PROBLEM_BAD_ID,
	PNR_PROBLEM_MISSING_KEY,
	PNR_PROBLEM_BAD_PATH,
	PNR_PROBLEM_NONE_MIXED,
	PNR_PROBLEM_UNKNOWN_TYPE,
	PNR_PROBLEM_STRAY_LINE,
	PNR_PROBLEM_NOT_A_KEY,
	PNR_PROBLEM_UNKNOWN_KEY,
	PNR_PROBLEM_REPEATED_KEY,
	PNR_PROBLEM_BAD_VALUE,
	PNR_PROBLEM_REPEATED_ID,
	PNR_PROBLEM_LOCAL_REPLACED,
};

struct pnr_problem {
	enum pnr_problem_kind kind;
	unsigned line;
	size_t offset;	  /* of that line */
	const char *hint; /* static text that completes the remedy, or NULL */
};

/* Sorted by line. */
struct pnr_problems {
	struct pnr_problem *items;
	size_t count;
};

/* Whether a whole storage is lost or broken by it, and not just a line. */
bool pnr_problem_is_serious(const struct pnr_problem *problem);
/* @text is the file. The code of @ret names the kind. */
void pnr_problem_describe(const struct pnr_problem *problem, const struct pnr_text *text,
			  struct pnr_error *ret);
