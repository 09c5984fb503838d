#include "cluster/ssh.h"

#include <sys/param.h>

#include "base/cleanup.h"
#include "base/escape.h"

#define CONNECT_MS 10000
#define SILENCE_MS 45000
#define UNANSWERED_PINGS 3

/* SSH hands the command to a shell, so each word is quoted for one. */
int pnr_ssh_start(const struct pnr_ctx *ctx, const struct pnr_member *member,
		  const char *const command[], struct pnr_program *program, struct pnr_error *err)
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

const char *pnr_ssh_remedy(const char *errors)
{
	if (strstr(errors, "Host key verification failed") || strstr(errors, "Permission denied"))
		return "repair root's SSH keys with 'pvecm updatecerts'";
	if (strstr(errors, "timed out") || strstr(errors, "Timeout"))
		return "SSH timed out: look at that node's load and network, or raise --timeout";
	return "check that the node is up, and that root can reach it by SSH";
}
