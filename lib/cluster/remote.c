#include "cluster/remote.h"

#include <stdarg.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/escape.h"

#define SSH_FAILED 255
#define COMMAND_NOT_FOUND 127
#define QUESTION_MS 30000

static bool is_member(const struct pnr_members *members, const char *name)
{
	PNR_EACH(member, members)
		if (pnr_equal(member->name, name))
			return true;
	return false;
}

int pnr_errands_for(const struct pnr_members *members, const char *nodes, struct pnr_errands *ret,
		    struct pnr_error *err)
{
	PNR_AUTO(free) char *names = strdup(nodes ? nodes : "");
	PNR_AUTO(text) struct pnr_text chosen = { 0 };

	for (char *rest = names, *name; (name = strsep(&rest, ",; "));)
		if (is_member(members, name))
			pnr_text_join(&chosen, ",", name);
	PNR_EACH(member, members) {
		if (nodes && *nodes && !pnr_list_has(chosen.data, member->name))
			continue;

		struct pnr_errand *errand = PNR_APPEND(ret);

		if (!errand || !names)
			return pnr_fail_memory(err);
		errand->member = member;
	}
	if (!ret->count)
		return pnr_fail(err, EINVAL, PNR_USAGE, PNR_FMT("cannot run on '%s'", nodes),
				"the cluster has no such member", "'pvecm nodes' lists the names");
	return 0;
}

static void drop_words(struct pnr_errand *errand)
{
	PNR_EACH(word, &errand->words)
		free(*word);
	free(errand->words.items);
	errand->words = (__typeof__(errand->words)){ 0 };
}

static void reset(struct pnr_errand *errand)
{
	drop_words(errand);
	pnr_drop_program(&errand->program);
	json_object_put(errand->result);
	*errand = (struct pnr_errand){ .member = errand->member };
}

void pnr_drop_errands(struct pnr_errands *errands)
{
	PNR_EACH(errand, errands)
		reset(errand);
	free(errands->items);
	*errands = (struct pnr_errands){ 0 };
}

void pnr_errand_begin(struct pnr_errand *errand, const char *word)
{
	reset(errand);
	pnr_errand_word(errand, "%s", word);
}

void pnr_errand_word(struct pnr_errand *errand, const char *format, ...)
{
	char **word = PNR_APPEND(&errand->words);
	va_list args;

	va_start(args, format);
	if (word && vasprintf(word, format, args) < 0)
		*word = NULL;
	va_end(args);
	errand->words.incomplete |= !word || !*word;
}

/* Connects as Proxmox VE does. SSH hands the command to a shell, so each word is quoted for one. */
static int start_remote(const struct pnr_ctx *ctx, struct pnr_errand *errand)
{
	const struct pnr_member *member = errand->member;
	const char *known_hosts = PNR_FMT("/etc/pve/nodes/%s/ssh_known_hosts", member->name);
	const char *known_option = PNR_FMT("-oUserKnownHostsFile=%s", known_hosts);
	PNR_AUTO(text) struct pnr_text command = { 0 };
	const char *argv[16] = { "ssh",
				 "-enone",
				 "-oBatchMode=yes",
				 "-oConnectTimeout=10",
				 "-oServerAliveInterval=15",
				 PNR_FMT("-oHostKeyAlias=%s", member->name) };
	size_t count = 0;

	pnr_text_shell_command(&command, (const char *const *)errand->words.items);
	if (command.failed)
		return pnr_fail_memory(&errand->error);
	while (argv[count])
		count++;
	if (access(known_hosts, F_OK) == 0) {
		argv[count++] = known_option;
		argv[count++] = "-oGlobalKnownHostsFile=none";
	}
	argv[count++] = "--";
	argv[count++] = PNR_FMT("root@%s", member->address);
	argv[count] = command.data;
	return pnr_program_start(ctx, &errand->program, argv, &errand->error);
}

static int start_local(const struct pnr_ctx *ctx, struct pnr_errand *errand)
{
	const char **argv = (const char **)errand->words.items, *name = argv[0];

	if (pnr_equal(name, PNR_COMMAND))
		argv[0] = "/proc/self/exe";

	int r = pnr_program_start(ctx, &errand->program, argv, &errand->error);

	argv[0] = name;
	return r;
}

