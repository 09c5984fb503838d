/* Settings that add refuses. */
#include "change/internal.h"

#include <sys/utsname.h>

#include "base/standby.h"
#include "fstab-gen/entry.h"
#include "fstab-gen/review.h"
#include "ha/decide.h"

#define VOLUME_CHAIN "snapshot-as-volume-chain"

/* A storage in a directory of the share uses the same mount, and so gets the same options. */
static const struct pnr_stanza *holder_of(const struct pnr_plan *plan, const char *types)
{
	if (pnr_stanza_holds(plan->want.stanza, types))
		return plan->want.stanza;
	PNR_EACH(inner, &plan->now.share->dependents.storages)
		if (pnr_stanza_holds(*inner, types))
			return *inner;
	return NULL;
}

static int check_options(const struct pnr_plan *plan)
{
	const struct pnr_stanza *disks = holder_of(plan, PNR_GUEST_DISKS);
	const struct pnr_stanza *written = holder_of(plan, PNR_GUEST_DISKS ",backup");

	if (disks && pnr_options_fail_io(plan->want.storage.options))
		return pnr_plan_refuse(
			plan, EINVAL, PNR_E_SOFT_MOUNT,
			"with soft, softerr or fatal_neterrors, writes fail in an outage, which "
			"corrupts guest disks",
			disks == plan->want.stanza
				? "give --options without them, or --content without guest disks"
				: PNR_FMT("give --options without them, since the storage '%s' "
					  "keeps guest disks on this share",
					  disks->id));
	if (written && pnr_plan_is_read_only(plan))
		return pnr_plan_refuse(
			plan, EROFS, PNR_E_READ_ONLY,
			"the share is read-only, but guest disks and backups need writing",
			written == plan->want.stanza
				? "export and mount it with rw, or give --content iso,vztmpl"
				: PNR_FMT("export and mount it with rw, since the storage '%s' "
					  "writes to this share",
					  written->id));
	if (plan->want.storage.standby[0] && plan->want.kind == PNR_PVE_NFS)
		return pnr_plan_refuse(
			plan, EINVAL, PNR_E_CANNOT_MOVE,
			"a storage of the type nfs has no keeper, which would move it",
			"leave out --type nfs, or give --standby ''");

	struct utsname system;
	const char *kernel = !plan->ctx->offline && uname(&system) == 0 ? system.release : NULL;

	return pnr_storage_check_standby(&plan->want.storage, plan->err)
		       ?: pnr_ha_check_setting(&plan->want.storage, kernel, plan->err);
}

static int check_volume_chain(const struct pnr_plan *plan)
{
	if (!plan->now.stanza || !plan->now.share->dependents.guests.count ||
	    pnr_stanza_says(plan->now.stanza, VOLUME_CHAIN, "1") ==
		    pnr_stanza_says(plan->want.stanza, VOLUME_CHAIN, "1"))
		return 0;
	return pnr_plan_refuse(
		plan, EBUSY, PNR_E_IN_USE,
		PNR_FMT(VOLUME_CHAIN " decides how the snapshots of %s are read",
			PNR_GUEST_NAME(plan->now.share->dependents.guests.items->guest)),
		"leave --" VOLUME_CHAIN " out, or move the guests' disks away first");
}

bool pnr_shares_disk_folder(const struct pnr_plan *plan, const struct pnr_stanza *other)
{
	char ours[512], theirs[512];

	if (pnr_equal(other->id, plan->id) || !pnr_stanza_holds(other, PNR_GUEST_DISKS) ||
	    !pnr_stanza_holds(plan->want.stanza, PNR_GUEST_DISKS))
		return false;
	pnr_content_folder("images", pnr_stanza_get(plan->want.stanza, "content-dirs"), ours,
			   sizeof(ours));
	pnr_content_folder("images", pnr_stanza_get(other, "content-dirs"), theirs, sizeof(theirs));
	return pnr_equal(ours, theirs);
}

