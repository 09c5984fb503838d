#include "cluster/remote.h"

#include <stdarg.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/escape.h"

#define CONNECT_MS 10000
#define SILENCE_MS 45000
#define UNANSWERED_PINGS 3
#define SSH_FAILED 255 /* the fault is its own, and not the command's */
#define COMMAND_NOT_FOUND 127
#define QUESTION_MS 30000

/*
 * Logs in as Proxmox VE does. A silent connection ends after the context's timeout. SSH hands the
 * command to a shell, so each word is quoted for one.
 */
static int start_ssh(const struct pnr_ctx *ctx, const struct pnr_member *member,
		     const char *const command[], struct pnr_program *program,
		     struct pnr_error *err)
{
	const char *known_option = PNR_FMT("-oUserKnownHostsFile=" PNR_KNOWN_HOSTS, member->name);
	PNR_AUTO(text) struct pnr_text line = { 0 };
	const char *argv[16] = {
		"ssh",
		"-enone",
		"-oBatchMode=yes",
		PNR_FMT("-oConnectTimeout=%u", howmany(ctx->timeout_ms ?: CONNECT_MS, 1000)),
		PNR_FMT("-oServerAliveInterval=%u",
			howmany(ctx->timeout_ms ?: SILENCE_MS, 1000 * UNANSWERED_PINGS)),
		PNR_FMT("-oServerAliveCountMax=%d", UNANSWERED_PINGS),
		PNR_FMT("-oHostKeyAlias=%s", member->name),
	};
	size_t count = 0;

	pnr_text_shell_command(&line, command);
	if (line.failed)
		return pnr_fail_memory(err);
	while (argv[count])
		count++;
	if (pnr_member_has_host_key(ctx, member)) {
		argv[count++] = known_option;
		argv[count++] = "-oGlobalKnownHostsFile=none";
	}
	argv[count++] = "--";
	argv[count++] = PNR_FMT("root@%s", member->address);
	argv[count] = line.data;
	return pnr_program_start(ctx, program, argv, err);
}

static const char *ssh_remedy(const char *errors)
{
	if (strstr(errors, "Host key verification failed") || strstr(errors, "Permission denied"))
		return "repair root's SSH keys with 'pvecm updatecerts'";
	if (strstr(errors, "timed out") || strstr(errors, "Timeout"))
		return "SSH timed out: look at that node's load and network, or raise --timeout";
	return "check that the node is up, and that root can reach it by SSH";
}

int pnr_remotes_for(const struct pnr_members *members, const char *nodes,
		    struct pnr_remote_commands *ret, struct pnr_error *err)
{
	PNR_AUTO(free) char *names = strdup(nodes ? nodes : "");
	PNR_AUTO(text) struct pnr_text chosen = { 0 };

	for (char *rest = names, *name; (name = strsep(&rest, ",; "));)
		if (pnr_members_find(members, name))
			pnr_text_join(&chosen, ",", name);
	PNR_EACH(member, members) {
		if (nodes && *nodes && !pnr_list_has(chosen.data, member->name))
			continue;

		struct pnr_remote_command *remote = PNR_APPEND(ret);

		if (!remote || !names)
			return pnr_fail_memory(err);
		remote->member = member;
	}
	if (!ret->count)
		return pnr_fail(err, EINVAL, PNR_E_USAGE, PNR_FMT("cannot run on '%s'", nodes),
				"the cluster has no such node", "'pvecm nodes' lists the names");
	return 0;
}

static void drop_words(struct pnr_remote_command *remote)
{
	PNR_EACH(word, &remote->words)
		free(*word);
	free(remote->words.items);
	remote->words = (__typeof__(remote->words)){ 0 };
}

static void reset(struct pnr_remote_command *remote)
{
	drop_words(remote);
	pnr_drop_program(&remote->program);
	json_object_put(remote->result);
	*remote = (struct pnr_remote_command){ .member = remote->member };
}

void pnr_drop_remotes(struct pnr_remote_commands *remotes)
{
	PNR_EACH(remote, remotes)
		reset(remote);
	free(remotes->items);
	*remotes = (struct pnr_remote_commands){ 0 };
}

void pnr_remote_begin(struct pnr_remote_command *remote, const char *word)
{
	reset(remote);
	pnr_remote_word(remote, "%s", word);
}

void pnr_remote_word(struct pnr_remote_command *remote, const char *format, ...)
{
	char **word = PNR_APPEND(&remote->words);
	va_list args;

	va_start(args, format);
	if (word && vasprintf(word, format, args) < 0)
		*word = NULL;
	va_end(args);
	remote->words.incomplete |= !word || !*word;
}

void pnr_remote_begin_ours(const struct pnr_ctx *ctx, struct pnr_remote_command *remote,
			   const char *command)
{
	pnr_remote_begin(remote, PNR_COMMAND);
	pnr_remote_word(remote, "%s", command);
	pnr_remote_word(remote, "--json");
	if (ctx->timeout_ms)
		pnr_remote_word(remote, "--timeout=%u.%03u", ctx->timeout_ms / 1000,
				ctx->timeout_ms % 1000);
}

