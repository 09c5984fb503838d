/* What the keeper learns from fstab and from Proxmox VE, and what follows for the boot. */
#include "base/cleanup.h"
#include "base/path.h"
#include "cluster/definition.h"
#include "keeper/keeper.h"
#include "node/dependents.h"
#include "node/lock.h"
#include "node/stanza.h"

#define FSTAB_MS 5000
#define READING_PERIOD_MS 30000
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

	PNR_COPY(definition.id, share->name);
	return !share->stanza && pnr_definition_read(ctx, &definition, NULL) == 0 &&
	       pnr_definition_plugin_entry(&definition);
}

static int read_pve(void *data, struct pnr_error *err)
{
	struct pnr_keeper_reader_order *order = data;
	const struct pnr_keeper *keeper = order->keeper;
	bool was_registered = pnr_guard_was_registered(keeper->ctx, keeper->share.name);
	bool is_changing = pnr_node_is_changing(keeper->share.name);
	PNR_AUTO(node) struct pnr_node node = { 0 };
	int r = pnr_node_read(keeper->ctx, PNR_READ_USUAL, &node, err);
	const struct pnr_share *share = pnr_node_managed(&node, keeper->share.name);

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

/* The reader ends its own waits for /etc/pve. Until it succeeds, its last result holds. */
void pnr_keeper_follow_pve(struct pnr_keeper *keeper)
{
	struct pnr_use *use = &keeper->share.use;
	int wait_ms = 0;

	if (!keeper->reader.page && pnr_expired(keeper->reading_due)) {
		keeper->reader_order = (struct pnr_keeper_reader_order){ keeper };
		keeper->reading_due = pnr_deadline_in(keeper->holds_boot ? PNR_KEEPER_PAUSE_MS
									 : READING_PERIOD_MS);
		pnr_task_start(&keeper->reader, read_pve, &keeper->reader_order,
			       sizeof(keeper->reader_order), NULL);
		wait_ms = PNR_KEEPER_WAIT_MS / 2;
	}
	if (keeper->reader.page &&
	    pnr_task_wait(&keeper->reader, pnr_deadline_in(wait_ms), NULL) == 0) {
		keeper->reading = keeper->reader_order.found;
		*use = keeper->reading.use;
		if (keeper->reading.is_provisional)
			keeper->reading_due = pnr_deadline_in(PNR_KEEPER_PAUSE_MS);
	}
	if (!keeper->reader.child.pid)
		pnr_drop_task(&keeper->reader);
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
	if (health->state == PNR_STARTING && !pnr_expired(keeper->began + FIRST_ATTEMPT_MS))
		return true;
	return !pnr_expired(keeper->began + 1000 * seconds);
}
