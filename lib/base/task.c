#include "base/task.h"

#include <fcntl.h>
#include <semaphore.h>
#include <signal.h>
#include <stdalign.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>

#include "base/cleanup.h"

struct pnr_task_page {
	sem_t go, done; /* for a child that stays */
	int result;
	struct pnr_error err;
	alignas(max_align_t) unsigned char data[];
};

static _Noreturn void be_the_child(pid_t parent, pnr_task_fn *fn, struct pnr_task_page *page,
				   bool stays)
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
	do
		page->result = fn(page->data, &page->err);
	while (stays && sem_post(&page->done) == 0 && TEMP_FAILURE_RETRY(sem_wait(&page->go)) == 0);
	_exit(0);
}

static int start(struct pnr_task *task, pnr_task_fn *fn, void *data, size_t size, bool stays,
		 struct pnr_error *err)
{
	struct pnr_task_page *page = mmap(NULL, sizeof(*page) + size, PROT_READ | PROT_WRITE,
					  MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (page == MAP_FAILED)
		return pnr_fail_memory(err);
	memcpy(page->data, data, size);
	sem_init(&page->go, true, 0);
	sem_init(&page->done, true, 0);
	*task = (struct pnr_task){ .page = page, .data = data, .size = size, .stays = stays };

	pid_t parent = getpid(), pid = fork();

	if (pid == 0)
		be_the_child(parent, fn, page, stays);

	int r = pid < 0 ? -errno : pnr_child_adopt(&task->child, pid);

	if (r == 0)
		return 0;
	pnr_drop_task(task);
	return pnr_fail_errno(err, r, "cannot start a child process");
}

int pnr_task_start(struct pnr_task *task, pnr_task_fn *fn, void *data, size_t size,
		   struct pnr_error *err)
{
	return start(task, fn, data, size, false, err);
}

int pnr_task_start_staying(struct pnr_task *task, pnr_task_fn *fn, void *data, size_t size,
			   struct pnr_error *err)
{
	return start(task, fn, data, size, true, err);
}

bool pnr_task_repeat(struct pnr_task *task)
{
	if (pnr_child_wait(&task->child, pnr_now()) != -ETIMEDOUT)
		return false;
	memcpy(task->page->data, task->data, task->size);
	return sem_post(&task->page->go) == 0;
}

/* As pnr_child_wait(). The death of a child that stays is noticed only at the deadline. */
static int wait_for_answer(struct pnr_task *task, pnr_deadline deadline)
{
	struct timespec end = { deadline / 1000, deadline % 1000 * 1000000 };

	if (task->stays &&
	    TEMP_FAILURE_RETRY(sem_clockwait(&task->page->done, CLOCK_MONOTONIC, &end)) == 0)
		return 0;
	return pnr_child_wait(&task->child, deadline);
}

int pnr_task_wait(struct pnr_task *task, pnr_deadline deadline, struct pnr_error *err)
{
	int status = wait_for_answer(task, deadline);

	memcpy(task->data, task->page->data, task->size);
	if (status == -ETIMEDOUT)
		return pnr_fail(err, ETIME, PNR_E_TIMEOUT, "the wait timed out",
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

void *pnr_task_data(const struct pnr_task *task)
{
	return task->page->data;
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
