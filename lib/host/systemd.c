#include "host/systemd.h"

#include <systemd/sd-bus.h>
#include <systemd/sd-daemon.h>

#include "base/cleanup.h"

#define SERVICE "org.freedesktop.systemd1"
#define MANAGER_PATH "/org/freedesktop/systemd1"
#define MANAGER SERVICE ".Manager"
#define UNIT SERVICE ".Unit"
/* After a question has timed out, others fail at once for so long, or the waits would add up. */
#define SILENCE_MS 5000
#define JOB_MS 120000

static pnr_deadline silent_until;

struct connection {
	pnr_deadline deadline;
	sd_bus *bus;
	sd_bus_error error;
	sd_bus_message *reply;
};

static void pnr_drop_connection(struct connection *connection)
{
	sd_bus_message_unref(connection->reply);
	sd_bus_error_free(&connection->error);
	sd_bus_close_unref(connection->bus);
}

/* Handles one message, or waits for one until the deadline. */
static int process(const struct connection *connection)
{
	int r = pnr_expired(connection->deadline) ? -ETIMEDOUT
						  : sd_bus_process(connection->bus, NULL);

	if (r == 0)
		r = sd_bus_wait(connection->bus, 1000ULL * pnr_time_left(connection->deadline));
	return r == -EINTR ? 0 : r;
}

/* Root talks to systemd directly, as systemctl does: that also works while dbus is stopping. */
static int open_bus(struct connection *connection)
{
	int r = sd_booted() > 0 ? 0 : -EHOSTDOWN;

	if (r >= 0 && geteuid() != 0) {
		r = sd_bus_open_system(&connection->bus);
	} else if (r >= 0) {
		r = sd_bus_new(&connection->bus);
		if (r >= 0)
			r = sd_bus_set_address(connection->bus, "unix:path=/run/systemd/private");
		if (r >= 0)
			r = sd_bus_start(connection->bus);
	}
	return r;
}

/* Comes before each call. Left to sd-bus, the handshake would wait 90 s for a busy systemd. */
static int prepare_call(struct connection *connection)
{
	int r = connection->bus ? 0 : open_bus(connection);

	while (r >= 0 && sd_bus_is_ready(connection->bus) <= 0)
		r = process(connection);
	connection->reply = sd_bus_message_unref(connection->reply);
	return r < 0 ? r
		     : sd_bus_set_method_call_timeout(
			       connection->bus, 1000ULL * pnr_time_left(connection->deadline) + 1);
}

/* Reads a value of a basic type into @ret, until the next call. Any other stays in the reply. */
static int ask(struct connection *connection, const char *path, const char *interface,
	       const char *name, const char *type, void *ret)
{
	if (!pnr_expired(silent_until))
		return -ETIMEDOUT;

	int r = prepare_call(connection);

	if (r >= 0)
		r = sd_bus_get_property(connection->bus, SERVICE, path, interface, name,
					&connection->error, &connection->reply, type);
	if (r == -ETIMEDOUT)
		silent_until = pnr_deadline_in(SILENCE_MS);
	return r < 0 || !ret ? r : sd_bus_message_read_basic(connection->reply, *type, ret);
}

static int fail(const struct connection *connection, int r, const char *what, struct pnr_error *err)
{
	if (r == -EHOSTDOWN)
		return pnr_fail(err, EHOSTDOWN, PNR_E_NO_SYSTEMD, what, "systemd does not run here",
				"run this on the node itself, or prepare an image with --root");
	if (r == -ETIMEDOUT)
		return pnr_fail(err, ETIMEDOUT, PNR_E_SYSTEMD, what,
				"systemd did not answer in time",
				"see 'journalctl -e _PID=1' for what keeps it busy, then run the "
				"same command again");
	return pnr_fail(err, EIO, PNR_E_SYSTEMD, what,
			connection->error.message ? connection->error.message : strerror(-r),
			"see 'systemctl status' and 'journalctl -e'");
}

enum pnr_boot_phase pnr_systemd_phase(pnr_deadline deadline)
{
	PNR_AUTO(connection) struct connection connection = { deadline };
	const char *state = "";
	int r = ask(&connection, MANAGER_PATH, MANAGER, "SystemState", "s", &state);

	if (r == -ETIMEDOUT)
		return PNR_PHASE_UNKNOWN;
	if (pnr_equal(state, "stopping"))
		return PNR_SHUTTING_DOWN;
	return pnr_list_has("initializing,starting", state) ? PNR_BOOTING : PNR_BOOTED;
}

int pnr_systemd_reload(const struct pnr_ctx *ctx, struct pnr_error *err)
{
	PNR_AUTO(connection) struct connection connection = { pnr_deadline_in(JOB_MS) };
	int r = prepare_call(&connection);

	pnr_log(ctx, LOG_DEBUG, "systemctl daemon-reload");
	if (r >= 0)
		r = sd_bus_call_method(connection.bus, SERVICE, MANAGER_PATH, MANAGER, "Reload",
				       &connection.error, NULL, "");
	return r < 0 ? fail(&connection, r, "cannot reload systemd", err) : 0;
}

struct job {
	const char *path;
	char result[32];
};

