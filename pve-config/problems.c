/* The problems of a storage.cfg, in words. */
#include <sys/param.h>

#include "base/array.h"
#include "pve-config/config.h"
#include "pve-config/syntax.h"

#define QUOTED_MAX 80
#define BROKEN "is broken, so 'pvesm status' fails and no storage can be changed"

static const struct {
	const char *code;
	bool serious;
	const char *effect; /* follows the quoted line */
	const char *remedy;
} kinds[] = {
	[PNR_PROBLEM_BOM] = { "bom", true,
			      "starts with a byte order mark (BOM), which hides this storage",
			      "save the file as UTF-8 without a BOM" },
	[PNR_PROBLEM_UTF16] = { "utf-16", true, "is in UTF-16, which hides every storage",
				"save the file as UTF-8 without a BOM" },
	[PNR_PROBLEM_CR] = { "cr", true, "is a single line, as carriage returns do not end one",
			     "save the file with LF line ends" },
	[PNR_PROBLEM_CRLF] = { "crlf", true,
			       "is hidden, and its keys go to the storage above, because the file "
			       "has CRLF line ends",
			       "save the file with LF line ends" },
	[PNR_PROBLEM_NO_EMPTY_LINE] = { "no-empty-line", true,
					"is hidden, and its keys go to the storage above, because "
					"no empty line comes before it",
					"put a line with nothing on it, not even blanks, above "
					"it" },
	[PNR_PROBLEM_BAD_HEADER] = { "bad-header", true,
				     "is not a header, so this storage is ignored",
				     "write 'TYPE: ID' from the first column, with nothing after "
				     "it" },
	[PNR_PROBLEM_BAD_ID] = { "bad-id", true, "has an illegal ID, so this storage is ignored",
				 "use two or more letters, digits, '-', '_' and '.', starting with "
				 "a letter and ending with a letter or digit" },
	[PNR_PROBLEM_MISSING_KEY] = { "missing-key", true, "lacks a required key and " BROKEN,
				      "delete the stanza, or give it a valid " },
	[PNR_PROBLEM_BAD_PATH] = { "bad-path", true, "has an illegal path and " BROKEN,
				   "use only letters, digits, '-', '_', '.' and '@' in the path" },
	[PNR_PROBLEM_NONE_MIXED] = { "none-mixed", true,
				     "has the content 'none' beside others and " BROKEN,
				     "take 'none' out of its content" },
	[PNR_PROBLEM_UNKNOWN_TYPE] = { "unknown-type", false,
				       "is of a type that needs a plugin; a node without it erases "
				       "the stanza on its next write",
				       "correct the type, or have the plugin on every node" },
	[PNR_PROBLEM_STRAY_LINE] = { "stray-line", false, "is outside any stanza and is ignored",
				     "delete it, or the empty line above it" },
	[PNR_PROBLEM_NOT_A_KEY] = { "not-a-key", false, "is not an indented key and is ignored",
				    "indent it, or make it empty" },
	[PNR_PROBLEM_UNKNOWN_KEY] = { "unknown-key", false,
				      "is ignored: this version has no such key for this type",
				      "correct it or delete it" },
	[PNR_PROBLEM_REPEATED_KEY] = { "repeated-key", false,
				       "is ignored, because the key was set above",
				       "keep one of the two" },
	[PNR_PROBLEM_BAD_VALUE] = { "bad-value", false,
				    "is ignored, because its value is not valid", "give it " },
	[PNR_PROBLEM_REPEATED_ID] = { "repeated-id", false,
				      "is overridden by a later stanza with the same ID",
				      "delete or rename one of the two" },
	[PNR_PROBLEM_LOCAL_REPLACED] = { "local-replaced", false,
					 "is ignored: 'local' is always a dir at /var/lib/vz",
					 "give this storage another ID" },
};

bool pnr_problem_is_serious(const struct pnr_problem *problem)
{
	return kinds[problem->kind].serious;
}

void pnr_problem_describe(const struct pnr_problem *problem, const struct pnr_text *text,
			  struct pnr_error *ret)
{
	struct pnr_line line = { .next = problem->offset };

	pnr_text_next_line(text, &line);

	struct pnr_span quoted = pnr_span_trim(pnr_line_span(&line));

	if (problem->kind == PNR_PROBLEM_BOM)
		quoted = pnr_span_from(quoted, strlen(PNR_BOM));
	pnr_error_set_named(
		ret, kinds[problem->kind].code,
		PNR_FMT("Proxmox VE misreads line %u of storage.cfg", problem->line),
		PNR_FMT("'%.*s' %s", (int)MIN(quoted.length, QUOTED_MAX), quoted.start,
			kinds[problem->kind].effect),
		PNR_FMT("%s%s", kinds[problem->kind].remedy, problem->hint ? problem->hint : ""));
}

static bool may_hide(const struct pnr_problem *problem, const struct pnr_text *text, const char *id)
{
	struct pnr_line line = { .next = problem->offset };
	struct pnr_span word;

	if (problem->kind == PNR_PROBLEM_UTF16 || problem->kind == PNR_PROBLEM_CR)
		return true;
	pnr_text_next_line(text, &line);
	for (struct pnr_span rest = pnr_line_span(&line);
	     pnr_span_next(&rest, ":" PNR_BLANKS, &word);)
		if (pnr_span_is(word, id))
			return true;
	return false;
}

int pnr_config_check_hidden(const struct pnr_config *config, const char *id, struct pnr_error *err)
{
	if (id && pnr_config_find(config, id))
		return 0;
	PNR_EACH(problem, &config->problems) {
		if (pnr_problem_is_serious(problem) &&
		    (!id || may_hide(problem, config->text, id))) {
			pnr_problem_describe(problem, config->text, err);
			return -EBADMSG;
		}
	}
	return 0;
}

int pnr_config_check(const struct pnr_config *config, struct pnr_error *err)
{
	return pnr_config_check_hidden(config, NULL, err);
}
