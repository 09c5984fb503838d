/* The keeper as systemd sees it: readiness, the journal, and notifications. */
#include <inttypes.h>
#include <signal.h>
#include <sys/param.h>
#include <sysexits.h>
#include <systemd/sd-daemon.h>

#include "base/cleanup.h"
#include "hooks/keeper/notifier.h"
#include "host/systemd.h"
#include "keeper/keeper.h"
#include "node/guard.h"
#include "node/node.h"

#define NOTIFIER_POLL_MS 200
/* A step that began just before the end of the boot's wait may take this much longer. */
#define STEP_MARGIN_SECONDS 180

struct service {
	struct pnr_keeper keeper;
	struct notifier notifier;
	bool ready;
	pnr_deadline boot_deadline;
	struct pnr_health logged;
	enum pnr_state notified;
};

static void log_to_journal(void *data, int priority, const char *message)
{
	(void)data;
	if (priority < LOG_DEBUG)
		fprintf(stderr, "<%d>%s\n", priority, message);
}

static int fail(const struct pnr_ctx *ctx, const struct pnr_error *err, int status)
{
	pnr_log(ctx, LOG_ERR, "%s: %s; %s", err->what, err->cause, err->remedy);
	return status;
}

static void log_health(struct service *service)
{
	const struct pnr_health *health = &service->keeper.health;
	const char *text =
		PNR_FMT("%s is %s%s%s", service->keeper.storage.id, pnr_state_name(health->state),
			health->cause[0] ? ": " : "", health->cause);
	bool has_new_cause = !pnr_equal(health->cause, service->logged.cause);

	if (health->state != service->logged.state || (health->state == PNR_OK && has_new_cause))
		pnr_log(service->keeper.ctx, health->cause[0] ? LOG_WARNING : LOG_INFO, "%s", text);
	if (health->state != service->logged.state || has_new_cause)
		sd_notifyf(0, "STATUS=%s", text);
	service->logged = *health;
}

static void report_readiness(struct service *service)
{
	bool usable = pnr_state_is_usable(service->keeper.health.state);

	if (service->ready || (!usable && !pnr_expired(service->boot_deadline)))
		return;
	if (!usable && service->keeper.health.state != PNR_STARTING)
		pnr_log(service->keeper.ctx, LOG_WARNING, "the boot goes on without %s",
			service->keeper.storage.id);
	service->ready = true;
	sd_notify(0, "READY=1");
}

/* What comes right while the boot is waiting for it is no news. */
static void queue_notification(struct service *service)
{
	const struct pnr_health *health = &service->keeper.health;

	if (!service->ready || health->state == service->notified)
		return;
	if (service->notified != PNR_STARTING || health->state != PNR_OK)
		notifier_add(&service->notifier, health, service->notified);
	service->notified = health->state;
}

/* SIGHUP asks for a check at once. */
static void pause_until(struct service *service, pnr_deadline due, const sigset_t *hangup)
{
	do {
		int left = pnr_time_left(due);

		if (notifier_step(&service->notifier))
			left = MIN(left, NOTIFIER_POLL_MS);
		if (sigtimedwait(hangup, NULL,
				 &(struct timespec){ left / 1000, left % 1000 * 1000000L }) > 0)
			return;
	} while (!pnr_expired(due));
}

static int keep(const struct pnr_ctx *ctx, const char *id)
{
	static struct service service;
	struct pnr_error err;
	sigset_t hangup;

	sigemptyset(&hangup);
	sigaddset(&hangup, SIGHUP);
	sigprocmask(SIG_BLOCK, &hangup, NULL);
	if (pnr_keeper_open(ctx, id, &service.keeper, &err) < 0)
		return fail(ctx, &err,
			    PNR_ERROR_IS(&err, PNR_E_TIMEOUT, PNR_E_SYSTEM) ? EX_OSERR : EX_CONFIG);

	uint64_t wait = pnr_systemd_phase() == PNR_BOOTING ? service.keeper.storage.boot_wait : 0;

	service.notifier.ctx = ctx;
	service.notifier.id = id;
	service.boot_deadline = pnr_deadline_in((int64_t)wait * 1000);
	sd_notifyf(0, "EXTEND_TIMEOUT_USEC=%" PRIu64, (wait + STEP_MARGIN_SECONDS) * 1000000);
	for (report_readiness(&service);;) {
		pnr_deadline due = pnr_keeper_step(&service.keeper);

		log_health(&service);
		report_readiness(&service);
		queue_notification(&service);
		pause_until(&service, due, &hangup);
	}
}

int main(int argc, char **argv)
{
	PNR_AUTO(ctx) struct pnr_ctx *ctx = NULL;
	bool restoring = argc == 3 && pnr_equal(argv[1], "--restore-link");
	struct pnr_error err;

	if ((argc != 2 && !restoring) || !pnr_id_is_valid(argv[argc - 1])) {
		fputs("usage: keeper [--restore-link] ID\n"
		      "systemd runs this as pve-nfs-rdma@ID.service.\n",
		      stderr);
		return 2;
	}
	if (pnr_ctx_new(NULL, &ctx) < 0)
		return EX_OSERR;
	pnr_ctx_set_log(ctx, log_to_journal, NULL);
	if (!restoring)
		return keep(ctx, argv[1]);
	/* add and remove see to the link themselves, and the share may be dead. */
	if (pnr_node_is_changing(argv[2]))
		return EX_OK;
	return pnr_guard_restore(ctx, argv[2], &err) < 0 ? fail(ctx, &err, EX_OSERR) : EX_OK;
}
