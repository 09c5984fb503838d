/* The keeper's mounting and unmounting. */
#include <sys/param.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "host/module.h"
#include "host/systemd.h"
#include "host/underlying-dir.h"
#include "keeper/keeper.h"
#include "node/dependents.h"
#include "node/guard.h"
#include "node/live.h"
#include "node/stanza.h"
#include "probe/probe.h"

#define PING_MS 4000
#define CHILD_MARGIN_MS 1000
#define MODULE_MS 30000
#define IDLE_CHECK_MS 10000
/* How long prefer-rdma waits for an adapter that is late. */
#define RDMA_WAIT_MS 60000

struct question {
	const struct pnr_ctx *ctx;
	const struct pnr_storage *storage;
	struct pnr_endpoint endpoint;
	bool is_fresh;
};

static int ping(void *data, struct pnr_error *err)
{
	struct question *question = data;

	return pnr_probe_ping(question->ctx, question->storage, pnr_deadline_in(PING_MS),
			      &question->endpoint, err);
}

int pnr_keeper_ping(const struct pnr_keeper *keeper, const struct pnr_storage *storage,
		    char address[INET6_ADDRSTRLEN], struct pnr_error *err)
{
	struct question question = { keeper->ctx, storage };
	int r = pnr_task_run(ping, &question, sizeof(question),
			     pnr_deadline_in(PING_MS + CHILD_MARGIN_MS), err);

	pnr_copy(address, INET6_ADDRSTRLEN, question.endpoint.address);
	return r;
}

static int load_module(void *data, struct pnr_error *err)
{
	return pnr_module_load(((struct question *)data)->ctx, err);
}

static int make_mount_point(const struct pnr_keeper *keeper, struct pnr_error *err)
{
	const char *path = keeper->storage.path;
	int r = pnr_make_folders(path);

	if (r < 0)
		return pnr_fail_errno(err, r, PNR_FMT("cannot make %s", path));
	pnr_underlying_dir_protect(keeper->ctx, path, true);
	return 0;
}

static int mount_over(struct pnr_keeper *keeper, enum pnr_transport transport,
		      struct pnr_error *err)
{
	struct pnr_storage storage = pnr_storage_over(&keeper->storage, transport);
	struct question question = { keeper->ctx };
	char address[INET6_ADDRSTRLEN];
	int r = transport == PNR_RDMA ? pnr_task_run(load_module, &question, sizeof(question),
						     pnr_deadline_in(MODULE_MS), err)
				      : 0;

	if (r == 0)
		r = pnr_keeper_ping(keeper, &storage, address, err);
	if (r == 0 && pnr_systemd_phase() == PNR_SHUTTING_DOWN)
		return pnr_fail(err, ESHUTDOWN, PNR_E_SYSTEM, "not mounting", "the node shuts down",
				"");
	if (r == 0)
		r = pnr_guard_withdraw(keeper->ctx, storage.id, err);
	return r < 0 ? r : pnr_live_mount(keeper->ctx, &storage, address, false, err);
}

/* A line that says TCP shows that add found no RDMA either, and then there is no point waiting. */
static bool may_fall_back(struct pnr_keeper *keeper)
{
	const struct pnr_storage *storage = &keeper->storage;
	int64_t half_the_wait = 500LL * storage->boot_wait;

	if (!keeper->rdma_deadline)
		keeper->rdma_deadline = pnr_deadline_in(
			half_the_wait ? MIN(half_the_wait, RDMA_WAIT_MS) : RDMA_WAIT_MS);
	return storage->transport == PNR_TCP || pnr_expired(keeper->rdma_deadline);
}

struct pnr_health pnr_keeper_mount(struct pnr_keeper *keeper)
{
	const struct pnr_storage *storage = &keeper->storage;
	struct pnr_error fault;
	int r = make_mount_point(keeper, &fault);

	if (r == 0) {
		r = mount_over(keeper, storage->prefer_rdma ? PNR_RDMA : storage->transport,
			       &fault);
		if (r < 0 && storage->prefer_rdma && may_fall_back(keeper))
			r = mount_over(keeper, PNR_TCP, &fault);
	}
	keeper->is_fresh = r == 0;
	if (r < 0)
		return pnr_health_of(PNR_UNMOUNTED, PNR_FMT("%s: %s", fault.what, fault.cause));
	keeper->rdma_deadline = 0;
	return keeper->health;
}

/* Under an nfs: stanza, Proxmox VE would mount the share again, over TCP. */
static int check_idle(void *data, struct pnr_error *err)
{
	const struct question *question = data;
	const struct pnr_storage *storage = question->storage;
	PNR_AUTO(node) struct pnr_node node = { 0 };
	PNR_AUTO(dependents) struct pnr_dependents dependents = { 0 };
	int r = pnr_node_observe(question->ctx, &node, err);

	if (r == 0)
		r = pnr_dependents_find(&node, storage->id, storage->path, &dependents, err);
	/* No guest can have started on a fresh mount, whatever locks an earlier boot has left. */
	bool is_idle =
		question->is_fresh ? !dependents.holders.length : pnr_dependents_idle(&dependents);

	if (r == 0 &&
	    (!is_idle || pnr_stanza_is(pnr_config_find(&node.config, storage->id), "nfs")))
		return -EBUSY;
	return r;
}

void pnr_keeper_release(struct pnr_keeper *keeper)
{
	struct question question = { keeper->ctx, &keeper->storage, .is_fresh = keeper->is_fresh };

	if (pnr_task_run(check_idle, &question, sizeof(question), pnr_deadline_in(IDLE_CHECK_MS),
			 NULL) == 0)
		pnr_unmount(keeper->ctx, keeper->storage.path, pnr_deadline_in(PNR_UNMOUNT_MS),
			    NULL);
}
