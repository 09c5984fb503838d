/* A new source that would leave the nodes with two versions of one storage's files. */
#include "base/array.h"
#include "change/marker.h"
#include "change/validate.h"
#include "cluster/report.h"

#define WHAT(plan)                                                                                 \
	PNR_FMT("cannot use %s for the storage '%s'", PNR_SOURCE(&(plan)->want.storage),           \
		(plan)->want.storage.id)

static int refuse(const struct pnr_plan *plan, const char *remedy, struct pnr_error *err)
{
	return pnr_fail(
		err, ENOMEDIUM, PNR_E_WRONG_SHARE, WHAT(plan),
		PNR_FMT("it does not show the files that %s shows", plan->now.mount->source),
		remedy);
}

/* A node that would not take up the new source, or NULL. */
static const char *node_with_own_source(const struct pnr_plan *plan)
{
	PNR_EACH(member, &plan->node->members) {
		const char *own = pnr_json_string(
			pnr_definition_exception(plan->now.definition, member->name), "source");

		if (*own && !pnr_equal(own, PNR_SOURCE(&plan->want.storage)))
			return member->name;
	}
	return NULL;
}

/* Another node on which the present source works, or NULL. */
static const char *node_that_can_compare(const struct pnr_plan *plan)
{
	PNR_EACH(member, &plan->node->members) {
		json_object *report = pnr_json_get(plan->now.reports, member->name);
		json_object *storage = pnr_report_storage(report, plan->request->id);

		if (!member->self && member->online && pnr_json_bool(report, "running") &&
		    pnr_equal(pnr_json_string(storage, "state"), "ok"))
			return member->name;
	}
	return NULL;
}

/* 1 if @path shows what the live mount shows, 0 if not, and less if that cannot be told. */
static int shows_live_files(const struct pnr_plan *plan, const char *path)
{
	return plan->now.mount ? pnr_sentinel_shows(plan, path, plan->want.storage.path,
						    pnr_plan_base(plan))
			       : -ENOENT;
}

/* The nodes follow one by one, or not at all, and a copy has the marker too. */
static int check_move(const struct pnr_plan *plan, const char *path, struct pnr_error *err)
{
	const char *staying = node_with_own_source(plan), *able = node_that_can_compare(plan);
	bool moves_guests = plan->now.share->dependents.guests.count &&
			    !pnr_request_has(plan->request, PNR_FLAG_ACCEPT_SHARE);
	int shows = staying || moves_guests ? shows_live_files(plan, path) : 1;

	if (shows == 0 && staying)
		return refuse(plan,
			      PNR_FMT("%s has a source of its own, and would stay on the old "
				      "files; first run 'pve-nfs-rdma add %s --follow' there",
				      staying, plan->request->id),
			      err);
	if (shows == 0)
		return refuse(plan,
			      "check the server and the export; to move to a copy, shut down the "
			      "storage's guests on every node, bring the copy up to date, and give "
			      "--accept-share",
			      err);
	if (shows < 0 && able && !pnr_storage_is_read_only(&plan->want.storage))
		return pnr_fail(err, ENOMEDIUM, PNR_E_WRONG_SHARE, WHAT(plan),
				"this node cannot compare it with the share that is in use",
				PNR_FMT("run the same command on %s", able));
	return 0;
}

int pnr_validate_source(const struct pnr_plan *plan, const char *path, struct pnr_error *err)
{
	if (plan->request->origin == PNR_BY_SET)
		return pnr_equal(PNR_SOURCE(&plan->want.storage), PNR_SOURCE(&plan->now.base))
			       ? 0
			       : check_move(plan, path, err);
	/* A storage that is being adopted has no marker yet, but its live mount is the right data.
	 */
	if (plan->want.adopting && !pnr_request_has(plan->request, PNR_FLAG_ACCEPT_SHARE) &&
	    shows_live_files(plan, path) == 0)
		return refuse(plan, "check the server and the export, or leave the source out",
			      err);
	return 0;
}
