/* The mover's hold over the writes of an outage, and the fence that goes with it. */
#include <poll.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "failover/fence.h"
#include "failover/mover.h"

/* A doubt that ends this soon was a false alarm: no guest can have gone anywhere. */
#define FALSE_ALARM_MS 1500
/* By then a busy connection has broken by itself. An idle one would last for ever. */
#define SEVER_MS 6000
/* A watcher that has been unable to work for this long must not keep the fence up. */
#define NO_NEWS_MS 30000
#define CHILD_MS 15000
#define GUESTS_PERIOD_MS 5000
#define PLACES_PERIOD_MS 1000
#define PLACES_FRESH_MS 500

/* Our own storage has no copy if it has joined the connections since the hold began. */
static bool load(struct pnr_mover *mover)
{
	PNR_EACH(member, mover->group)
		if (member->storage &&
		    pnr_hold_load(mover->ctx, member->storage->id, &mover->hold.record))
			return true;
	return false;
}

static void list_unsent(const struct pnr_mover *mover, struct pnr_requests *set)
{
	PNR_EACH(mount, &mover->hold.record.mounts)
		pnr_superblock_list_writes(mover->ctx, &mount->superblock, set);
}

void pnr_mover_recall_hold(struct pnr_mover *mover)
{
	struct pnr_mover_hold *hold = &mover->hold;

	hold->silent_at = pnr_now();
	if (load(mover) && hold->record.phase == PNR_SENDING)
		list_unsent(mover, &hold->unsent);
}

static const char *find_weakness(const struct pnr_mover *mover)
{
	PNR_EACH(path, &mover->situation)
		if (path->connections && !path->answered_at)
			return "the keeper did not run when the path failed";
	return mover->obstacle.code[0] ? "the kernel does not show the state of the connections"
				       : "";
}

static bool list_mounts(const struct pnr_mover *mover, struct pnr_hold *record)
{
	record->mounts.count = 0;
	PNR_EACH(member, mover->group) {
		struct pnr_held_mount *mount = PNR_APPEND(&record->mounts);

		if (!mount)
			return false;
		PNR_COPY(mount->id, member->storage ? member->storage->id : "");
		PNR_COPY(mount->path, member->mount->path);
		mount->superblock = pnr_superblock_of(mover->ctx, member->mount->device);
	}
	return true;
}

/* The writers of an earlier outage stay on the list while its writes are still being sent. */
static void begin(struct pnr_mover *mover)
{
	struct pnr_hold *record = &mover->hold.record;

	/* A storage may have gone since then, and must not keep its copy. */
	record->phase = PNR_NO_HOLD;
	pnr_hold_save(mover->ctx, record);
	record->phase = PNR_HOLDING;
	record->began = pnr_now();
	record->has_writers_listed = record->is_sealed = false;
	PNR_COPY(record->group, mover->group->name);
	PNR_COPY(record->weakness,
		 list_mounts(mover, record) ? find_weakness(mover) : "the keeper is out of memory");
}

static bool is_member(const struct pnr_group *group, const struct pnr_mount *mount)
{
	PNR_EACH(member, group)
		if (member->mount->device == mount->device)
			return true;
	return false;
}

/* An NVMe controller that binds its source address passes the fence. */
static void name_bystanders(const struct pnr_mover *mover, struct pnr_text *ret)
{
	const char *address = PNR_FMT("%.*s", (int)strcspn(mover->hold.record.fenced, ","),
				      mover->hold.record.fenced);
	PNR_AUTO(paths) struct pnr_paths controllers = pnr_glob("/sys/class/nvme/*/address");

	PNR_EACH(mount, &mover->group->node.mounts)
		if (mount->rdma_connections && pnr_equal(mount->address, address) &&
		    !is_member(mover->group, mount))
			pnr_text_join(ret, ", ", PNR_FMT("the mount on %s", mount->path));
	PNR_EACH(file, &controllers) {
		const char *line = PNR_FIRST_LINE(*file);

		if (pnr_list_has(line, PNR_FMT("traddr=%s", address)) &&
		    !strstr(line, "host_traddr="))
			pnr_text_join(ret, ", ", "NVMe over RDMA");
	}
	pnr_text_join(ret, ", and ", "any other use of RDMA to that address, such as iSER");
}