int pnr_refuse_disk_folder(const struct pnr_plan *plan, const struct pnr_stanza *other)
{
	return pnr_plan_refuse(
		plan, EEXIST, PNR_E_FOLDER_IN_USE,
		PNR_FMT("the storage '%s' keeps guest disks in %s, and Proxmox VE would see each "
			"disk twice and could delete it as unused",
			other->id, PNR_SOURCE(&plan->want.storage)),
		pnr_stanza_is_ours(other)
			? "use another export, or a directory inside it"
			: PNR_FMT("use another export or a directory inside it, or convert that "
				  "storage with 'pve-nfs-rdma add %s --adopt'",
				  other->id));
}

static int check_disk_folders(const struct pnr_plan *plan)
{
	/* Storages that already share a folder are no worse for being adopted or mounted. */
	if (pnr_stanza_holds(plan->now.stanza, PNR_GUEST_DISKS))
		return 0;
	PNR_EACH(stanza, &plan->node->config) {
		const struct pnr_share *share =
			pnr_index_get(&plan->node->shares_by_path, pnr_stanza_get(stanza, "path"));

		if (share && pnr_same_host(share->storage.server, plan->want.storage.server) &&
		    pnr_equal(share->storage.export, plan->want.storage.export) &&
		    pnr_shares_disk_folder(plan, stanza))
			return pnr_refuse_disk_folder(plan, stanza);
	}
	return 0;
}

/* Those guests would find other disks, or none, when they next start or migrate. */
static int check_hidden_disks(const struct pnr_plan *plan)
{
	const struct pnr_dependents *dependents = &plan->now.share->dependents;
	bool may_be_mounted = plan->now.mount || (plan->ctx->offline && plan->now.line);

	if (may_be_mounted || !plan->now.underlying.files ||
	    !(plan->now.activity.guests.length ||
	      (plan->want.adopting && dependents->guests.count)))
		return 0;
	return pnr_plan_refuse(
		plan, EBUSY, PNR_E_IN_USE,
		PNR_FMT("%s uses that storage, and the share would hide the local files in %s",
			PNR_GUEST_NAME(dependents->guests.items->guest), plan->want.storage.path),
		"stop its guests, and move those files to the server first");
}

int pnr_check_node_names(const struct pnr_plan *plan, struct pnr_error *err)
{
	const struct pnr_members *members = &plan->node->members;

	/* An image, or a node that is yet to join, does not know its cluster. */
	if (members->count < 2 && (!plan->want.registering || plan->ctx->offline))
		return 0;
	return pnr_members_check(members, pnr_request_get(plan->request, PNR_FLAG_NODES), err);
}

/* One name may be that of a node which joins later. But with no member, no guest could start. */
static int check_nodes(const struct pnr_plan *plan)
{
	if (pnr_members_any(&plan->node->members, pnr_request_get(plan->request, PNR_FLAG_NODES)))
		return 0;
	return pnr_check_node_names(plan, plan->err);
}

int pnr_validate_settings(struct pnr_plan *plan)
{
	int r = check_nodes(plan) ?: check_options(plan) ?: check_volume_chain(plan);

	return r ?: check_hidden_disks(plan) ?: check_disk_folders(plan);
}

int pnr_validate_line(struct pnr_plan *plan)
{
	PNR_AUTO(text) struct pnr_text line = { 0 };
	PNR_AUTO(fstab) struct pnr_fstab parsed = { 0 };
	PNR_AUTO(fstab_review) struct pnr_fstab_review review = { 0 };
	bool is_written = plan->want.kind == PNR_MANAGED && pnr_fstab_changes(plan);
	bool has_disks = holder_of(plan, PNR_GUEST_DISKS);
	bool is_probed_later = pnr_plan_leaves_trial(plan) || plan->now.definition->is_untried;

	pnr_entry_format(&plan->want.storage, &line);

	int r = pnr_fstab_parse(&line, &parsed, plan->err);

	PNR_EACH(entry, &parsed)
		pnr_fstab_review_entry(entry, &review);
	PNR_EACH(finding, &review) {
		if (finding->error)
			return pnr_plan_refuse(plan, EINVAL, PNR_E_USAGE, finding->seen,
					       finding->remedy);
		if (is_probed_later && pnr_equal(finding->code, "unpinned-version"))
			continue;
		if (finding->harm == PNR_HARMS_ANY_CONTENT ? is_written : has_disks)
			pnr_plan_warn(plan, "%s: %s", finding->seen, finding->remedy);
	}
	return r;
}
