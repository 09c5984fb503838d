#include "base/path.h"
#include "cmd/stanza/stanza.h"
#include "pve-config/pmxcfs.h"

static int resolve(const struct pnr_ctx *ctx, const void *path, struct pnr_text *ret)
{
	char resolved[PATH_MAX];

	(void)ctx;
	if (!realpath(path, resolved))
		return -errno;
	pnr_text_printf(ret, "%s", resolved);
	return 0;
}

/* The file may lie in /etc/pve, under any name. */
static int resolve_given(const struct pnr_ctx *ctx, const char *given, bool may_create,
			 char file[PATH_MAX], struct pnr_error *err)
{
	struct pnr_pmxcfs_call call = { PNR_FMT("cannot read %s", given), resolve, given };
	PNR_AUTO(text) struct pnr_text resolved = { 0 };
	int r = 0;

	/* A pipe has no path that could be resolved. */
	if (pnr_path_is_descriptor(given))
		resolve(ctx, given, &resolved);
	else
		r = pnr_pmxcfs_run(ctx, call, &resolved, err);
	pnr_copy(file, PATH_MAX, resolved.length ? resolved.data : given);
	return r == -ENOENT && may_create && given[0] ? 0 : r;
}

static int locate(const struct cli_call *call, bool may_create, char file[PATH_MAX],
		  struct pnr_error *err)
{
	const char *given = cli_value(call, "file");

	if (given && cli_value(call, "root"))
		return pnr_fail(err, EINVAL, PNR_E_USAGE, "cannot use both --file and --root",
				"each names the file to work on", "leave one out");

	int r = given ? resolve_given(call->ctx, given, may_create, file, err) : 0;

	if (r < 0)
		return r;
	/* However it is named, the node's own file needs the cluster lock. */
	if (pnr_equal(file, PNR_CONFIG_PATH))
		file[0] = '\0';
	return file[0] ? 0 : pnr_pmxcfs_state(call->ctx, &(struct pnr_pmxcfs){ 0 }, err);
}

int target_load(const struct cli_call *call, bool may_create, struct target *target,
		struct pnr_error *err)
{
	const char *given = cli_value(call, "pve-version");
	pnr_pve_version version = 0;

	if (given && !pnr_pve_version_parse(given, &version))
		return pnr_fail(err, EINVAL, PNR_E_USAGE,
				PNR_FMT("cannot use '%s' for --pve-version", given),
				"it is not a version", "write it like 8.3.8");

	int r = locate(call, may_create, target->file, err);

	if (r < 0)
		return r;
	if (target->file[0])
		return pnr_config_load_file(call->ctx, target->file,
					    given ? version : pnr_pve_installed(call->ctx),
					    &target->text, &target->config, err);
	r = pnr_config_load(call->ctx, &target->text, &target->config, err);
	return r == 0 && given ? pnr_config_parse(&target->text, version, &target->config, err) : r;
}

int target_update(const struct cli_call *call, const struct target *target,
		  pnr_config_change_fn *change, void *data, struct pnr_error *err)
{
	if (!target->file[0])
		return pnr_config_update(call->ctx, change, data, err);
	return pnr_config_update_file(call->ctx, target->file, target->config.version, change, data,
				      err);
}

void pnr_drop_target(struct target *target)
{
	pnr_drop_config(&target->config);
	pnr_drop_text(&target->text);
}

void warn_if_misread(const struct cli_call *call, const struct pnr_config *config,
		     json_object *result)
{
	json_object *warnings = pnr_json_set(result, "warnings", json_object_new_array());
	struct pnr_error found;

	if (pnr_config_check(config, &found) == 0)
		return;

	const char *warning = PNR_FMT("%s: %s; %s", found.what, found.cause, found.remedy);

	pnr_log(call->ctx, LOG_WARNING, "%s", warning);
	pnr_json_append(warnings, pnr_json_text(warning));
}
