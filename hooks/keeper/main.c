/* The keeper as systemd sees it: readiness, the journal, and notifications. */
#include <fcntl.h>
#include <signal.h>
#include <sys/param.h>
#include <sysexits.h>
#include <time.h>

#include "base/cleanup.h"
#include "hooks/keeper/notifier.h"
#include "hooks/keeper/supervisor.h"
#include "host/systemd.h"
#include "keeper/ha.h"
#include "keeper/outage.h"
#include "keeper/shutdown.h"
#include "node/failover-state.h"

#define GUARD_UNIT "pve-nfs-rdma-guard@%s.service"
#define NOTIFIER_POLL_MS 200
#define SYSTEMD_MS 5000
/* Until the keeper is ready there is no watchdog, so each step renews the time to start instead. */
#define MORE_TIME_TO_START "EXTEND_TIMEOUT_USEC=60000000"

struct service {
	struct pnr_keeper keeper;
	struct pnr_outage outage;
	struct pnr_ha_watch ha;
	struct notifier notifier;
	bool ready;
	struct pnr_health logged;
	bool status_is_due;
	enum pnr_state notified;
	int64_t moves; /* that have been told of */
	time_t began;
};

static int fail(const struct pnr_ctx *ctx, const struct pnr_error *err, int status)
{
	pnr_log(ctx, LOG_ERR, "%s: %s; %s", err->what, err->cause, err->remedy);
	return status;
}

static void log_health(struct service *service)
{
	const struct pnr_health *health = &service->keeper.state.health, *last = &service->logged;
	const char *text =
		PNR_FMT("%s is %s%s%s", service->keeper.share.name, pnr_state_name(health->state),
			health->cause[0] ? ": " : "", health->cause);

	if (health->fault != last->fault || health->could_not_check != last->could_not_check)
		pnr_log(service->keeper.ctx,
			health->cause[0] && health->fault != PNR_FAULT_PENDING ? LOG_WARNING
									       : LOG_INFO,
			"%s", text);
	if (health->fault != last->fault || !pnr_equal(health->cause, last->cause) ||
	    service->status_is_due)
		service->status_is_due = !supervisor_tell(PNR_FMT("STATUS=%s", text));
	service->logged = *health;
}

static void report_readiness(struct service *service)
{
	if (service->ready)
		supervisor_feed_watchdog();
	else if (service->keeper.holds_boot)
		supervisor_tell(MORE_TIME_TO_START);
	else
		service->ready = supervisor_tell("READY=1");
}

/* Puts a move that has been made since the last call into words. */
static bool find_move(struct service *service, char text[256])
{
	const struct pnr_keeper *keeper = &service->keeper;
	int64_t told = service->moves;

	if (!keeper->share.storage.standby[0])
		return false;

	PNR_AUTO(json) json_object *report = json_object_new_object();

	pnr_failover_describe(keeper->ctx, &keeper->share.storage, NULL, report);
	if (!pnr_json_get(report, "moves"))
		return false;
	service->moves = pnr_json_int(report, "moves");
	pnr_move_text(pnr_json_get(report, "last_move"), text);
	return service->moves > told &&
	       pnr_json_int(pnr_json_get(report, "last_move"), "time") >= service->began;
}

/* What comes right while the boot is waiting for it is no news. A move always is. */
static void queue_notification(struct service *service)
{
	struct pnr_health health = service->keeper.state.health;
	char move[256];

	if (!service->ready || health.state == PNR_STARTING)
		return;

	bool has_moved = find_move(service, move);

	if (has_moved) {
		pnr_log(service->keeper.ctx, LOG_NOTICE, "%s has %s", service->keeper.share.name,
			move);
		PNR_COPY(health.cause,
			 PNR_FMT("it has %s%s%s", move, health.cause[0] ? "; " : "", health.cause));
	}
	if (has_moved || (health.state != service->notified &&
			  (service->notified != PNR_STARTING || health.state != PNR_OK)))
		notifier_add(&service->notifier, &health, service->notified);
	service->notified = health.state;
}