/* The last look may have come after the path failed, so the one before is kept too. */
static void note_guests(struct pnr_mover *mover)
{
	struct pnr_mover_hold *hold = &mover->hold;

	if (!pnr_expired(hold->guests_due))
		return;
	hold->guests_due = pnr_deadline_in(GUESTS_PERIOD_MS);
	pnr_drop_disk_users(&hold->guests[1]);
	hold->guests[1] = hold->guests[0];
	hold->guests[0] = (struct pnr_disk_users){ 0 };
	pnr_guests_find_running(mover->ctx, &hold->guests[0]);
}

/*
 * Nothing shows any more which files such a guest had open, so it counts for every mount. One that
 * is on another node already has migrated, for which its writes had to finish.
 */
static void list_if_just_ended(const struct pnr_mover *mover, struct pnr_disk_user guest,
			       struct pnr_text *output)
{
	struct pnr_whereabouts place = { guest.vmid };

	if (pnr_disk_user_runs(mover->ctx, &guest) ||
	    (pnr_whereabouts_read(mover->ctx, &place, 1, NULL) == 0 && !place.is_here))
		return;
	PNR_EACH(mount, &mover->hold.record.mounts) {
		guest.device = mount->superblock.device;
		pnr_text_append(output, &guest, sizeof(guest));
	}
}

static int list_in_child(const void *input, struct pnr_text *output, struct pnr_error *err)
{
	const struct pnr_mover *mover = input;
	PNR_AUTO(disk_users) struct pnr_disk_users users = { 0 };
	int r = pnr_hold_find_users(mover->ctx, &mover->hold.record, &users, err);

	PNR_EACH(user, &users)
		if (user->writes)
			pnr_text_append(output, user, sizeof(*user));
	for (size_t i = 0; i < PNR_COUNT(mover->hold.guests); i++)
		PNR_EACH(guest, &mover->hold.guests[i])
			list_if_just_ended(mover, *guest, output);
	return r;
}

static int locate_in_child(const void *input, struct pnr_text *output, struct pnr_error *err)
{
	const struct pnr_mover *mover = input;

	return pnr_hold_locate(mover->ctx, &mover->hold.record, output, err);
}

/* Starts @fn unless it runs. Returns -ETIME until it has ended, or has had its time. */
static int step_child(struct pnr_mover *mover, pnr_worker_fn *fn, struct pnr_text *output)
{
	struct pnr_mover_hold *hold = &mover->hold;

	if (!pnr_worker_runs(&hold->child)) {
		hold->child_deadline = pnr_deadline_in(CHILD_MS);
		return pnr_worker_start(&hold->child, (struct pnr_work){ fn, mover }, NULL)
			       ?: -ETIME;
	}
	if (pnr_wait_fd(hold->child.task.child.pidfd, POLLIN, pnr_now()) < 0 &&
	    !pnr_expired(hold->child_deadline))
		return -ETIME;
	pnr_drop_text(output);
	return pnr_worker_finish(&hold->child, pnr_now(), output, NULL) < 0 ? -EIO : 0;
}

static bool add_writer(struct pnr_hold *record, const struct pnr_disk_user *user)
{
	PNR_EACH(known, &record->writers)
		if (pnr_disk_user_equal(&known->user, user))
			return true;

	struct pnr_writer *writer = PNR_APPEND(&record->writers);

	if (writer)
		writer->user = *user;
	return writer;
}

static void list_writers(struct pnr_mover *mover)
{
	struct pnr_hold *record = &mover->hold.record;
	PNR_AUTO(text) struct pnr_text found = { 0 }, bystanders = { 0 };
	struct pnr_disk_user user;
	int r = step_child(mover, list_in_child, &found);

	if (r == -ETIME)
		return;
	for (size_t at = 0; r == 0 && at < found.length; at += sizeof(user))
		r = add_writer(record, memcpy(&user, found.data + at, sizeof(user))) ? 0 : -ENOMEM;
	if (r < 0)
		PNR_COPY(record->weakness, "the keeper could not find out which guests write");
	record->has_writers_listed = true;
	name_bystanders(mover, &bystanders);
	PNR_COPY(record->bystanders, pnr_text_string(&bystanders));
}

