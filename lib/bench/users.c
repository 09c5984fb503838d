#include "bench/users.h"

#include "base/array.h"
#include "base/cleanup.h"
#include "base/path.h"
#include "pve-config/guests.h"
#include "pve-config/pmxcfs.h"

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

static int collect(const struct pnr_ctx *ctx, const char *id, const char *path, struct users *users,
		   struct pnr_error *err)
{
	PNR_AUTO(guests) struct pnr_guests guests = { 0 };
	char host[HOST_NAME_MAX + 1] = "";
	int r = pnr_guests_using(ctx, id, path, &guests, err);

	gethostname(host, sizeof(host) - 1);
	host[strcspn(host, ".")] = '\0';
	PNR_EACH(guest, &guests) {
		struct pnr_text *list = guest->running ? &users->running : &users->others;
		const char *vmid = PNR_FMT("%u", guest->vmid);

		if ((guest->running || !pnr_equal(guest->node, host)) &&
		    !pnr_list_has(list->data, vmid))
			pnr_text_join(list, ",", vmid);
	}
	return r;
}

static int find_users(const struct pnr_ctx *ctx, const struct pnr_target *target,
		      struct users *users, struct pnr_error *err)
{
	PNR_AUTO(mounts) struct pnr_mounts mounts = { 0 };
	PNR_AUTO(text) struct pnr_text text = { 0 };
	PNR_AUTO(config) struct pnr_config config = { 0 };
	int r = pnr_pmxcfs_check_mounted(ctx, err);

	if (r == 0)
		r = pnr_config_load(ctx, &text, &config, err);
	if (r == 0)
		r = pnr_mounts_read(ctx, &mounts, err);
	PNR_EACH(stanza, &config) {
		const char *path = pnr_stanza_get(stanza, "path");

		if (r == 0 && path && overlaps(pnr_mounts_holding(&mounts, path), target))
			r = collect(ctx, stanza->id, path, users, err);
	}
	/* A guest can also name a path on a share that is no storage. */
	PNR_EACH(mount, &mounts)
		if (r == 0 && overlaps(mount, target))
			r = collect(ctx, "", mount->path, users, err);
	return r;
}

int pnr_users_check(const struct pnr_ctx *ctx, const struct pnr_target *target,
		    struct pnr_error *err)
{
	PNR_AUTO(users) struct users users = { 0 };
	struct pnr_error fault;

	if (access(PNR_PATH(ctx, "/etc/pve"), F_OK) < 0 && errno == ENOENT)
		return 0;
	if (find_users(ctx, target, &users, &fault) < 0)
		return pnr_fail(err, EBUSY, PNR_E_IN_USE,
				"cannot tell whether guests use the share", fault.cause,
				"add --force to measure all the same");
	if (users.running.length)
		return pnr_fail(err, EBUSY, PNR_E_IN_USE,
				"the benchmark would slow running guests down",
				PNR_FMT("these guests use the share: %s", users.running.data),
				"move or stop them, or add --force");
	if (users.others.length)
		pnr_log(ctx, LOG_WARNING,
			"guests of other nodes use the share, and may be running: %s",
			users.others.data);
	return 0;
}
