/* The three places that tell vzdump where to put backups. */
#include "base/array.h"
#include "base/cleanup.h"
#include "base/escape.h"
#include "base/file.h"
#include "base/path.h"
#include "pve-config/config.h"
#include "pve-config/guests.h"
#include "pve-config/syntax.h"

#define SEPARATORS PNR_BLANKS ",=:'\""

static const char *const files[] = { "/etc/pve/jobs.cfg", "/etc/pve/vzdump.cron",
				     "/etc/vzdump.conf" };

/* Matches "storage ID", "storage: ID", "--storage ID" and fleecing's "storage=ID". */
static bool names_storage(struct pnr_span line, const char *id)
{
	struct pnr_span word;
	bool announced = false;

	for (bool first = true; pnr_span_next(&line, SEPARATORS, &word); first = false) {
		if (first && (word.start[0] == '#' || pnr_span_in(word, "comment,notes-template")))
			return false;
		if (announced && pnr_span_is(word, id))
			return true;
		announced = pnr_span_in(word, "storage,-storage,--storage");
	}
	return false;
}

static void describe(const char *path, const struct pnr_text *text, const char *id,
		     struct pnr_text *ret)
{
	struct pnr_span job = { 0 }, type, name;
	bool job_named = false;

	for (struct pnr_line line = { 0 }; pnr_text_next_line(text, &line);) {
		if (pnr_split_header(pnr_line_span(&line), &type, &name) &&
		    pnr_span_is(type, "vzdump")) {
			job = name;
			job_named = false;
		}
		if (job_named || !names_storage(pnr_line_span(&line), id))
			continue;
		job_named = job.length > 0;
		pnr_text_append(ret, ", ", ret->length ? 2 : 0);
		pnr_text_escape(ret,
				job_named ? PNR_FMT("backup job %.*s", (int)job.length, job.start)
					  : PNR_FMT("line %u of %s", line.number, path));
	}
}

int pnr_backup_jobs_using(const struct pnr_ctx *ctx, const char *id, struct pnr_text *ret,
			  struct pnr_error *err)
{
	for (size_t i = 0; i < PNR_COUNT(files); i++) {
		PNR_AUTO(text) struct pnr_text text = { 0 };
		int r = pnr_file_read(PNR_PATH(ctx, "%s", files[i]), PNR_CONFIG_MAX, &text);

		if (r < 0 && r != -ENOENT)
			return pnr_fail_errno(err, r, PNR_FMT("cannot read %s", files[i]));
		describe(files[i], &text, id, ret);
	}
	return ret->failed ? pnr_fail_memory(err) : 0;
}
