#include "doctor/doctor.h"

#include "doctor/check.h"

enum scope {
	NODE,
	SERVER,
	SHARE,
	MOUNT_POINT, /* a share that this node mounts, or should */
};

enum trait {
	RDMA = 1,  /* pointless for TCP */
	SYSFS = 2, /* under a root, needs a /sys there */
	LIVE = 4,  /* asks a server, a mount or systemd, so never under a root */
};

/* Causes come before their effects, so that the first failure is the one to mend. */
static const struct check {
	const char *id;
	pnr_check_fn *run;
	enum scope scope;
	unsigned traits;
	const char *needs;
} checks[] = {
	{ "packages", pnr_check_packages, NODE, SYSFS },
	{ "module", pnr_check_module, NODE, RDMA | SYSFS },
	{ "adapter", pnr_check_adapter, NODE, RDMA | SYSFS },
	{ "providers", pnr_check_providers, NODE, RDMA | SYSFS, "adapter" },
	{ "ports", pnr_check_ports, NODE, RDMA | SYSFS, "adapter" },
	{ "host-name", pnr_check_host_name, NODE },
	{ "fstab", pnr_check_fstab, NODE },
	{ "storage-cfg", pnr_check_storage_cfg, NODE },
	{ "nfsmount-conf", pnr_check_nfsmount_conf, MOUNT_POINT },

	{ "name", pnr_check_name, SERVER },
	{ "route", pnr_check_route, SERVER, SYSFS, "name" },
	{ "gid", pnr_check_gid, SERVER, RDMA, "ports,route" },
	{ "link", pnr_check_link, SERVER, RDMA, "gid" },
	{ "interface", pnr_check_interface, SERVER, RDMA, "gid" },
	{ "mtu", pnr_check_mtu, SERVER, RDMA, "gid" },
	{ "flow-control", pnr_check_flow_control, SERVER, RDMA | LIVE, "gid" },

	{ "listener", pnr_check_listener, SERVER, LIVE, "providers,route,link" },
	{ "version", pnr_check_version, SHARE, LIVE, "listener" },
	{ "frames", pnr_check_frames, SHARE, LIVE, "version" },
	{ "export", pnr_check_export, SHARE, LIVE, "frames" },

	{ "options", pnr_check_options, MOUNT_POINT },
	{ "guard", pnr_check_guard, NODE },
	{ "ordering", pnr_check_ordering, MOUNT_POINT },
	{ "keeper", pnr_check_keeper, MOUNT_POINT, LIVE },

	{ "mounted", pnr_check_mounted, MOUNT_POINT, SYSFS },
	{ "transport", pnr_check_transport, MOUNT_POINT, 0, "mounted" },
	{ "nconnect", pnr_check_nconnect, MOUNT_POINT, 0, "transport" },
	{ "answer", pnr_check_answer, MOUNT_POINT, LIVE, "export,mounted" },
	{ "root-access", pnr_check_root_access, SHARE, LIVE, "export,answer" },
	{ "container-backups", pnr_check_container_backups, MOUNT_POINT, LIVE, "answer" },
	{ "hidden-files", pnr_check_hidden_files, MOUNT_POINT },
	{ "port-errors", pnr_check_port_errors, SERVER, RDMA, "gid" },
	{ "retransmissions", pnr_check_retransmissions, MOUNT_POINT, 0, "mounted" },
	{ "last-boot", pnr_check_last_boot, MOUNT_POINT, LIVE },
};

static void record(const struct visit *visit, const char *state, const char *seen,
		   const char *remedy)
{
	json_object *result = pnr_json_append(visit->results, json_object_new_object());

	pnr_json_set_string(result, "id", visit->id);
	pnr_json_set_string(result, "subject", visit->subject);
	pnr_json_set_string(result, "state", state);
	pnr_json_set_string(result, "seen", seen);
	pnr_json_set_string(result, "remedy", remedy);
}

void pnr_visit_pass(const struct visit *visit, const char *seen)
{
	record(visit, "ok", seen, "");
}

void pnr_visit_warn(const struct visit *visit, const char *seen, const char *remedy)
{
	record(visit, "warning", seen, remedy);
}

