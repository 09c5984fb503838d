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
	/* What may be done to the guests is more urgent than any cause. */
	{ "other-nodes", pnr_check_other_nodes, MOUNT_POINT },

	{ "packages", pnr_check_packages, NODE, SYSFS },
	{ "module", pnr_check_module, NODE, RDMA | SYSFS },
	{ "adapter", pnr_check_adapter, NODE, RDMA | SYSFS },
	{ "providers", pnr_check_providers, NODE, RDMA | SYSFS, "adapter" },
	{ "ports", pnr_check_ports, NODE, RDMA | SYSFS, "adapter" },
	{ "host-name", pnr_check_host_name, NODE },
	{ "run-space", pnr_check_run_space, NODE },
	{ "fstab", pnr_check_fstab, NODE },
	{ "storage-cfg", pnr_check_storage_cfg, NODE },
	{ "plugin", pnr_check_plugin, NODE },
	{ "registration", pnr_check_registration, MOUNT_POINT },
	{ "nfsmount-conf", pnr_check_nfsmount_conf, MOUNT_POINT },

	{ "name", pnr_check_name, SERVER },
	{ "route", pnr_check_route, SERVER, SYSFS, "name" },
	{ "gid", pnr_check_gid, SERVER, RDMA, "ports,route" },
	{ "link", pnr_check_link, SERVER, RDMA, "gid" },
	{ "interface", pnr_check_interface, SERVER, RDMA, "gid" },
	{ "mtu", pnr_check_mtu, SERVER, RDMA, "gid" },
	{ "flow-control", pnr_check_flow_control, SERVER, RDMA | LIVE, "gid" },
	{ "fatal-routes", pnr_check_fatal_routes, SHARE, RDMA },
	{ "standby-ports", pnr_check_standby_ports, MOUNT_POINT, RDMA },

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
	{ "pnfs", pnr_check_pnfs, MOUNT_POINT, RDMA, "mounted" },
	{ "nconnect", pnr_check_nconnect, MOUNT_POINT, 0, "transport" },
	{ "answer", pnr_check_answer, MOUNT_POINT, LIVE, "mounted" },
	{ "locks", pnr_check_locks, MOUNT_POINT, LIVE, "answer" },
	{ "root-access", pnr_check_root_access, SHARE, LIVE, "answer" },
	{ "container-backups", pnr_check_container_backups, MOUNT_POINT, LIVE, "answer" },
	{ "standbys", pnr_check_standbys, MOUNT_POINT, RDMA },
	{ "hidden-files", pnr_check_hidden_files, MOUNT_POINT },
	{ "drift", pnr_check_drift, MOUNT_POINT, LIVE },
	{ "port-errors", pnr_check_port_errors, SERVER, RDMA, "gid" },
	{ "retransmissions", pnr_check_retransmissions, MOUNT_POINT, 0, "mounted" },
	{ "followers", pnr_check_followers, MOUNT_POINT, LIVE },
	{ "last-boot", pnr_check_last_boot, MOUNT_POINT, LIVE },
	{ "ha-errors", pnr_check_ha_errors, MOUNT_POINT },
	{ "adoption", pnr_check_adoption, NODE },
};

static void record(const struct check_context *context, const char *state, const char *seen,
		   const char *remedy)
{
	json_object *result = pnr_json_append(context->results, json_object_new_object());

	pnr_json_set_string(result, "id", context->id);
	pnr_json_set_string(result, "subject", context->subject);
	pnr_json_set_string(result, "state", state);
	pnr_json_set_string(result, "seen", seen);
	pnr_json_set_string(result, "remedy", remedy);
}

void pnr_check_pass(const struct check_context *context, const char *seen)
{
	record(context, "ok", seen, "");
}

void pnr_check_warn(const struct check_context *context, const char *seen, const char *remedy)
{
	record(context, "warning", seen, remedy);
}

void pnr_check_fail(const struct check_context *context, const char *seen, const char *remedy)
{
	record(context, "failed", seen, remedy);
	pnr_text_join(context->blocked, ",", context->id);
}

void pnr_check_fault(const struct check_context *context, bool grave, const char *seen,
		     const char *remedy)
{
	(grave ? pnr_check_fail : pnr_check_warn)(context, seen, remedy);
}

