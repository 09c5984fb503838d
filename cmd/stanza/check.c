/* check: every line that Proxmox VE would not read as it was meant. */
#include "base/array.h"
#include "cmd/stanza/stanza.h"

/* More than anyone reads, and it keeps the report on a file of another kind small. */
#define LISTED_MAX 1000

static void print_problems(json_object *result)
{
	json_object *problems = pnr_json_get(result, "problems");

	PNR_JSON_EACH(problem, problems) {
		const char *severity = pnr_json_string(problem, "severity");

		printf("line %lld: ", (long long)pnr_json_int(problem, "line"));
		cli_print_coloured(stdout, pnr_equal(severity, "error") ? CLI_RED : CLI_YELLOW,
				   severity);
		printf(": %s\n  fix: %s\n", pnr_json_string(problem, "cause"),
		       pnr_json_string(problem, "remedy"));
	}
	if (pnr_json_int(result, "unlisted"))
		printf("and %lld more\n", (long long)pnr_json_int(result, "unlisted"));
	if (!pnr_json_length(problems))
		puts("Proxmox VE reads every line as it is written.");
}

static json_object *describe(const struct pnr_problem *problem, const struct pnr_text *text)
{
	json_object *described = json_object_new_object();
	struct pnr_error found;

	pnr_problem_describe(problem, text, &found);
	pnr_json_set_int(described, "line", problem->line);
	pnr_json_set_string(described, "severity",
			    pnr_problem_is_serious(problem) ? "error" : "warning");
	pnr_json_set_string(described, "code", found.code);
	pnr_json_set_string(described, "cause", found.cause);
	pnr_json_set_string(described, "remedy", found.remedy);
	return described;
}

static int run(struct cli_call *call, json_object **ret, struct pnr_error *err)
{
	PNR_AUTO(target) struct target target = { 0 };

	if (target_load(call, false, &target, err) < 0)
		return -EINVAL;
	*ret = json_object_new_object();
	pnr_json_set_bool(*ret, "ok", pnr_config_check(&target.config, NULL) == 0);

	json_object *listed = pnr_json_set(*ret, "problems", json_object_new_array());

	PNR_EACH(problem, &target.config.problems)
		if (pnr_json_length(listed) < LISTED_MAX)
			pnr_json_append(listed, describe(problem, &target.text));
	pnr_json_set_int(*ret, "unlisted",
			 (int64_t)(target.config.problems.count - pnr_json_length(listed)));
	return cli_print(call, *ret, print_problems);
}

const struct cli_command cmd_check = {
	.name = "check",
	.summary = "Report the lines that Proxmox VE would misread",
	.details = "The exit status is 1 if a whole storage is lost or broken.",
	.options = (const struct cli_option[]){ TARGET_OPTIONS, { 0 } },
	.example = "--file storage.cfg",
	.run = run,
};
