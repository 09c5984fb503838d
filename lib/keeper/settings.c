/* What the keeper learns from fstab and from Proxmox VE, and what follows for the boot. */
#include "base/cleanup.h"
#include "base/path.h"
#include "cluster/definition-file.h"
#include "keeper/keeper.h"
#include "node/dependents.h"
#include "node/lock.h"
#include "node/stanza.h"
#include "node/state-file.h"

#define FSTAB_MS 5000
#define READING_PERIOD_MS 30000
#define QUORUM_POLL_MS 250
/* Whatever the boot wait, the guests wait for one attempt to mount, but not for ever. */
#define FIRST_ATTEMPT_MS 60000
#define USUAL_FOLDERS "images,private,dump,template/iso,template/cache,snippets,import"

struct line_order {
	const struct pnr_ctx *ctx;
	struct pnr_storage storage;
};

static int read_line(void *data, struct pnr_error *err)
{
	struct line_order *order = data;
	const char *id = order->storage.id;
	PNR_AUTO(node) struct pnr_node node = { 0 };
	int r = pnr_node_read(order->ctx, PNR_READ_FSTAB, &node, err);
	const struct pnr_share *share = pnr_node_managed(&node, id);

	if (r < 0)
		return r;
	if (!share)
		return pnr_fail(err, ENOENT, PNR_E_NO_STORAGE,
				PNR_FMT("cannot watch the storage '%s'", id),
				"fstab has no line for it", "run 'pve-nfs-rdma add'");
	order->storage = share->storage;
	return share->error.code[0] ? pnr_pass_on(err, EINVAL, &share->error) : 0;
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_ino == b->st_ino && a->st_size == b->st_size &&
	       a->st_ctim.tv_sec == b->st_ctim.tv_sec && a->st_ctim.tv_nsec == b->st_ctim.tv_nsec;
}

/* When fstab is damaged, what was last read from it still holds. */
int pnr_keeper_follow_fstab(struct pnr_keeper *keeper, struct pnr_error *err)
{
	struct pnr_storage *storage = &keeper->share.storage;
	struct stat now = { 0 };

	if (stat(PNR_PATH(keeper->ctx, PNR_FSTAB_PATH), &now) == 0 &&
	    is_same_file(&now, &keeper->fstab))
		return 0;

	struct line_order order = { keeper->ctx, *storage };
	struct pnr_error fault;
	int r = pnr_task_run(read_line, &order, sizeof(order), pnr_deadline_in(FSTAB_MS), &fault);

	if (r == 0 || !PNR_ERROR_IS(&fault, PNR_E_TIMEOUT, PNR_E_SYSTEM))
		keeper->fstab = now;
	if (r == 0 && (!storage->path[0] || pnr_equal(storage->path, order.storage.path)))
		*storage = order.storage;
	return r < 0 ? pnr_pass_on(err, r, &fault) : 0;
}

/* A stanza of our plugin's type that is missing has been erased, or is about to be written. */
static bool awaits_stanza(const struct pnr_ctx *ctx, const struct pnr_share *share)
{
	PNR_AUTO(definition) struct pnr_definition definition = { 0 };

	return !share->stanza && pnr_definition_read(ctx, share->name, &definition, NULL) == 0 &&
	       pnr_definition_plugin_entry(&definition);
}

static bool lacks_quorum(const struct pnr_keeper *keeper)
{
	return keeper->state.health.fault == PNR_FAULT_UNPROVEN && !keeper->review.is_quorate;
}

/* Guests may start within a second of quorum, and the storage may have moved meanwhile. */
static void await_quorum(const struct pnr_keeper *keeper)
{
	pnr_deadline deadline = pnr_deadline_in(READING_PERIOD_MS);

	do
		pnr_sleep_until(pnr_deadline_in(QUORUM_POLL_MS));
	while (pnr_pmxcfs_check_writable(keeper->ctx, NULL) < 0 && !pnr_expired(deadline));
}

static int read_pve(void *data, struct pnr_error *err)
{
	struct pnr_keeper_reader_order *order = data;
	const struct pnr_keeper *keeper = order->keeper;

	if (keeper->review.has_run && !keeper->review.is_quorate)
		await_quorum(keeper);

	bool was_registered = pnr_guard_was_registered(keeper->ctx, keeper->share.name);
	bool is_changing = pnr_node_is_changing(keeper->share.name);
	PNR_AUTO(node) struct pnr_node node = { 0 };
	int r = pnr_node_read(keeper->ctx, PNR_READ_USUAL, &node, err);
	const struct pnr_share *share = pnr_node_managed(&node, keeper->share.name);

	if (r == 0)
		pnr_keeper_review(keeper, &node, &order->review);
	if (r < 0 || !share || (!node.has_config && node.pmxcfs.installed))
		return -ENOENT;
	if (pnr_stanza_is_ours(share->stanza) && !pnr_node_is_changing(share->name))
		pnr_guard_record_registered(keeper->ctx, share->name, true, NULL);
	order->found.use = share->use;
	order->found.is_provisional = is_changing;
	/* add has written the stanza and that record since storage.cfg was read. */
	if (share->use.registration == PNR_REMOVED && !was_registered)
		order->found.use.registration = PNR_REGISTRATION_UNKNOWN;
	if (node.has_config && awaits_stanza(keeper->ctx, share)) {
		order->found.use.registration = PNR_REGISTRATION_UNKNOWN;
		order->found.is_provisional = true;
	}
	order->found.is_whole = !keeper->holds_boot || pnr_node_find_dependents(&node, NULL) == 0;
	order->found.needed_at_boot = pnr_share_is_needed_at_boot(&node, share);
	return 0;
}