void pnr_check_fail_with(const struct check_context *context, const struct pnr_error *err)
{
	pnr_check_fail(context, PNR_FMT("%s: %s", err->what, err->cause), err->remedy);
}

void pnr_check_unknown(const struct check_context *context, const char *seen, const char *remedy)
{
	pnr_check_warn(context, seen, remedy);
	pnr_text_join(context->blocked, ",", context->id);
}

void pnr_check_skip(const struct check_context *context, const char *reason)
{
	record(context, "skipped", reason, "");
	pnr_text_join(context->blocked, ",", context->id);
}

static bool is_about_rdma(const struct check_context *context)
{
	return context->server ? context->server->storage.transport == PNR_RDMA
			       : context->doctor->wants_rdma;
}

/* All that others need of the node is its RDMA, which a share on TCP can do without. */
static bool is_blocked(const struct check_context *context, const char *id)
{
	return (is_about_rdma(context) && pnr_list_has(context->doctor->blocked.data, id)) ||
	       (context->server && pnr_list_has(context->server->blocked.data, id)) ||
	       (context->share && pnr_list_has(context->share->blocked.data, id));
}

static void run_on(const struct check *check, const struct check_context *context)
{
	char *needs = check->needs ? PNR_FMT("%s", check->needs) : NULL;

	if ((check->traits & RDMA) && !is_about_rdma(context))
		return;
	if ((check->traits & LIVE) && context->ctx->offline)
		return pnr_check_skip(context, "--root touches no server, mount or systemd");
	if ((check->traits & SYSFS) && !context->doctor->has_sysfs)
		return pnr_check_skip(context, "there is no /sys to read");
	for (const char *needed; (needed = strsep(&needs, ","));)
		if (is_blocked(context, needed))
			return pnr_check_skip(context, PNR_FMT("it needs the check '%s'", needed));
	pnr_log(context->ctx, LOG_DEBUG, "checking %s of %s", check->id, context->subject);
	check->run(context);
}

static void run_check(const struct check *check, struct doctor_state *doctor, json_object *results)
{
	struct check_context context = { doctor->ctx, doctor, .id = check->id, .results = results };

	if (check->scope == NODE) {
		context.subject = "node";
		context.blocked = &doctor->blocked;
		run_on(check, &context);
	} else if (check->scope == SERVER) {
		PNR_EACH(server, &doctor->servers) {
			context.server = server;
			context.subject = server->storage.server;
			context.blocked = &server->blocked;
			run_on(check, &context);
		}
	} else {
		PNR_EACH(share, &doctor->shares) {
			context.share = share;
			context.server = share->server;
			context.subject = share->name;
			context.blocked = &share->blocked;
			if (check->scope == SHARE || share->known)
				run_on(check, &context);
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
	json_object *failure = first_in_state(results, "failed");

	/* Among mere warnings, the one that ends several others comes first. */
	PNR_JSON_EACH(result, results)
		if (!failure && pnr_equal(pnr_json_string(result, "id"), "adoption"))
			return result;
	return failure ?: first_in_state(results, "warning");
}

int pnr_doctor_report(const struct pnr_ctx *ctx, const char *target, json_object **ret,
		      struct pnr_error *err)
{
	PNR_AUTO(doctor) struct doctor_state doctor = { .ctx = ctx };
	PNR_AUTO(json) json_object *report = json_object_new_object();
	PNR_AUTO(json) json_object *results = json_object_new_array();
	int r = report && results ? pnr_doctor_open(&doctor, target, err) : pnr_fail_memory(err);

	if (r < 0)
		return r;
	pnr_counters_begin(&doctor);
	for (size_t i = 0; i < PNR_COUNT(checks); i++)
		run_check(&checks[i], &doctor, results);
	PNR_JSON_EACH(result, results)
		pnr_json_delete(result, DOCTOR_LINE);
	pnr_json_set_bool(report, "ok", !first_in_state(results, "failed"));
	pnr_json_set(report, "checks", PNR_TAKE(results));
	*ret = PNR_TAKE(report);
	return 0;
}