static int note_result(sd_bus_message *signal, void *data, sd_bus_error *error)
{
	struct job *job = data;
	const char *path, *result;

	(void)error;
	if (sd_bus_message_read(signal, "uoss", NULL, &path, NULL, &result) > 0 &&
	    pnr_equal(path, job->path))
		PNR_COPY(job->result, result);
	return 0;
}

static int run_job(const char *method, const char *unit, const char *what, struct pnr_error *err)
{
	PNR_AUTO(connection) struct connection connection = { pnr_deadline_in(JOB_MS) };
	struct job job = { 0 };
	int r = prepare_call(&connection);

	if (r >= 0)
		r = sd_bus_match_signal(connection.bus, NULL, NULL, MANAGER_PATH, MANAGER,
					"JobRemoved", note_result, &job);
	if (r >= 0)
		r = sd_bus_call_method(connection.bus, SERVICE, MANAGER_PATH, MANAGER, method,
				       &connection.error, &connection.reply, "ss", unit, "replace");
	if (r >= 0)
		r = sd_bus_message_read(connection.reply, "o", &job.path);
	while (r >= 0 && !job.result[0])
		r = process(&connection);
	if (r < 0)
		return fail(&connection, r, what, err);
	if (!pnr_equal(job.result, "done"))
		return pnr_fail(err, EIO, PNR_E_SYSTEMD, what,
				PNR_FMT("systemd's job ended as '%s'", job.result),
				PNR_FMT("see 'journalctl -e -u %s'", unit));
	return 0;
}

int pnr_systemd_start(const struct pnr_ctx *ctx, const char *unit, struct pnr_error *err)
{
	pnr_log(ctx, LOG_DEBUG, "systemctl start %s", unit);
	return run_job("StartUnit", unit, PNR_FMT("cannot start %s", unit), err);
}

int pnr_systemd_stop(const struct pnr_ctx *ctx, const char *unit, struct pnr_error *err)
{
	pnr_log(ctx, LOG_DEBUG, "systemctl stop %s", unit);
	return run_job("StopUnit", unit, PNR_FMT("cannot stop %s", unit), err);
}

/* Asking makes systemd load the unit. */
static int ask_unit(struct connection *connection, const char *unit, const char *name,
		    const char *type, void *ret)
{
	PNR_AUTO(free) char *path = NULL;
	int r = sd_bus_path_encode(MANAGER_PATH "/unit", unit, &path);

	return r < 0 ? r : ask(connection, path, UNIT, name, type, ret);
}

int pnr_systemd_state(const char *unit, pnr_deadline deadline, struct pnr_unit_state *ret,
		      struct pnr_error *err)
{
	PNR_AUTO(connection) struct connection connection = { deadline };
	const char *loading = "", *activity = "";
	int r = ask_unit(&connection, unit, "LoadState", "s", &loading);

	ret->installed = pnr_list_has("loaded,masked", loading);
	if (r >= 0)
		r = ask_unit(&connection, unit, "ActiveState", "s", &activity);
	ret->running = pnr_list_has("active,activating,reloading", activity);
	ret->stopping = pnr_equal(activity, "deactivating");
	return r < 0 ? fail(&connection, r, PNR_FMT("cannot ask about %s", unit), err) : 0;
}

bool pnr_systemd_has_job(const char *unit, const char *wanted, pnr_deadline deadline)
{
	PNR_AUTO(connection) struct connection connection = { deadline };
	const char *path, *type = "";
	uint32_t job;

	/* The path is copied, as the next question frees the reply that holds it. */
	return ask_unit(&connection, unit, "Job", "(uo)", NULL) >= 0 &&
	       sd_bus_message_read(connection.reply, "(uo)", &job, &path) > 0 && job &&
	       ask(&connection, PNR_FMT("%s", path), SERVICE ".Job", "JobType", "s", &type) >= 0 &&
	       pnr_equal(type, wanted);
}

int pnr_systemd_times(const char *unit, pnr_deadline deadline, struct pnr_unit_times *ret,
		      struct pnr_error *err)
{
	PNR_AUTO(connection) struct connection connection = { deadline };
	uint64_t calendar = 0;
	int r = ask_unit(&connection, unit, "InactiveExitTimestampMonotonic", "t", &ret->began);

	if (r >= 0)
		r = ask_unit(&connection, unit, "ActiveEnterTimestampMonotonic", "t", &ret->ready);
	if (r >= 0)
		r = ask_unit(&connection, unit, "ActiveExitTimestampMonotonic", "t", &ret->stopped);
	if (r >= 0)
		r = ask_unit(&connection, unit, "InactiveExitTimestamp", "t", &calendar);
	ret->began_at = (int64_t)(calendar / 1000000);
	return r < 0 ? fail(&connection, r, PNR_FMT("cannot ask about %s", unit), err) : 0;
}

int pnr_systemd_wants(const char *unit, const char *other, pnr_deadline deadline,
		      struct pnr_error *err)
{
	PNR_AUTO(connection) struct connection connection = { deadline };
	const char *name;
	int r = ask_unit(&connection, unit, "Wants", "as", NULL);

	if (r >= 0)
		r = sd_bus_message_enter_container(connection.reply, 'a', "s");
	while (r >= 0 && (r = sd_bus_message_read(connection.reply, "s", &name)) > 0)
		if (pnr_equal(name, other))
			return 1;
	return r < 0 ? fail(&connection, r, PNR_FMT("cannot ask about %s", unit), err) : 0;
}
