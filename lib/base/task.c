#include "base/task.h"

#include <fcntl.h>
#include <signal.h>
#include <stdalign.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "base/cleanup.h"

struct pnr_task_page {
	int result;
	struct pnr_error err;
	alignas(max_align_t) unsigned char data[];
};

static _Noreturn void be_the_child(pid_t parent, pnr_task_fn *fn, struct pnr_task_page *page)
{
	int null = open("/dev/null", O_RDWR); /* inherited on purpose */

	setpgid(0, 0);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != parent)
		_exit(1);
	/* An abandoned child must not keep a lock held, or a pipe to ssh or Ansible open. */
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		if (null < 0 || dup2(null, fd) < 0)
			close(fd);
	closefrom(STDERR_FILENO + 1);
	page->result = fn(page->data, &page->err);
	_exit(0);
}

int pnr_task_start(struct pnr_task *task, pnr_task_fn *fn, void *data, size_t size,
		   struct pnr_error *err)
{
	struct pnr_task_page *page = mmap(NULL, sizeof(*page) + size, PROT_READ | PROT_WRITE,
					  MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (page == MAP_FAILED)
		return pnr_fail_memory(err);
	memcpy(page->data, data, size);
	*task = (struct pnr_task){ .page = page, .data = data, .size = size };

	pid_t parent = getpid(), pid = fork();

	if (pid == 0)
		be_the_child(parent, fn, page);

	int r = pid < 0 ? -errno : pnr_child_adopt(&task->child, pid);

	if (r == 0)
		return 0;
	pnr_drop_task(task);
	return pnr_fail_errno(err, r, "cannot start a child process");
}

int pnr_task_wait(struct pnr_task *task, pnr_deadline deadline, struct pnr_error *err)
{
	int status = pnr_child_wait(&task->child, deadline);

	memcpy(task->data, task->page->data, task->size);
	if (status == -ETIMEDOUT)
		return pnr_fail(err, ETIME, PNR_E_TIMEOUT, "gave up waiting",
				"there was no answer in time",
				"check the server, or raise --timeout");
	if (status != 0)
		return pnr_fail(err, ECHILD, PNR_E_SYSTEM, "a child process died",
				PNR_FMT("it ended with status %d", status),
				"run the same command again");
	if (task->page->result < 0 && err)
		*err = task->page->err;
	return task->page->result;
}

void pnr_drop_task(struct pnr_task *task)
{
	pnr_child_abandon(&task->child);
	if (task->page)
		munmap(task->page, sizeof(*task->page) + task->size);
	*task = (struct pnr_task){ 0 };
}

int pnr_task_run(pnr_task_fn *fn, void *data, size_t size, pnr_deadline deadline,
		 struct pnr_error *err)
{
	PNR_AUTO(task) struct pnr_task task = { 0 };
	int r = pnr_task_start(&task, fn, data, size, err);

	return r < 0 ? r : pnr_task_wait(&task, deadline, err);
}
