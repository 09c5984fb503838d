/* The program behind the hooks of NfsRdmaPlugin.pm. It always answers, in time and in JSON. */
#include <fcntl.h>
#include <poll.h>
#include <sysexits.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/escape.h"
#include "base/file.h"
#include "hooks/plugin/hooks.h"

/* pveproxy gives up on a request after 30 s, of which 10 s can go into waiting for the lock. */
#define WORK_MS 15000
#define ANSWER_MS 19000
#define MAX_ANSWER (1 << 20)
#define WITHOUT_LIMIT "'pve-nfs-rdma add' and 'set' have no such limit"

static const struct hook {
	const char *name;
	hook_fn *run;
} hooks[] = {
	{ "add", hook_add },
	{ "update", hook_update },
	{ "update-in-part", hook_update_in_part },
	{ "delete", hook_delete },
};

static int write_result(int fd, json_object *result)
{
	return dprintf(fd, "%s\n", pnr_json_format(result)) < 0 ? EX_IOERR : EX_OK;
}

/* Reads KEY=VALUE words into the object @keys. */
static int read_keys(char *const words[], json_object *keys, struct pnr_error *err)
{
	for (; *words; words++) {
		const char *value = strchr(*words, '=');

		if (!value || !pnr_is_printable(*words))
			return pnr_refuse(err, "a setting", *words,
					  "it is not KEY=VALUE in UTF-8 without control characters",
					  "give plain text on one line");
		pnr_json_set(keys, PNR_FMT("%.*s", (int)(value - *words), *words),
			     json_object_new_string(value + 1));
	}
	return 0;
}

static int work(const struct hook *hook, char *const words[], int output)
{
	PNR_AUTO(ctx) struct pnr_ctx *ctx = NULL;
	PNR_AUTO(json)
	json_object *keys = json_object_new_object(), *result = json_object_new_object();
	PNR_AUTO(node) struct pnr_node node = { 0 };
	struct pnr_storage storage;
	struct pnr_error err;

	if (!keys || !result || pnr_ctx_new(NULL, &ctx) < 0)
		return EX_OSERR;
	ctx->end = pnr_deadline_in(WORK_MS);
	if (pnr_storage_set_id(&storage, words[0], &err) < 0 ||
	    read_keys(words + 1, keys, &err) < 0 ||
	    pnr_node_read(ctx, PNR_READ_USUAL, &node, &err) < 0 ||
	    pnr_node_check_config(&node, &err) < 0 ||
	    hook->run(&(struct hook_call){ ctx, &node, words[0], keys, result }, &err) < 0) {
		if (pnr_ctx_has_ended(ctx))
			pnr_reword(&err, EIO, &err, err.what, err.cause,
				   PNR_FMT("%s%sProxmox VE leaves little time for this, "
					   "and " WITHOUT_LIMIT,
					   err.remedy, err.remedy[0] ? "; " : ""));
		pnr_json_set_error(result, "error", &err);
	}
	return write_result(output, result);
}

/* Nobody may wait for the end of a stream that the child still holds. */
static void let_go_of_streams(void)
{
	PNR_AUTO(close) int null = open("/dev/null", O_RDWR | O_CLOEXEC);

	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		dup2(null, fd);
}

static int relay(int input)
{
	PNR_AUTO(text) struct pnr_text answer = { 0 };
	PNR_AUTO(json) json_object *result = json_object_new_object();
	struct pnr_error err;

	if (pnr_wait_fd(input, POLLIN, pnr_deadline_in(ANSWER_MS)) == 0)
		return pnr_fd_read(input, MAX_ANSWER, &answer) < 0 ||
				       pnr_fd_write(STDOUT_FILENO, answer.data, answer.length) < 0
			       ? EX_IOERR
			       : EX_OK;
	pnr_error_set(&err, PNR_E_TIMEOUT, "gave up waiting",
		      "the server, systemd or the cluster is slow to answer, and what was begun is "
		      "still being undone",
		      "try again later; " WITHOUT_LIMIT);
	pnr_json_set_error(result, "error", &err);
	return write_result(STDOUT_FILENO, result);
}

/* Undoing can take longer than the caller can wait. So a child does the work, and is never killed.
 */
int main(int argc, char **argv)
{
	const struct hook *hook = NULL;
	int ends[2];

	for (size_t i = 0; argc > 2 && i < PNR_COUNT(hooks); i++)
		if (pnr_equal(argv[1], hooks[i].name))
			hook = &hooks[i];
	if (!hook) {
		fputs("usage: plugin add|update|update-in-part|delete ID [KEY=VALUE...]\n"
		      "Proxmox VE runs this for a storage of the type nfsrdma.\n",
		      stderr);
		return 2;
	}

	pid_t child = pipe2(ends, O_CLOEXEC) < 0 ? -1 : fork();

	if (child < 0)
		return EX_OSERR;
	close(ends[child == 0 ? 0 : 1]);
	if (child > 0)
		return relay(ends[0]);
	let_go_of_streams();
	return work(hook, argv + 2, ends[1]);
}
