#include "base/error.h"

#include "base/escape.h"

static const char *const names[] = {
#define CODE(symbol, name) name,
#include "base/codes.def"
#undef CODE
};

bool pnr_error_is(const struct pnr_error *err, const int codes[])
{
	for (; *codes >= 0; codes++)
		if (pnr_equal(err->code, names[*codes]))
			return true;
	return false;
}

void pnr_error_set(struct pnr_error *err, enum pnr_code code, const char *what, const char *cause,
		   const char *remedy)
{
	pnr_error_set_named(err, names[code], what, cause, remedy);
}

void pnr_error_set_named(struct pnr_error *err, const char *name, const char *what,
			 const char *cause, const char *remedy)
{
	struct pnr_error fresh = { 0 };

	if (!err)
		return;
	PNR_COPY(fresh.code, name);
	pnr_escape(fresh.what, sizeof(fresh.what), what);
	pnr_escape(fresh.cause, sizeof(fresh.cause), cause);
	pnr_escape(fresh.remedy, sizeof(fresh.remedy), remedy);
	*err = fresh;
}

static const char *usual_remedy(int errnum)
{
	switch (errnum) {
	case EACCES:
		return "run this as root";
	case EPERM:
		return "run this as root, and look for an immutable flag with 'lsattr'";
	case ENOSPC:
	case EDQUOT:
		return "free some space there, then run the same command again";
	case EROFS:
		return "make that file system writable, then run the same command again";
	case EIO:
		return "look for disk errors with 'dmesg', then run the same command again";
	default:
		return "";
	}
}

void pnr_error_set_errno(struct pnr_error *err, int errnum, const char *what)
{
	pnr_error_set(err, PNR_E_SYSTEM, what, strerror(errnum), usual_remedy(errnum));
}
