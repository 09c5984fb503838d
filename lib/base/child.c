#include "base/child.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/array.h"

/* NFS waits end at once on SIGKILL, so this is rarely used up. */
#define TIME_TO_DIE_MS 200

/* Abandoned children that had not died yet. A forked copy of this list is not its owner's. */
static struct {
	pid_t owner, *items;
	size_t count;
} dying;

void pnr_children_reap(void)
{
	size_t kept = 0;

	PNR_EACH(pid, &dying)
		if (dying.owner == getpid() && waitpid(*pid, NULL, WNOHANG) == 0)
			dying.items[kept++] = *pid;
	dying.count = kept;
}

int pnr_child_adopt(struct pnr_child *child, pid_t pid)
{
	int pidfd = pidfd_open(pid, 0);

	if (pidfd < 0) {
		int r = -errno;

		kill(pid, SIGKILL);
		waitpid(pid, NULL, 0);
		return r;
	}
	*child = (struct pnr_child){ .pid = pid, .pidfd = pidfd };
	return 0;
}

static void forget(struct pnr_child *child)
{
	close(child->pidfd);
	*child = (struct pnr_child){ 0 };
}

int pnr_child_wait(struct pnr_child *child, pnr_deadline deadline)
{
	int status, r = child->pid ? pnr_wait_fd(child->pidfd, POLLIN, deadline) : -ECHILD;

	if (r < 0)
		return r;
	if (TEMP_FAILURE_RETRY(waitpid(child->pid, &status, 0)) < 0)
		r = -errno;
	else
		r = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
	forget(child);
	return r;
}

void pnr_child_kill(const struct pnr_child *child)
{
	if (!child->pid)
		return;
	kill(-child->pid, SIGKILL);
	kill(child->pid, SIGKILL);
}

void pnr_child_abandon(struct pnr_child *child)
{
	if (!child->pid)
		return;
	pnr_child_kill(child);
	pnr_child_wait(child, pnr_deadline_in(TIME_TO_DIE_MS));
	pnr_children_reap();
	if (!child->pid)
		return;

	pid_t *slot = PNR_APPEND(&dying);

	if (slot)
		*slot = child->pid;
	dying.owner = getpid();
	forget(child);
}
