/* What the mover knows about the addresses. */
#include <poll.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/standby.h"
#include "failover/mover.h"

#define GROUP_PERIOD_MS 2000
/* An answer that is this late may be the start of a silence. */
#define LATE_MS 600
#define BUSY_CALLS_PER_PERIOD 100

int pnr_mover_find(const struct pnr_mover *mover, const char *address)
{
	for (int i = 0; *address && i < (int)mover->situation.count; i++)
		if (pnr_equal(mover->situation.items[i].address, address))
			return i;
	return PNR_NO_PATH;
}

int pnr_mover_allows(const struct pnr_mover *mover, const char *address, struct pnr_error *err)
{
	int r = pnr_group_allows(mover->group, address, err);

	return r == 0 && mover->obstacle.code[0] ? pnr_pass_on(err, ENOTSUP, &mover->obstacle) : r;
}

/* A path keeps its place for as long as it is wanted, as its watch must not be moved. */
static int want_path(struct pnr_mover *mover, const char *address, bool wanted[PNR_PATHS_MAX])
{
	struct pnr_situation *situation = &mover->situation;
	int index = pnr_mover_find(mover, address);

	for (int i = 0; index == PNR_NO_PATH && i < PNR_PATHS_MAX; i++)
		if (!situation->items[i].address[0]) {
			PNR_COPY(situation->items[index = i].address, address);
			situation->count += (size_t)i == situation->count;
			/* A move need not wait until the next mover has found that out again. */
			if (mover->group->storage->standby[0] &&
			    pnr_list_has(mover->hold.record.fenced, address))
				situation->items[i].reach = PNR_SILENT;
		}
	if (index != PNR_NO_PATH)
		wanted[index] = true;
	return index;
}

static void update_paths(struct pnr_mover *mover)
{
	struct pnr_situation *situation = &mover->situation;
	const struct pnr_mount *mount = mover->group->mount;
	bool wanted[PNR_PATHS_MAX] = { 0 };

	if (pnr_connections_read(mover->ctx, mount, &mover->connections, &mover->obstacle) == 0)
		mover->obstacle = (struct pnr_error){ 0 };
	PNR_EACH(path, situation)
		path->connections = 0;
	situation->places.count = 0;
	/* Without the kernel's list of connections, the mount still tells the main one. */
	for (size_t i = 0; i < (mover->connections.count ?: 1); i++) {
		int index = want_path(mover,
				      mover->connections.count ? mover->connections.items[i].address
							       : mount->address,
				      wanted);

		if (index == PNR_NO_PATH)
			continue;
		situation->items[index].connections++;
		situation->places.items[situation->places.count++] = index;
	}
	if (!mover->group->unfit.code[0])
		want_path(mover, mover->group->mounted_address, wanted);
	PNR_EACH(member, mover->group) {
		struct pnr_address_list list = member->storage && (member->storage->standby[0] ||
								   !mover->group->unfit.code[0])
						       ? pnr_storage_addresses(member->storage)
						       : (struct pnr_address_list){ 0 };

		for (size_t i = 0; i < list.count; i++)
			want_path(mover, list.items[i], wanted);
	}
	for (size_t i = 0; i < situation->count; i++) {
		struct pnr_server_path *path = &situation->items[i];

		path->is_allowed = wanted[i] && pnr_mover_allows(mover, path->address, NULL) == 0;
		path->is_busy =
			path->connections && mover->paths[i].calls - mover->paths[i].calls_before >=
						     BUSY_CALLS_PER_PERIOD;
		mover->paths[i].calls_before = mover->paths[i].calls;
		if (wanted[i] || mover->paths[i].fence >= 0)
			continue;
		pnr_drop_watch(&mover->paths[i].watch);
		mover->paths[i] = (struct pnr_mover_path){ .fence = -1 };
		*path = (struct pnr_server_path){ 0 };
	}
}

/* Reading the group is most of what an idle mover would cost. A move changes it unannounced. */
static bool may_have_changed(struct pnr_mover *mover)
{
	struct stat before = mover->fstab;
	bool has_new_mounts = poll(&(struct pollfd){ mover->mount_table, POLLPRI }, 1, 0) != 0;

	return stat(PNR_FSTAB_PATH, &mover->fstab) < 0 || has_new_mounts ||
	       mover->mount_table < 0 || !mover->group_due || mover->situation.count > 1 ||
	       !mover->connections.count || before.st_ino != mover->fstab.st_ino ||
	       memcmp(&before.st_ctim, &mover->fstab.st_ctim, sizeof(before.st_ctim)) != 0;
}

/* Unless the mount is gone, the last reading holds while there is no new one. */
static int read_group(struct pnr_mover *mover, struct pnr_error *err)
{
	struct pnr_group *group = calloc(1, sizeof(*group)), *unwanted = group;
	struct pnr_error fault;
	int r = group ? pnr_group_read(mover->ctx, mover->path, NULL, group, &fault)
		      : pnr_fail_memory(&fault);

	if (r == 0 && !pnr_equal(group->name, mover->group->name))
		r = pnr_fail(&fault, ENOENT, PNR_E_NOT_MOUNTED, "cannot watch the addresses",
			     "the share has been mounted again", "");
	if (r == 0) {
		unwanted = mover->group;
		mover->group = group;
	}
	if (unwanted)
		pnr_drop_group(unwanted);
	free(unwanted);
	if (r < 0)
		mover->fstab = (struct stat){ 0 };
	return r < 0 && PNR_ERROR_IS(&fault, PNR_E_NOT_MOUNTED) ? pnr_pass_on(err, r, &fault) : 0;
}

