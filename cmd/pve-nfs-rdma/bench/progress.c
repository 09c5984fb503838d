/* Shows a benchmark's progress, and turns a signal into an orderly end. */
#include <signal.h>
#include <sys/ioctl.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "cmd/pve-nfs-rdma/bench/print.h"

#define BAR "########################"
#define BAR_WIDTH ((int)sizeof(BAR) - 1)
#define ERASE_LINE "\r\033[K"

static const int signals[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE };
static struct sigaction usual[PNR_COUNT(signals)];
static volatile sig_atomic_t interrupted;

static struct {
	struct pnr_ctx *ctx;
	pnr_log_fn *log;
	bool bar;
	unsigned step;
} shown;

static void note_signal(int number)
{
	(void)number;
	interrupted = true;
}

static void erase_bar(void)
{
	if (shown.bar)
		fputs(ERASE_LINE, stderr);
	shown.bar = false;
}

static void log_over_bar(void *data, int priority, const char *message)
{
	if (priority < LOG_DEBUG || *(bool *)data)
		erase_bar();
	shown.log(data, priority, message);
}

static bool draw_bar(const struct pnr_bench_progress *progress)
{
	struct winsize size = { 0 };
	const char *line =
		PNR_FMT("[%-*.*s] %3.0f%%  %u:%02u left  %s", BAR_WIDTH,
			(int)(progress->fraction * BAR_WIDTH), BAR, 100 * progress->fraction,
			progress->seconds_left / 60, progress->seconds_left % 60,
			interrupted ? "cleaning up" : progress->step);

	ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
	fprintf(stderr, ERASE_LINE "%.*s", (size.ws_col ? size.ws_col : 80) - 1, line);
	shown.bar = true;
	return !interrupted;
}

static bool log_step(const struct pnr_bench_progress *progress)
{
	if (progress->number != shown.step)
		pnr_log(shown.ctx, LOG_INFO, "step %u of %u: %s", progress->number, progress->steps,
			progress->step);
	shown.step = progress->number;
	return !interrupted;
}

pnr_bench_watch_fn *bench_progress_start(struct pnr_ctx *ctx)
{
	const struct sigaction action = { .sa_handler = note_signal, .sa_flags = SA_RESTART };

	for (size_t i = 0; i < PNR_COUNT(signals); i++) {
		sigaction(signals[i], NULL, &usual[i]);
		if (usual[i].sa_handler != SIG_IGN) /* as under nohup */
			sigaction(signals[i], &action, NULL);
	}
	shown.ctx = ctx;
	shown.log = ctx->log;
	pnr_ctx_set_log(ctx, log_over_bar, ctx->log_data);
	return isatty(STDERR_FILENO) && !pnr_equal(getenv("TERM"), "dumb") ? draw_bar : log_step;
}

void bench_progress_end(void)
{
	erase_bar();
	pnr_ctx_set_log(shown.ctx, shown.log, shown.ctx->log_data);
	for (size_t i = 0; i < PNR_COUNT(signals); i++)
		sigaction(signals[i], &usual[i], NULL);
}
