/* pve-nfs-rdma-sync as systemd sees it. */
#include <signal.h>
#include <sysexits.h>

#include "base/cleanup.h"
#include "hooks/keeper/supervisor.h"
#include "host/systemd.h"
#include "sync/sync.h"

#define PERIOD_MS 5000
#define SYSTEMD_MS 5000
/* Counted from quorum, which guests need anyway, so it delays them only by what it applies. */
#define BOOT_WAIT_MS 60000
#define BOOT_PERIOD_MS 500
#define MORE_TIME_TO_START "EXTEND_TIMEOUT_USEC=180000000"

static void log_once(const struct pnr_ctx *ctx, const struct pnr_error *fault)
{
	static struct pnr_error last;

	if (fault->code[0] && !pnr_equal(fault->cause, last.cause))
		pnr_log(ctx, LOG_WARNING, "%s: %s; %s", fault->what, fault->cause, fault->remedy);
	last = *fault;
}

/* SIGHUP asks for a round at once. */
_Noreturn static void serve(const struct pnr_ctx *ctx)
{
	struct pnr_sync sync = { ctx, .boot_deadline = pnr_deadline_in(BOOT_WAIT_MS) };
	bool ready = false;
	sigset_t hangup;

	sigemptyset(&hangup);
	sigaddset(&hangup, SIGHUP);
	sigprocmask(SIG_BLOCK, &hangup, NULL);
	sync.holds_boot = pnr_systemd_phase(pnr_deadline_in(SYSTEMD_MS)) == PNR_BOOTING;
	for (;;) {
		struct pnr_error fault = { 0 };
		int r = pnr_sync_round(&sync, &fault);

		log_once(ctx, &fault);
		if (sync.holds_boot && r == -EROFS) {
			sync.boot_deadline = pnr_deadline_in(BOOT_WAIT_MS);
			supervisor_tell(MORE_TIME_TO_START);
		}
		sync.holds_boot &= r <= 0 && r != -ENOENT && !pnr_expired(sync.boot_deadline);
		ready = ready || (!sync.holds_boot && supervisor_tell("READY=1"));

		int pause = sync.holds_boot ? BOOT_PERIOD_MS : PERIOD_MS;

		sigtimedwait(&hangup, NULL,
			     &(struct timespec){ pause / 1000, pause % 1000 * 1000000L });
	}
}

int main(int argc, char **argv)
{
	PNR_AUTO(ctx) struct pnr_ctx *ctx = NULL;
	bool stopped = argc == 2 && pnr_equal(argv[1], "--stopped");
	struct pnr_error err;

	if (argc != 1 && !stopped) {
		fputs("usage: sync [--stopped]\nsystemd runs this as " PNR_SYNC_UNIT ".\n", stderr);
		return 2;
	}
	if (pnr_ctx_new(NULL, &ctx) < 0)
		return EX_OSERR;
	pnr_ctx_set_log(ctx, supervisor_log, NULL);
	if (!stopped)
		serve(ctx);
	if (pnr_sync_stopped(ctx, &err) < 0)
		log_once(ctx, &err);
	return EX_OK;
}
