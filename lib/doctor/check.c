/* Records what a check found. */
#include "doctor/check.h"

static void record(const struct check_context *context, const char *state, const char *seen,
		   const char *remedy)
{
	json_object *result = pnr_json_append(context->results, json_object_new_object());

	pnr_json_set_string(result, "id", context->id);
	pnr_json_set_string(result, "subject", context->subject);
	pnr_json_set_string(result, "state", state);
	pnr_json_set_string(result, "seen", seen);
	pnr_json_set_string(result, "remedy", remedy);
}

void pnr_check_pass(const struct check_context *context, const char *seen)
{
	record(context, "ok", seen, "");
}

void pnr_check_warn(const struct check_context *context, const char *seen, const char *remedy)
{
	record(context, "warning", seen, remedy);
}

void pnr_check_fail(const struct check_context *context, const char *seen, const char *remedy)
{
	record(context, "failed", seen, remedy);
	pnr_text_join(context->blocked, ",", context->id);
}

void pnr_check_fail_with(const struct check_context *context, const struct pnr_error *err)
{
	pnr_check_fail(context, PNR_FMT("%s: %s", err->what, err->cause), err->remedy);
}

void pnr_check_unknown(const struct check_context *context, const char *seen, const char *remedy)
{
	pnr_check_warn(context, seen, remedy);
	pnr_text_join(context->blocked, ",", context->id);
}

void pnr_check_skip(const struct check_context *context, const char *reason)
{
	record(context, "skipped", reason, "");
	pnr_text_join(context->blocked, ",", context->id);
}

void pnr_check_health(const struct check_context *context, const struct pnr_health *health,
		      bool grave)
{
	(grave ? pnr_check_fail : pnr_check_warn)(context, health->cause, health->remedy);
}

struct pnr_fstab_entry pnr_doctor_entry(const struct doctor_share *share,
					char source[PNR_SOURCE_SIZE])
{
	if (share->known->line)
		return *share->known->line;
	return (struct pnr_fstab_entry){ .source = pnr_storage_source(&share->storage, source),
					 .type = (char *)"nfs",
					 .options = (char *)share->known->options,
					 .path = (char *)share->storage.path,
					 .nfs = true };
}