void pnr_visit_fail(const struct visit *visit, const char *seen, const char *remedy)
{
	record(visit, "failed", seen, remedy);
	pnr_text_join(visit->blocked, ",", visit->id);
}

void pnr_visit_fail_with(const struct visit *visit, const struct pnr_error *err)
{
	pnr_visit_fail(visit, PNR_FMT("%s: %s", err->what, err->cause), err->remedy);
}

void pnr_visit_skip(const struct visit *visit, const char *reason)
{
	record(visit, "skipped", reason, "");
	pnr_text_join(visit->blocked, ",", visit->id);
}

static bool is_about_rdma(const struct visit *visit)
{
	return visit->server ? visit->server->storage.transport == PNR_RDMA
			     : visit->exam->wants_rdma;
}

/* All that others need of the node is its RDMA, which a share on TCP can do without. */
static bool is_blocked(const struct visit *visit, const char *id)
{
	return (is_about_rdma(visit) && pnr_list_has(visit->exam->blocked.data, id)) ||
	       (visit->server && pnr_list_has(visit->server->blocked.data, id)) ||
	       (visit->share && pnr_list_has(visit->share->blocked.data, id));
}

static void run_on(const struct check *check, const struct visit *visit)
{
	char *needs = check->needs ? PNR_FMT("%s", check->needs) : NULL;

	if ((check->traits & RDMA) && !is_about_rdma(visit))
		return;
	if ((check->traits & LIVE) && visit->ctx->offline)
		return pnr_visit_skip(visit, "--root touches no server, mount or systemd");
	if ((check->traits & SYSFS) && !visit->exam->has_sysfs)
		return pnr_visit_skip(visit, "there is no /sys to read");
	for (const char *needed; (needed = strsep(&needs, ","));)
		if (is_blocked(visit, needed))
			return pnr_visit_skip(visit, PNR_FMT("it needs the check '%s'", needed));
	pnr_log(visit->ctx, LOG_DEBUG, "checking %s of %s", check->id, visit->subject);
	check->run(visit);
}

static void run_check(const struct check *check, struct exam *exam, json_object *results)
{
	struct visit visit = { exam->ctx, exam, .id = check->id, .results = results };

	if (check->scope == NODE) {
		visit.subject = "node";
		visit.blocked = &exam->blocked;
		run_on(check, &visit);
	} else if (check->scope == SERVER) {
		PNR_EACH(server, &exam->servers) {
			visit.server = server;
			visit.subject = server->storage.server;
			visit.blocked = &server->blocked;
			run_on(check, &visit);
		}
	} else {
		PNR_EACH(share, &exam->shares) {
			visit.share = share;
			visit.server = share->server;
			visit.subject = share->name;
			visit.blocked = &share->blocked;
			if (check->scope == SHARE || share->origin != EXAM_ARGUMENT)
				run_on(check, &visit);
		}
	}
}

static json_object *first_in_state(json_object *results, const char *state)
{
	PNR_JSON_EACH(result, results)
		if (pnr_equal(pnr_json_string(result, "state"), state))
			return result;
	return NULL;
}

json_object *pnr_doctor_first_cause(json_object *report)
{
	json_object *results = pnr_json_get(report, "checks");

	return first_in_state(results, "failed") ?: first_in_state(results, "warning");
}

int pnr_doctor_report(const struct pnr_ctx *ctx, const char *target, json_object **ret,
		      struct pnr_error *err)
{
	PNR_AUTO(exam) struct exam exam = { .ctx = ctx };
	PNR_AUTO(json) json_object *report = json_object_new_object();
	PNR_AUTO(json) json_object *results = json_object_new_array();
	int r = report && results ? pnr_exam_open(&exam, target, err) : pnr_fail_memory(err);

	if (r < 0)
		return r;
	pnr_counters_begin(&exam);
	for (size_t i = 0; i < PNR_COUNT(checks); i++)
		run_check(&checks[i], &exam, results);
	pnr_json_set_bool(report, "ok", !first_in_state(results, "failed"));
	pnr_json_set(report, "checks", PNR_TAKE(results));
	*ret = PNR_TAKE(report);
	return 0;
}