static void follow_ha(struct service *service)
{
	struct pnr_health health = service->keeper.state.health;
	PNR_AUTO(text) struct pnr_text news = { 0 };

	if (!pnr_ha_follow(&service->ha, &service->keeper, &news))
		return;
	/* Every guest is named, so a long list takes several notifications. */
	for (const char *rest = pnr_text_string(&news); *rest; rest += strlen(health.cause)) {
		if (!PNR_COPY(health.cause, rest)) {
			char *last = strrchr(health.cause, ';') ?: strrchr(health.cause, ',');

			if (last)
				last[1] = '\0';
		}
		pnr_log(service->keeper.ctx, LOG_WARNING, "%s: %s", service->keeper.share.name,
			health.cause);
		notifier_add(&service->notifier, &health, health.state);
	}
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
			return pnr_keeper_hurry(&service->keeper);
	} while (!pnr_expired(due));
}

static int keep(const struct pnr_ctx *ctx, const char *id)
{
	static struct service service;
	struct pnr_error err;
	sigset_t hangup;

	/* A journal that has stopped reading loses lines, and does not stop the watch. */
	if (getenv("JOURNAL_STREAM"))
		fcntl(STDERR_FILENO, F_SETFL, fcntl(STDERR_FILENO, F_GETFL) | O_NONBLOCK);
	sigemptyset(&hangup);
	sigaddset(&hangup, SIGHUP);
	sigprocmask(SIG_BLOCK, &hangup, NULL);
	if (pnr_keeper_open(ctx, id, &service.keeper, &err) < 0)
		return fail(ctx, &err,
			    PNR_ERROR_IS(&err, PNR_E_TIMEOUT, PNR_E_SYSTEM) ? EX_OSERR : EX_CONFIG);

	enum pnr_boot_phase phase = pnr_systemd_phase(pnr_deadline_in(SYSTEMD_MS));

	service.keeper.holds_boot = phase == PNR_BOOTING || phase == PNR_PHASE_UNKNOWN;
	service.notifier.ctx = ctx;
	service.notifier.id = id;
	service.began = time(NULL);
	/* An outage that the last keeper has reported is no news. */
	service.notified = service.keeper.state.health.state;
	for (report_readiness(&service);;) {
		bool held_boot = service.keeper.holds_boot;
		pnr_deadline due = pnr_keeper_step(&service.keeper);

		log_health(&service);
		pnr_outage_follow(&service.outage, &service.keeper);
		follow_ha(&service);
		if (held_boot && !service.keeper.holds_boot &&
		    !pnr_state_is_usable(service.keeper.state.health.state))
			pnr_log(ctx, LOG_WARNING, "the boot goes on without %s", id);
		report_readiness(&service);
		queue_notification(&service);
		pause_until(&service, due, &hangup);
	}
}

/*
 * Only the keeper's unit has that variable. Without it, the link is wanted back whatever the keeper
 * does, unless a pattern such as 'pve-nfs-rdma*' has restarted the guard's unit too.
 */
static bool is_about_to_restart(const char *id)
{
	pnr_deadline deadline = pnr_deadline_in(SYSTEMD_MS);

	if (getenv("SERVICE_RESULT"))
		return !pnr_systemd_has_job(PNR_FMT(PNR_KEEPER_UNIT, id), "stop", deadline);
	return pnr_systemd_has_job(PNR_FMT(GUARD_UNIT, id), "restart", deadline);
}

int main(int argc, char **argv)
{
	PNR_AUTO(ctx) struct pnr_ctx *ctx = NULL;
	bool restoring = argc == 3 && pnr_equal(argv[1], "--restore-link");
	bool at_shutdown = argc == 3 && pnr_equal(argv[1], "--shutdown");
	struct pnr_error err;

	if ((argc != 2 && !restoring && !at_shutdown) || !pnr_id_is_valid(argv[argc - 1])) {
		fputs("usage: keeper [--restore-link | --shutdown] ID\n"
		      "systemd runs this as pve-nfs-rdma@ID.service.\n",
		      stderr);
		return 2;
	}
	if (pnr_ctx_new(NULL, &ctx) < 0)
		return EX_OSERR;
	pnr_ctx_set_log(ctx, supervisor_log, NULL);
	if (at_shutdown) {
		pnr_shutdown_watch(ctx, argv[2]);
		return EX_OK;
	}
	/* This runs both before a keeper starts and after it has ended, however that was. */
	pnr_keeper_sweep_fences(ctx);
	if (!restoring)
		return keep(ctx, argv[1]);
	if (is_about_to_restart(argv[2]))
		return EX_OK;
	return pnr_keeper_stopped(ctx, argv[2], &err) < 0 ? fail(ctx, &err, EX_OSERR) : EX_OK;
}