static int note_absence(struct pnr_remote_command *remote, enum pnr_code code, const char *cause,
			const char *remedy)
{
	remote->absent = true;
	return pnr_fail(&remote->error, EHOSTUNREACH, code,
			PNR_FMT("cannot run on %s", remote->member->name), cause, remedy);
}

static int start(const struct pnr_ctx *ctx, struct pnr_remote_command *remote)
{
	const struct pnr_member *member = remote->member;
	PNR_AUTO(free) const char **argv = calloc(remote->words.count + 1, sizeof(*argv));
	const char *own_program = PNR_FMT("/proc/%d/exe", getpid());

	if (remote->words.incomplete || !argv)
		return pnr_fail_memory(&remote->error);
	memcpy(argv, remote->words.items, remote->words.count * sizeof(*argv));
	if (member->self && pnr_equal(argv[0], PNR_COMMAND))
		argv[0] = own_program;
	if (member->self)
		return pnr_program_start(ctx, &remote->program, argv, &remote->error);
	if (!member->online || !member->address[0])
		return note_absence(remote, PNR_E_NODE_OFFLINE, "it is offline", "start that node");
	return start_ssh(ctx, member, argv, &remote->program, &remote->error);
}

static int finish(struct pnr_remote_command *remote, pnr_deadline deadline)
{
	int status = pnr_program_wait(&remote->program, deadline, &remote->error);

	if (status == -ETIME)
		return pnr_fail(&remote->error, ETIME, PNR_E_TIMEOUT,
				PNR_FMT("%s did not answer in time", remote->member->name),
				"the command was still running there",
				"look at the load on that node, or raise --timeout");
	if (status < 0)
		return status;
	if (status == SSH_FAILED && !remote->member->self)
		return note_absence(remote, PNR_E_NODE_UNREACHABLE, remote->error.cause,
				    ssh_remedy(pnr_text_string(&remote->program.errors)));
	if (status == COMMAND_NOT_FOUND)
		return note_absence(remote, PNR_E_NOT_INSTALLED, "it does not have the package",
				    "install " PNR_COMMAND " there");
	if (!pnr_equal(remote->words.items[0], PNR_COMMAND))
		return -status;

	/* A login script may have printed something first. */
	const struct pnr_text *output = &remote->program.output;
	char *object =
		output->length && output->data[0] != '{' ? strstr(output->data, "\n{") : NULL;

	remote->result = pnr_json_parse(
		object ? &(struct pnr_text){ .data = object, .length = strlen(object) } : output);
	if (!remote->result && status == 0)
		return pnr_fail(&remote->error, EPROTO, PNR_E_PROGRAM_FAILED,
				PNR_FMT("cannot run on %s", remote->member->name),
				"its answer is not JSON", "see what root's login prints there");
	return !remote->result || pnr_json_error(remote->result, "error", &remote->error) ? -EIO
											  : 0;
}

void pnr_remotes_run(const struct pnr_ctx *ctx, struct pnr_remote_commands *remotes,
		     pnr_deadline deadline)
{
	PNR_EACH(remote, remotes)
		if (remote->words.count || remote->words.incomplete)
			remote->failed = start(ctx, remote) < 0;
	PNR_EACH(remote, remotes) {
		if (remote->words.count && !remote->failed)
			remote->failed = finish(remote, deadline) < 0;
		drop_words(remote);
	}
}

json_object *pnr_remote_report(const struct pnr_remote_command *remote)
{
	json_object *report = json_object_new_object();

	pnr_json_set_string(report, "name", remote->member->name);
	if (remote->failed)
		pnr_json_set_error(report, "error", &remote->error);
	else
		pnr_json_set(report, "result", json_object_get(remote->result));
	return report;
}

json_object *pnr_remote_storage(const struct pnr_remote_command *remote, const char *id)
{
	PNR_JSON_EACH(storage, pnr_json_get(remote->result, "storages"))
		if (pnr_equal(pnr_json_string(storage, "id"), id) &&
		    pnr_json_get(storage, "source"))
			return storage;
	return NULL;
}

void pnr_cluster_unprepared(const struct pnr_node *node, const struct pnr_stanza *stanza,
			    struct pnr_text *ret)
{
	PNR_AUTO(remotes) struct pnr_remote_commands remotes = { 0 };

	if (pnr_remotes_for(&node->members, pnr_stanza_get(stanza, "nodes"), &remotes, NULL) ==
	    -ENOMEM)
		pnr_text_join(ret, "; ", "no node could be asked");
	PNR_EACH(remote, &remotes)
		if (!remote->member->self && !node->ctx->offline)
			pnr_remote_begin_ours(node->ctx, remote, "status");
	pnr_remotes_run(node->ctx, &remotes, pnr_ctx_deadline(node->ctx, 0) + QUESTION_MS);
	PNR_EACH(remote, &remotes) {
		json_object *storage = pnr_remote_storage(remote, stanza->id);
		const char *name = remote->member->name;

		if (remote->member->self ||
		    (pnr_json_bool(storage, "linked") && pnr_json_bool(storage, "mounted")))
			continue;
		pnr_text_join(ret, "; ",
			      remote->result && !remote->failed
				      ? PNR_FMT("%s is not prepared", name)
				      : PNR_FMT("%s could not be asked (%s)", name,
						remote->failed ? remote->error.cause : "--root"));
	}
}