bool pnr_mover_is_alert(const struct pnr_mover *mover)
{
	bool is_late = false, other_answers = false;

	PNR_EACH(path, &mover->situation) {
		bool lags = pnr_expired(path->answered_at + LATE_MS) ||
			    pnr_path_is_in_doubt(path, pnr_now());

		is_late |= lags && path->connections;
		other_answers |= !lags && path->is_allowed && path->proven != PNR_REFUTED;
	}
	return is_late && other_answers;
}

/* Between two steps that both listen, a count that has grown shows that the path works now. */
static void count_replies(struct pnr_mover *mover, const struct pnr_mount *mount, bool is_news)
{
	struct pnr_situation *situation = &mover->situation;

	for (size_t i = 0; mount && i < situation->places.count; i++) {
		struct pnr_server_path *path = &situation->items[situation->places.items[i]];
		struct pnr_mover_path *own = &mover->paths[situation->places.items[i]];
		uint64_t before = mover->replies[i];
		uint64_t count = mover->connections.count ? mount->counters.replies[i]
							  : mount->counters.receives;

		if (count <= before)
			continue;
		mover->replies[i] = count;
		own->calls += before ? count - before : 0;
		if (is_news)
			path->heard_at = pnr_now();
		if (is_news && own->was_silent)
			path->overheard_at = pnr_now();
	}
}

static void listen_to_kernel(struct pnr_mover *mover)
{
	PNR_AUTO(mounts) struct pnr_mounts mounts = { 0 };
	bool listens = pnr_mover_is_alert(mover);

	PNR_EACH(path, &mover->situation)
		listens |= path->connections && path->has_answered && path->reach == PNR_SILENT;
	if (listens && pnr_mounts_read(mover->ctx, &mounts, NULL) == 0)
		count_replies(mover, pnr_mounts_at(&mounts, mover->path), mover->is_listening);
	mover->is_listening = listens;
	for (size_t i = 0; i < mover->situation.count; i++)
		mover->paths[i].was_silent = mover->situation.items[i].reach == PNR_SILENT;
}

/* A new connection may have reached another server, so what was proven no longer counts. */
static void step_watches(struct pnr_mover *mover)
{
	struct pnr_situation *situation = &mover->situation;

	for (size_t i = 0; i < situation->count; i++) {
		struct pnr_server_path *path = &situation->items[i];

		if (path->address[0] &&
		    pnr_watch_step(&mover->paths[i].watch, mover->ctx, mover->group->mount, path)) {
			path->proven = PNR_UNPROVEN;
			mover->paths[i].has_passed = false;
			situation->proof_due = 0;
		}
	}
}

static void sum_up(struct pnr_mover *mover)
{
	struct pnr_situation *situation = &mover->situation;
	struct pnr_mover_memory *memory = &mover->memory;
	int mounted = pnr_mover_find(mover, mover->group->mounted_address);
	int in_use = pnr_path_in_use(situation);

	if (memory->pinned[0] &&
	    (!pnr_storage_has_address(mover->group->storage, memory->pinned) ||
	     !mover->group->storage->standby[0] ||
	     (in_use != PNR_NO_PATH && in_use != pnr_mover_find(mover, memory->pinned)))) {
		memory->pinned[0] = '\0';
		pnr_mover_remember(mover);
	}
	situation->pinned = pnr_mover_find(mover, memory->pinned);
	situation->spreads = pnr_group_spreads(mover->group);
	situation->preferred = mounted != PNR_NO_PATH && situation->items[mounted].is_allowed
				       ? mounted
				       : pnr_mover_find(mover, mover->group->storage->server);
	situation->failed_at = memory->failed_at;
	situation->return_ms = memory->return_ms;
	situation->now = pnr_now();
}

int pnr_mover_observe(struct pnr_mover *mover, struct pnr_error *err)
{
	if (pnr_expired(mover->group_due)) {
		int r = may_have_changed(mover) ? read_group(mover, err) : 0;

		if (r < 0)
			return r;
		mover->group_due = pnr_deadline_in(GROUP_PERIOD_MS);
		if (mover->situation.count > 1)
			count_replies(mover, mover->group->mount, mover->is_listening);
		update_paths(mover);

		uint64_t signature = pnr_group_signature(mover->group);

		for (size_t i = 0; signature != mover->signature && i < PNR_PATHS_MAX; i++) {
			mover->situation.proof_due = 0;
			mover->changed_at = pnr_now();
			mover->paths[i].has_passed = false;
		}
		mover->signature = signature;
	}
	step_watches(mover);
	listen_to_kernel(mover);
	sum_up(mover);
	return 0;
}
