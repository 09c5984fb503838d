#include "sync/attempt.h"

#include <sys/param.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "change/change.h"
#include "node/state-file.h"
#include "probe/probe.h"
#include "sync/remount.h"

#define FIRST_PAUSE_MS 10000
#define LONGEST_PAUSE_MS 300000
/* Repeating a remount that did not help would only take the storage away again and again. */
#define USELESS_PAUSE_MS (24 * 3600 * 1000)

/* A definition that was edited by hand has the same revision, but other settings. */
static json_object *load(const struct pnr_ctx *ctx, const struct pnr_definition *definition)
{
	PNR_AUTO(json) json_object *last = pnr_state_file_load(ctx, definition->id, PNR_SYNC_STATE);
	bool applies = last &&
		       pnr_json_int(last, "revision") == pnr_definition_revision(definition) &&
		       json_object_equal(pnr_json_get(last, "settings"),
					 pnr_definition_settings(definition));

	return applies ? PNR_TAKE(last) : NULL;
}

bool pnr_attempt_has_failed(const struct pnr_ctx *ctx, const struct pnr_definition *definition,
			    struct pnr_error *why, pnr_deadline *due)
{
	PNR_AUTO(json) json_object *last = load(ctx, definition);

	*due = pnr_json_int(last, "due");
	return pnr_json_error(last, "error", why);
}

/* @why is NULL after a success. */
static void remember(const struct pnr_ctx *ctx, const struct pnr_definition *definition,
		     const struct pnr_error *why, int64_t pause)
{
	PNR_AUTO(json) json_object *state = json_object_new_object();

	if (why) {
		pnr_log(ctx, LOG_WARNING, "%s does not follow its definition: %s: %s; %s",
			definition->id, why->what, why->cause, why->remedy);
		pnr_json_set_int(state, "revision", pnr_definition_revision(definition));
		pnr_json_set(state, "settings",
			     json_object_get(pnr_definition_settings(definition)));
		pnr_json_set_int(state, "pause", pause);
		pnr_json_set_int(state, "due", pnr_deadline_in(pause));
		pnr_json_set_error(state, "error", why);
	}
	pnr_state_file_save(ctx, definition->id, PNR_SYNC_STATE, state);
}

static int clean_up(const struct pnr_ctx *ctx, const char *id, struct pnr_error *err)
{
	struct pnr_request request = { (char *)id, .values[PNR_FLAG_THIS_NODE] = "1",
				       .origin = PNR_BY_SYNC };
	PNR_AUTO(json) json_object *result = NULL;

	return pnr_remove_report(ctx, &request, &result, err);
}

/*
 * The administrator has accepted this share on another node, and nobody is here to give a flag.
 * If the kernel fails too, the probe's error is the one that tells more.
 */
static int add(const struct pnr_ctx *ctx, const char *id, struct pnr_error *err)
{
	struct pnr_request request = { (char *)id, .origin = PNR_BY_SYNC };
	PNR_AUTO(json) json_object *result = NULL;

	request.values[PNR_FLAG_NO_REGISTER] = request.values[PNR_FLAG_ACCEPT_MAPPED_ROOT] = "1";

	int r = pnr_add_report(ctx, &request, &result, err);

	if (r == 0 || !pnr_probe_may_be_wrong(err) || pnr_probe_timed_out(r))
		return r;
	request.values[PNR_FLAG_IGNORE_PROBE] = "1";
	return pnr_add_report(ctx, &request, &result, &(struct pnr_error){ 0 }) == 0 ? 0 : r;
}

/* Fails if the node still needs the @action that it has just taken. */
static int check_outcome(const struct pnr_ctx *ctx, const struct pnr_definition *before,
			 enum pnr_sync_action action, struct pnr_error *err)
{
	PNR_AUTO(sync_view) struct pnr_sync_view view = { 0 };
	PNR_AUTO(standing) struct pnr_standing standing = { 0 };

	if (pnr_sync_view_read(ctx, &view, NULL) == 0)
		pnr_standing_find(&view, pnr_definitions_find(&view.definitions, before->id),
				  &standing);
	if (standing.action != action)
		return 0;
	return pnr_fail(err, EINVAL, PNR_E_NODE_DIFFERS, "the node cannot match the definition",
			pnr_text_string(&standing.detail),
			PNR_FMT("run 'pve-nfs-rdma doctor %s' there", before->id));
}

void pnr_attempt(const struct pnr_ctx *ctx, const struct pnr_definition *definition,
		 const struct pnr_standing *standing)
{
	PNR_AUTO(json) json_object *last = load(ctx, definition);
	int64_t pause = MIN(MAX(2 * pnr_json_int(last, "pause"), FIRST_PAUSE_MS), LONGEST_PAUSE_MS);
	bool remounts = standing->action == PNR_SYNC_REMOUNT;
	struct pnr_error fault;

	pnr_log(ctx, LOG_INFO, "%s must follow its definition: %s", definition->id,
		pnr_text_string(&standing->detail));

	int r = remounts ? pnr_sync_remount(ctx, definition->id,
					    pnr_text_string(&standing->together), &fault)
			 : (standing->action == PNR_SYNC_ADD ? add : clean_up)(ctx, definition->id,
									       &fault);

	if (remounts && r == -EALREADY)
		return;

	bool is_useless =
		r == -ENOEXEC ||
		(r == 0 && (r = check_outcome(ctx, definition, standing->action, &fault)) < 0);

	if (remounts && is_useless)
		pause = USELESS_PAUSE_MS;
	remember(ctx, definition, r < 0 ? &fault : NULL, pause);
}