/* Whether something is about to change, so that the next reading should come soon. */
static bool is_unsettled(const struct pnr_keeper *keeper)
{
	const struct pnr_review *review = &keeper->review;

	return keeper->holds_boot || keeper->reading.is_provisional || review->must_stop ||
	       review->is_undecided || review->challenge.name[0] || !review->has_compared ||
	       keeper->state.health.state == PNR_WRONG_EXPORT || !review->is_quorate;
}

static void take_reading(struct pnr_keeper *keeper, int result)
{
	keeper->review = keeper->reader_order.review;
	keeper->review.has_run = true;
	if (result == 0) {
		keeper->reading = keeper->reader_order.found;
		keeper->share.use = keeper->reading.use;
	}
	if (keeper->review.must_stop)
		pnr_guard_bar(keeper->ctx, keeper->share.name);
	pnr_drop_task(&keeper->reader);
}

/* The reader ends its own waits for /etc/pve. Until it succeeds, its last result holds. */
void pnr_keeper_follow_pve(struct pnr_keeper *keeper)
{
	struct pnr_use *use = &keeper->share.use;
	bool is_awaited = lacks_quorum(keeper);
	int wait_ms = keeper->review.has_run ? 0 : PNR_KEEPER_WAIT_MS / 2;

	if (pnr_state_file_remove(keeper->ctx, keeper->share.name, PNR_NEWS_STATE) || is_awaited ||
	    (is_unsettled(keeper) && pnr_expired(keeper->last_reading + PNR_KEEPER_PAUSE_MS)))
		keeper->reading_due = pnr_now();
	if (!keeper->reader.page && pnr_expired(keeper->reading_due)) {
		keeper->reader_order =
			(struct pnr_keeper_reader_order){ keeper, .review = keeper->review };
		keeper->last_reading = pnr_now();
		keeper->reading_due = pnr_deadline_in(READING_PERIOD_MS);
		pnr_task_start(&keeper->reader, read_pve, &keeper->reader_order,
			       sizeof(keeper->reader_order), NULL);
		wait_ms = PNR_KEEPER_WAIT_MS / 2;
	}

	int r = keeper->reader.page
			? pnr_task_wait(&keeper->reader,
					pnr_deadline_in(is_awaited ? PNR_KEEPER_PAUSE_MS : wait_ms),
					NULL)
			: -ECHILD;

	if (keeper->reader.page && !keeper->reader.child.pid)
		take_reading(keeper, r);
	else if (!keeper->reader.page && is_awaited)
		pnr_sleep_until(pnr_deadline_in(PNR_KEEPER_PAUSE_MS));
	keeper->review.has_run |= !keeper->reader.page;
	/* No guest can start without quorum, so that time counts against no wait. */
	if (keeper->holds_boot && pnr_keeper_awaits_quorum(keeper))
		keeper->began = pnr_now();
	if (!use->folders[0])
		PNR_COPY(use->folders, USUAL_FOLDERS);
}

bool pnr_keeper_is_awaited(const struct pnr_keeper *keeper)
{
	const struct pnr_storage *storage = &keeper->share.storage;
	const struct pnr_health *health = &keeper->state.health;
	/* No guest can start before /etc/pve is there, so it costs nothing to wait for that. */
	bool may_be_needed = keeper->reading.needed_at_boot || !keeper->reading.is_whole;
	int64_t seconds = storage->without_guest_disks && may_be_needed ? PNR_DEFAULT_BOOT_WAIT
									: storage->boot_wait;

	if ((pnr_state_is_usable(health->state) && !keeper->is_fresh) ||
	    (pnr_registration_has_ended(keeper->share.use.registration) && !may_be_needed))
		return false;
	if (pnr_keeper_awaits_quorum(keeper))
		return true;
	if ((health->state == PNR_STARTING ||
	     (health->fault == PNR_FAULT_UNPROVEN && !keeper->review.refusal.code[0])) &&
	    !pnr_expired(keeper->began + FIRST_ATTEMPT_MS))
		return true;
	return !pnr_expired(keeper->began + 1000 * seconds);
}