/* All through the outage, so that a guest which leaves and returns is seen to have left. */
static const struct pnr_text *follow_guests(struct pnr_mover *mover)
{
	struct pnr_mover_hold *hold = &mover->hold;

	if (hold->record.writers.count && pnr_expired(hold->places_at + PLACES_PERIOD_MS)) {
		int r = step_child(mover, locate_in_child, &hold->places);

		if (r != -ETIME)
			hold->places_at = pnr_now();
		if (r != -ETIME && r < 0)
			pnr_drop_text(&hold->places);
	}
	return pnr_expired(hold->places_at + PLACES_FRESH_MS) ? NULL : &hold->places;
}

/* Connections that are spread must all stand still once one of them cannot be rescued. */
static bool is_total(const struct pnr_mover *mover)
{
	return mover->hold.record.is_dead || mover->hold.verdict == PNR_HOLD_BACK;
}

static bool is_all_fenced(const struct pnr_mover *mover)
{
	PNR_EACH(connection, &mover->connections)
		if (!pnr_list_has(mover->hold.record.fenced, connection->address))
			return false;
	return mover->connections.count;
}

static void seal(struct pnr_mover *mover, bool may_sever)
{
	struct pnr_mover_hold *hold = &mover->hold;

	if (hold->record.is_sealed || !is_all_fenced(mover))
		return;
	hold->record.is_sealed = pnr_connections_are_down(&mover->connections);
	if (!hold->record.is_sealed && may_sever && pnr_expired(hold->record.began + SEVER_MS))
		pnr_connections_sever(&hold->severing, &mover->connections, mover->path);
}

/* A server that is too busy to accept a connection looks silent, while the kernel's live on. */
static void note_silence(struct pnr_mover *mover, bool may_move)
{
	struct pnr_hold *record = &mover->hold.record;

	for (size_t i = 0; i < mover->situation.count; i++) {
		const struct pnr_server_path *path = &mover->situation.items[i];

		if (!path->connections || path->reach != PNR_SILENT)
			continue;
		seal(mover, is_total(mover) && !pnr_mover_is_moving(mover));
		if (mover->paths[i].watch.error.code[0])
			record->silence = mover->paths[i].watch.error;
		record->is_dead |= pnr_expired(path->since + PNR_DOWN_MS) && !may_move &&
				   (!path->was_slow || record->is_sealed);
	}
}

static void let_go(struct pnr_mover *mover)
{
	struct pnr_mover_hold *hold = &mover->hold;

	if (pnr_expired(hold->record.began + FALSE_ALARM_MS))
		list_unsent(mover, &hold->unsent);
	else
		hold->false_alarms += !hold->has_moved;
	pnr_drop_worker(&hold->child);
	pnr_drop_move(&hold->severing);
	PNR_EACH(writer, &hold->record.writers)
		writer->is_suspect = false;
	hold->record.phase = PNR_SENDING;
	hold->record.is_dead = false;
	hold->places_at = 0;
	hold->verdict = PNR_SEND;
}

static void step_holding(struct pnr_mover *mover, enum pnr_contact contact, bool may_move)
{
	struct pnr_mover_hold *hold = &mover->hold;
	struct pnr_hold *record = &hold->record;

	record->is_sealed &= !hold->has_moved;
	if (!record->has_writers_listed)
		list_writers(mover);
	hold->verdict = pnr_hold_review(mover->ctx, record,
					record->has_writers_listed ? follow_guests(mover) : NULL);
	record->has_path = contact == PNR_IN_CONTACT || may_move;
	if (contact == PNR_CUT_OFF)
		note_silence(mover, may_move);
	if (contact != PNR_IN_CONTACT)
		return;
	record->is_dead = false;
	/* Without a fence, or after a move, the kernel is sending whatever the verdict is. */
	if (hold->verdict == PNR_SEND || !record->fenced[0] || hold->has_moved ||
	    !pnr_expired(record->began + FALSE_ALARM_MS))
		let_go(mover);
}

