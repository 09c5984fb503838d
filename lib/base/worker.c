#include "base/worker.h"

#include <grp.h>
#include <linux/capability.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/cleanup.h"

#define NOBODY 65534
#define MORE_MEMORY (64 << 20)

/* Only the pages that are written cost memory. */
struct pnr_worker_output {
	size_t length;
	char bytes[PNR_WORKER_OUTPUT_MAX];
};

static bool holds(uintptr_t start, uintptr_t end, const void *address)
{
	return (uintptr_t)address >= start && (uintptr_t)address < end;
}

/* @ret_mapped is the size of all that stays. */
static int unmap_shared(const void *keep, const void *keep_too, size_t *ret_mapped)
{
	PNR_AUTO(fclose) FILE *maps = fopen("/proc/self/maps", "re");
	PNR_AUTO(free) char *line = NULL;
	size_t size = 0;

	if (!maps)
		return -errno;
	while (getline(&line, &size, maps) > 0) {
		char *rest;
		uintptr_t start = strtoul(line, &rest, 16), end = strtoul(rest + 1, &rest, 16);

		/* What follows the range is " rw-s" for a shared mapping. */
		if (rest[4] != 's' || holds(start, end, keep) || holds(start, end, keep_too))
			*ret_mapped += end - start;
		else if (munmap((void *)start, end - start) < 0)
			return -errno;
	}
	return 0;
}

static int become_nobody(void)
{
	if (geteuid() != 0)
		return 0;
	if (setresgid(NOBODY, NOBODY, NOBODY) < 0)
		return errno == EINVAL ? 0 : -errno; /* a user namespace that has no such ID */
	if (setgroups(0, NULL) < 0 || prctl(PR_SET_KEEPCAPS, 1) < 0 ||
	    setresuid(NOBODY, NOBODY, NOBODY) < 0)
		return -errno;
	return 0;
}

static int keep_only_low_ports(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct held[2] = { 0 }, kept[2] = { 0 };

	if (syscall(SYS_capget, &header, held) < 0)
		return -errno;
	kept[0].permitted = held[0].permitted & CAP_TO_MASK(CAP_NET_BIND_SERVICE);
	kept[0].effective = kept[0].permitted;
	return syscall(SYS_capset, &header, kept) < 0 ? -errno : 0;
}

static int lower_limit(int resource, rlim_t value)
{
	struct rlimit limit;

	if (getrlimit(resource, &limit) == 0 && limit.rlim_cur < value)
		value = limit.rlim_cur;
	return setrlimit(resource, &(struct rlimit){ value, value });
}

/*
 * Becomes nobody, with no privilege but to bind low ports, no new processes and little memory. Of
 * the memory that is shared with other processes, only the mappings that hold the two addresses
 * stay. Returns 0 or a negative errno.
 */
static int confine(const void *keep, const void *keep_too)
{
	size_t mapped = 0;
	int r = unmap_shared(keep, keep_too, &mapped);

	if (r == 0)
		r = become_nobody();
	if (r == 0)
		r = keep_only_low_ports();
	if (r < 0)
		return r;
	/* A change of user has cleared the signal that ends us with our parent. */
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
	    lower_limit(RLIMIT_AS, mapped + MORE_MEMORY) < 0 || lower_limit(RLIMIT_NPROC, 0) < 0 ||
	    lower_limit(RLIMIT_CORE, 0) < 0)
		return -errno;
	return 0;
}

static int work_in_child(void *data, struct pnr_error *err)
{
	const struct pnr_worker_order *order = data;
	PNR_AUTO(text) struct pnr_text output = { 0 };
	int r = order->work.is_confined ? confine(order, order->output) : 0;

	if (r < 0)
		return pnr_fail_errno(err, r, "cannot give up root's privileges in a child");
	r = order->work.fn(order->work.input, &output, err);
	if (output.failed || output.length > sizeof(order->output->bytes))
		return pnr_fail_memory(err);
	memcpy(order->output->bytes, pnr_text_string(&output), output.length);
	order->output->length = output.length;
	return r;
}

int pnr_worker_start(struct pnr_worker *worker, struct pnr_work work, struct pnr_error *err)
{
	void *output = mmap(NULL, sizeof(*worker->output), PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (output == MAP_FAILED)
		return pnr_fail_memory(err);
	*worker = (struct pnr_worker){ .output = output, .order = { work, output } };

	int r = pnr_task_start(&worker->task, work_in_child, &worker->order, sizeof(worker->order),
			       err);

	if (r < 0)
		pnr_drop_worker(worker);
	return r;
}

bool pnr_worker_runs(const struct pnr_worker *worker)
{
	return worker->output;
}

#define TERMINATED(array) ((array)[sizeof(array) - 1] = '\0', array)

int pnr_worker_finish(struct pnr_worker *worker, pnr_deadline deadline, struct pnr_text *output,
		      struct pnr_error *err)
{
	struct pnr_error theirs = { 0 };
	int r = pnr_task_wait(&worker->task, deadline, &theirs);

	pnr_drop_task(&worker->task);

	size_t length = worker->output->length;

	pnr_text_append(output, worker->output->bytes, MIN(length, sizeof(worker->output->bytes)));
	pnr_drop_worker(worker);
	if (r >= 0)
		return output->failed ? pnr_fail_memory(err) : 0;
	pnr_error_set_named(err, TERMINATED(theirs.code), TERMINATED(theirs.what),
			    TERMINATED(theirs.cause), TERMINATED(theirs.remedy));
	return r;
}

void pnr_drop_worker(struct pnr_worker *worker)
{
	pnr_drop_task(&worker->task);
	if (worker->output)
		munmap(worker->output, sizeof(*worker->output));
	worker->output = NULL;
}
