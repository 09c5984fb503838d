#include "bench/users.h"

#include "base/array.h"
#include "base/cleanup.h"
#include "base/path.h"
#include "node/dependents.h"

/* Lists of VMIDs. */
struct users {
	struct pnr_text running, others;
};

static void pnr_drop_users(struct users *users)
{
	pnr_drop_text(&users->running);
	pnr_drop_text(&users->others);
}

static bool overlaps(const struct pnr_mount *mount, const struct pnr_target *target)
{
	struct pnr_storage share = { 0 };

	if (!mount || !mount->nfs || !pnr_equal(mount->address, target->address))
		return false;
	return pnr_storage_set_source(&share, mount->source, NULL) < 0 ||
	       pnr_path_within(share.export, target->share.export) ||
	       pnr_path_within(target->share.export, share.export);
}

static void find_users(const struct pnr_node *node, const struct pnr_share *share,
		       struct users *users)
{
	PNR_EACH(entry, &share->dependents.guests) {
		const struct pnr_guest *guest = entry->guest;
		struct pnr_text *list = guest->running ? &users->running : &users->others;
		const char *vmid = PNR_FMT("%u", guest->vmid);

		if ((guest->running || !pnr_guest_is_local(node, guest)) &&
		    !pnr_list_has(list->data, vmid))
			pnr_text_join(list, ",", vmid);
	}
}

int pnr_users_check(struct pnr_node *node, const struct pnr_target *target, struct pnr_error *err)
{
	PNR_AUTO(users) struct users users = { 0 };
	struct pnr_error fault;

	if (!node->pmxcfs.installed)
		return 0;
	if (pnr_node_check_config(node, &fault) < 0 || pnr_node_find_dependents(node, &fault) < 0)
		return pnr_fail(err, EBUSY, PNR_E_IN_USE,
				"cannot tell whether guests use the share", fault.cause,
				"add --force to measure all the same");
	PNR_EACH(share, &node->shares)
		if (overlaps((*share)->mount, target))
			find_users(node, *share, &users);
	if (users.running.length)
		return pnr_fail(err, EBUSY, PNR_E_IN_USE,
				"the benchmark would slow running guests down",
				PNR_FMT("these guests use the share: %s", users.running.data),
				"move or stop them, or add --force");
	if (users.others.length)
		pnr_log(node->ctx, LOG_WARNING,
			"guests of other nodes use the share, and may be running: %s",
			users.others.data);
	return 0;
}
