/* Errors that carry their cause and remedy. */
#pragma once

#include <errno.h>

#include "base/text.h"
#include "pve-nfs-rdma.h"

enum pnr_code {
#define CODE(symbol, name) PNR_E_##symbol,
#include "base/codes.def"
#undef CODE
	PNR_CODE_COUNT,
};

/* Whether *@err has any of the codes that follow. */
#define PNR_ERROR_IS(err, ...) pnr_error_is(err, (const int[]){ __VA_ARGS__, -1 })
bool pnr_error_is(const struct pnr_error *err, const int codes[]);

/* The texts are escaped, and may be parts of @err itself. A NULL @err is ignored. */
void pnr_error_set(struct pnr_error *err, enum pnr_code code, const char *what, const char *cause,
		   const char *remedy);
/* The same for a code that comes as its @name: from another error, process or node. */
void pnr_error_set_named(struct pnr_error *err, const char *name, const char *what,
			 const char *cause, const char *remedy);
/* Describes a failed system call, with the remedy for the usual causes. */
void pnr_error_set_errno(struct pnr_error *err, int errnum, const char *what);

/* Fills in @err, and returns -@errnum. @remedy may be "". */
static inline int pnr_fail(struct pnr_error *err, int errnum, enum pnr_code code, const char *what,
			   const char *cause, const char *remedy)
{
	pnr_error_set(err, code, what, cause, remedy);
	return -errnum;
}

/*
 * For a failed system call; @errnum may have either sign. PNR_FMT() keeps errno, so both may stand
 * in one call.
 */
static inline int pnr_fail_errno(struct pnr_error *err, int errnum, const char *what)
{
	int result = errnum < 0 ? errnum : errnum > 0 ? -errnum : -EIO;

	pnr_error_set_errno(err, -result, what);
	return result < 0 ? result : -EIO;
}

/* Fails with an error that was caught in @fault; @errnum may have either sign. */
static inline int pnr_pass_on(struct pnr_error *err, int errnum, const struct pnr_error *fault)
{
	if (err)
		*err = *fault;
	return errnum < 0 ? errnum : errnum > 0 ? -errnum : -EIO;
}

/* Fails with the code of @fault, in other words. */
static inline int pnr_reword(struct pnr_error *err, int errnum, const struct pnr_error *fault,
			     const char *what, const char *cause, const char *remedy)
{
	pnr_error_set_named(err, fault->code, what, cause, remedy);
	return -errnum;
}

static inline int pnr_fail_memory(struct pnr_error *err)
{
	return pnr_fail_errno(err, ENOMEM, "cannot allocate memory");
}
