#include "bench/fio.h"

#include <inttypes.h>
#include <signal.h>

#include "base/array.h"
#include "base/cleanup.h"

#define MAX_WORDS (2 * PNR_BENCH_FILES + 40)

int pnr_fio_version(const struct pnr_ctx *ctx, char *buffer, size_t size, struct pnr_error *err)
{
	PNR_AUTO(program) struct pnr_program fio = { 0 };
	int r = pnr_program_start(ctx, &fio, (const char *const[]){ "fio", "--version", NULL },
				  err);

	if (r == -ENOENT)
		return pnr_fail(err, ENOENT, PNR_E_NOT_INSTALLED, "cannot measure without fio",
				"it is not installed, or not in PATH", "run 'apt install fio'");
	if (r == 0)
		r = pnr_program_wait(&fio, pnr_deadline_in(60000), err);
	if (r != 0)
		return r < 0 ? r : -EIO;

	const char *version = pnr_text_string(&fio.output);

	pnr_format(buffer, size, "%.*s", (int)strcspn(version, "\n"), version);
	return 0;
}

/* These append words, each followed by a line feed. */
static void describe_method(struct pnr_text *words)
{
	/* fio dies with us, even by SIGKILL; and its threads, unlike its processes, die with it. */
	pnr_text_printf(words, "setpriv\n--pdeathsig=KILL\nfio\n--thread\n");
	pnr_text_printf(words, "--direct=1\n--ioengine=libaio\n--fallocate=none\n"
			       "--allow_file_create=0\n--randrepeat=0\n--norandommap\n");
	pnr_text_printf(words, "--output-format=json\n--eta=never\n--disk_util=0\n"
			       "--group_reporting\n--unified_rw_reporting=both\n"
			       "--lat_percentiles=1\n--percentile_list=95:99\n");
}

static void describe_workload(const struct pnr_workload *workload, struct pnr_text *words)
{
	bool random = workload->access == PNR_RANDOM;
	const char *direction = workload->read_percent ? "read" : "write";

	if (workload->read_percent % 100) {
		direction = "rw";
		pnr_text_printf(words, "--rwmixread=%u\n", workload->read_percent);
	}
	pnr_text_printf(words, "--rw=%s%s\n--bs=%uk\n--iodepth=%u\n--file_service_type=%s\n",
			random ? "rand" : "", direction, workload->block_kib, workload->depth,
			random ? "roundrobin" : "sequential");
	if (workload->access == PNR_SYNCED)
		pnr_text_printf(words, "--fdatasync=1\n");
}

/* Like guests, the threads have their own files; together they cover all the data. */
static void describe_threads(const struct pnr_workload *workload, struct pnr_text *words)
{
	for (unsigned thread = 0; thread < workload->threads; thread++) {
		pnr_text_printf(words, "--name=%s\n--filename=%u", workload->name, thread);
		for (unsigned file = thread + workload->threads; file < PNR_BENCH_FILES;
		     file += workload->threads)
			pnr_text_printf(words, ":%u", file);
		pnr_text_printf(words, "\n");
	}
}

int pnr_fio_start(const struct pnr_ctx *ctx, const struct pnr_workload *workload,
		  const char *folder, uint64_t size, unsigned runtime, struct pnr_program *fio,
		  struct pnr_error *err)
{
	PNR_AUTO(text) struct pnr_text words = { 0 };
	const char *argv[MAX_WORDS + 1] = { 0 };

	describe_method(&words);
	describe_workload(workload, &words);
	pnr_text_printf(&words, "--directory=%s\n--filesize=%" PRIu64 "\n", folder,
			size / PNR_BENCH_FILES);
	if (runtime)
		pnr_text_printf(&words, "--time_based\n--runtime=%u\n", runtime);
	else
		pnr_text_printf(&words, "--refill_buffers\n--end_fsync=1\n");
	describe_threads(workload, &words);
	if (words.failed)
		return pnr_fail_memory(err);

	char *rest = words.data;

	for (size_t i = 0; i < MAX_WORDS && *rest; i++)
		argv[i] = strsep(&rest, "\n");

	int r = pnr_program_start(ctx, fio, argv, err);

	PNR_COPY(fio->name, "fio");
	return r;
}

void pnr_fio_stop(struct pnr_program *fio, pnr_deadline deadline)
{
	if (!fio->child.pid)
		return;
	kill(-fio->child.pid, SIGKILL);
	pnr_child_wait(&fio->child, deadline);
}