static int note_absence(struct pnr_errand *errand, const char *code, const char *cause,
			const char *remedy)
{
	errand->absent = true;
	return pnr_fail(&errand->error, EHOSTUNREACH, code,
			PNR_FMT("cannot run on %s", errand->member->name), cause, remedy);
}

static int start(const struct pnr_ctx *ctx, struct pnr_errand *errand)
{
	const struct pnr_member *member = errand->member;

	if (errand->words.incomplete || !PNR_APPEND(&errand->words))
		return pnr_fail_memory(&errand->error);
	if (member->self)
		return start_local(ctx, errand);
	if (!member->online || !member->address[0])
		return note_absence(errand, "node-offline", "it is offline", "bring it back");
	return start_remote(ctx, errand);
}

static int finish(struct pnr_errand *errand, pnr_deadline deadline)
{
	int status = pnr_program_wait(&errand->program, deadline, &errand->error);

	if (status < 0)
		return status;
	if (status == SSH_FAILED)
		return note_absence(errand, "node-unreachable", errand->error.cause,
				    "repair root's SSH between the nodes: 'pvecm updatecerts'");
	if (status == COMMAND_NOT_FOUND)
		return note_absence(errand, "not-installed", "it does not have the package",
				    "install " PNR_COMMAND " there");
	if (!pnr_equal(errand->words.items[0], PNR_COMMAND))
		return -status;

	/* A login script may have printed something first. */
	const struct pnr_text *output = &errand->program.output;
	char *object =
		output->length && output->data[0] != '{' ? strstr(output->data, "\n{") : NULL;

	errand->result = pnr_json_parse(
		object ? &(struct pnr_text){ .data = object, .length = strlen(object) } : output);
	if (!errand->result && status == 0)
		return pnr_fail(&errand->error, EPROTO, "program-failed",
				PNR_FMT("cannot run on %s", errand->member->name),
				"its answer is not JSON", "see what root's login prints there");
	return !errand->result || pnr_json_error(errand->result, "error", &errand->error) ? -EIO
											  : 0;
}

void pnr_errands_run(const struct pnr_ctx *ctx, struct pnr_errands *errands, pnr_deadline deadline)
{
	PNR_EACH(errand, errands)
		if (errand->words.count || errand->words.incomplete)
			errand->failed = start(ctx, errand) < 0;
	PNR_EACH(errand, errands) {
		if (errand->words.count && !errand->failed)
			errand->failed = finish(errand, deadline) < 0;
		drop_words(errand);
	}
}

json_object *pnr_errand_report(const struct pnr_errand *errand)
{
	json_object *report = json_object_new_object();

	pnr_json_set_string(report, "name", errand->member->name);
	if (errand->failed)
		pnr_json_set_error(report, "error", &errand->error);
	else
		pnr_json_set(report, "result", json_object_get(errand->result));
	return report;
}

json_object *pnr_errand_storage(const struct pnr_errand *errand, const char *id)
{
	PNR_JSON_EACH(storage, pnr_json_get(errand->result, "storages"))
		if (pnr_equal(pnr_json_string(storage, "id"), id) &&
		    pnr_json_get(storage, "source"))
			return storage;
	return NULL;
}

void pnr_cluster_unprepared(const struct pnr_node *node, const struct pnr_stanza *stanza,
			    struct pnr_text *ret)
{
	PNR_AUTO(errands) struct pnr_errands errands = { 0 };

	if (pnr_errands_for(&node->members, pnr_stanza_get(stanza, "nodes"), &errands, NULL) ==
	    -ENOMEM)
		pnr_text_join(ret, ", ", "every node");
	PNR_EACH(errand, &errands) {
		if (errand->member->self || node->ctx->offline)
			continue;
		pnr_errand_begin(errand, PNR_COMMAND);
		pnr_errand_word(errand, "status");
		pnr_errand_word(errand, "--json");
	}
	pnr_errands_run(node->ctx, &errands, pnr_deadline_in(QUESTION_MS));
	PNR_EACH(errand, &errands) {
		json_object *storage = pnr_errand_storage(errand, stanza->id);

		if (!errand->member->self &&
		    !(pnr_json_bool(storage, "linked") && pnr_json_bool(storage, "mounted")))
			pnr_text_join(ret, ", ", errand->member->name);
	}
}