static void step_sending(struct pnr_mover *mover)
{
	struct pnr_requests now = { 0 };

	if (pnr_requests_intersect(&mover->hold.unsent, &mover->hold.unsent))
		list_unsent(mover, &now);
	if (!pnr_requests_intersect(&mover->hold.unsent, &now))
		mover->hold.record.phase = PNR_NO_HOLD;
}

static void raise_fence(struct pnr_mover *mover, size_t index)
{
	const char *address = mover->situation.items[index].address;
	struct pnr_hold *record = &mover->hold.record;
	struct pnr_error fault;

	if (mover->paths[index].fence >= 0)
		return;
	mover->paths[index].fence = pnr_fence_raise(mover->ctx, address, &fault);
	if (mover->paths[index].fence < 0)
		PNR_COPY(record->weakness, PNR_FMT("%s: %s", fault.what, fault.cause));
	else if (!pnr_list_has(record->fenced, address))
		PNR_COPY(record->fenced,
			 PNR_FMT("%s%s%s", record->fenced, record->fenced[0] ? "," : "", address));
}

/* There is no time to look for writers first. Returns whether a fence is no longer wanted. */
static bool set_fences(struct pnr_mover *mover)
{
	struct pnr_hold *record = &mover->hold.record;
	bool is_wanted = record->phase == PNR_HOLDING &&
			 (mover->situation.count > 1 || record->writers.count ||
			  !record->has_writers_listed);
	bool lowers = !is_wanted && record->fenced[0];

	for (size_t i = 0; i < mover->situation.count; i++) {
		const struct pnr_server_path *path = &mover->situation.items[i];

		if (!is_wanted)
			pnr_drop_close(&mover->paths[i].fence);
		else if (path->connections && (path->reach == PNR_SILENT || is_total(mover) ||
					       pnr_path_has_failed(path, mover->situation.now) ||
					       pnr_path_is_in_doubt(path, mover->situation.now)))
			raise_fence(mover, i);
	}
	if (lowers) {
		record->fenced[0] = '\0';
		record->is_sealed = false;
	}
	return lowers;
}

static enum pnr_contact find_contact(struct pnr_mover *mover, bool may_move)
{
	enum pnr_contact contact = pnr_contact(&mover->situation);

	if (may_move && contact != PNR_CUT_OFF)
		contact = PNR_IN_DOUBT;
	if (contact == PNR_IN_DOUBT || contact == PNR_CUT_OFF)
		mover->hold.silent_at = pnr_now();
	return contact == PNR_NO_NEWS && pnr_expired(mover->hold.silent_at + NO_NEWS_MS)
		       ? PNR_IN_CONTACT
		       : contact;
}

int pnr_mover_fail_abandoned(struct pnr_error *err)
{
	return pnr_fail(err, ENOENT, PNR_E_NOT_MOUNTED, "cannot watch the addresses",
			"the storage has been abandoned", "");
}

int pnr_mover_hold(struct pnr_mover *mover, bool may_move, struct pnr_error *err)
{
	struct pnr_mover_hold *hold = &mover->hold;
	struct pnr_hold *record = &hold->record;
	enum pnr_contact contact = find_contact(mover, may_move);
	bool is_lost = contact == PNR_IN_DOUBT || contact == PNR_CUT_OFF;

	if (record->phase != PNR_HOLDING && !is_lost)
		note_guests(mover);
	if (!record->phase && !is_lost) {
		hold->has_moved = false;
		return 0;
	}

	/* The commands change the hold too. Without a /run that works, our own copy serves. */
	PNR_AUTO(close) int lock = pnr_hold_lock(NULL);

	(void)lock;
	load(mover);
	if (record->phase == PNR_ABANDONED)
		return pnr_mover_fail_abandoned(err);
	if (is_lost && record->phase != PNR_HOLDING)
		begin(mover);

	bool lowers = is_lost && set_fences(mover);

	if (record->phase == PNR_HOLDING)
		step_holding(mover, contact, may_move);
	if (record->phase == PNR_SENDING)
		step_sending(mover);
	lowers |= set_fences(mover);
	hold->has_moved = false;
	pnr_hold_save(mover->ctx, record);
	if (lowers)
		pnr_fences_sweep(NULL);
	if (!record->phase)
		pnr_drop_hold(record);
	return 0;
}
