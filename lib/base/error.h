/* Errors that carry their cause and remedy. */
#pragma once

#include <errno.h>

#include "base/text.h"
#include "pve-nfs-rdma.h"

/* The code of every error that means bad usage, and so exit status 2. */
#define PNR_USAGE "usage"

/* The texts are escaped, and may be parts of @err itself. A NULL @err is ignored. */
void pnr_error_set(struct pnr_error *err, const char *code, const char *what, const char *cause,
		   const char *remedy);
/* Describes a failed system call, with the remedy for the usual causes. */
void pnr_error_set_errno(struct pnr_error *err, int errnum, const char *what);

/* Fills in @err, and returns -@errnum. @remedy may be "". */
static inline int pnr_fail(struct pnr_error *err, int errnum, const char *code, const char *what,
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

static inline int pnr_fail_memory(struct pnr_error *err)
{
	return pnr_fail_errno(err, ENOMEM, "cannot allocate memory");
}
