#include "failover/switch.h"

#include <sys/file.h>

#include "base/cleanup.h"
#include "base/standby.h"
#include "node/failover-state.h"
#include "node/keeper-state.h"
#include "node/node.h"
#include "node/state-file.h"

/* A proof, and a move that has to wait out an attempt of the kernel to reconnect. */
#define SWITCH_MS 150000
#define POLL_MS 100

#define WHAT(id) PNR_FMT("cannot switch the storage '%s'", id)

static int check_request(const struct pnr_node *node, const char *id, const char *address,
			 struct pnr_error *err)
{
	const struct pnr_share *share = pnr_node_managed(node, id);
	struct pnr_keeper_state keeper;

	if (!share || !share->line)
		return pnr_fail(err, ENOENT, PNR_E_NO_STORAGE, WHAT(id),
				"this node has no such storage",
				"'pve-nfs-rdma status' lists them all");
	if (!share->storage.standby[0])
		return pnr_fail(err, EINVAL, PNR_E_USAGE, WHAT(id), "it has no standby",
				PNR_FMT("run 'pve-nfs-rdma set %s --standby ADDRESS'", id));
	if (!pnr_equal(address, PNR_SWITCH_AUTO) &&
	    !pnr_storage_has_address(&share->storage, address))
		return pnr_fail(err, EINVAL, PNR_E_USAGE, WHAT(id),
				PNR_FMT("'%.100s' is not one of its addresses", address),
				PNR_FMT("give one of %s,%s, or " PNR_SWITCH_AUTO,
					share->storage.server, share->storage.standby));
	pnr_keeper_state_load(node->ctx, id, &keeper);
	if (!keeper.is_current)
		return pnr_fail(err, ESRCH, PNR_E_CANNOT_MOVE, WHAT(id), "its keeper does not run",
				PNR_FMT("run 'systemctl restart " PNR_KEEPER_UNIT "'", id));
	if (!pnr_state_is_usable(keeper.health.state) && keeper.health.state != PNR_HUNG &&
	    keeper.health.state != PNR_STARTING)
		return pnr_fail(err, ENOENT, PNR_E_CANNOT_MOVE, WHAT(id),
				PNR_FMT("it is %s", pnr_state_name(keeper.health.state)),
				PNR_FMT("see 'pve-nfs-rdma status %s'", id));
	return 0;
}

static void send_request(const struct pnr_ctx *ctx, const char *id, const char *token,
			 const char *address, bool restarted, pnr_deadline deadline)
{
	PNR_AUTO(json) json_object *request = json_object_new_object();

	pnr_json_set_string(request, "token", token);
	pnr_json_set_string(request, "address", pnr_equal(address, PNR_SWITCH_AUTO) ? "" : address);
	pnr_json_set_bool(request, "restarted", restarted);
	pnr_json_set_int(request, "deadline", deadline);
	pnr_state_file_save(ctx, id, PNR_SWITCH_STATE, request);
}

/* Returns whether anything has changed, or a negative errno. */
static int await_answer(const struct pnr_ctx *ctx, const char *id, const char *token,
			pnr_deadline deadline, struct pnr_error *err)
{
	struct pnr_error fault;

	for (; !pnr_expired(deadline); pnr_sleep_until(pnr_deadline_in(POLL_MS))) {
		PNR_AUTO(json)
		json_object *report = pnr_state_file_load(ctx, id, PNR_FAILOVER_STATE);
		json_object *answer = pnr_json_get(report, "answer");

		if (!pnr_equal(pnr_json_string(answer, "token"), token))
			continue;
		return pnr_json_error(answer, "error", &fault) ? pnr_pass_on(err, EIO, &fault)
							       : pnr_json_bool(answer, "changed");
	}
	pnr_state_file_remove(ctx, id, PNR_SWITCH_STATE);
	return pnr_fail(err, ETIME, PNR_E_TIMEOUT, WHAT(id), "its keeper did not finish in time",
			PNR_FMT("'pve-nfs-rdma status %s' shows where it runs now", id));
}

int pnr_switch_report(const struct pnr_ctx *ctx, const char *id, const char *address,
		      bool restarted, json_object **ret, struct pnr_error *err)
{
	const char *token = PNR_FMT("%08x%08x", arc4random(), arc4random());
	pnr_deadline deadline = pnr_ctx_deadline(ctx, SWITCH_MS);
	PNR_AUTO(node) struct pnr_node node = { 0 };
	int r = pnr_node_read(ctx, PNR_READ_FSTAB, &node, err)
			?: check_request(&node, id, address, err);

	if (r < 0)
		return r;

	PNR_AUTO(close) int lock = pnr_runtime_lock_open(PNR_FMT("switch.%s", id));

	if (lock < 0)
		return pnr_fail_errno(err, lock, WHAT(id));
	if (flock(lock, LOCK_EX | LOCK_NB) < 0)
		return pnr_fail(err, EBUSY, PNR_E_BUSY, WHAT(id), "another switch is under way",
				"wait for it, then run the same command again");
	send_request(ctx, id, token, address, restarted, deadline);
	r = await_answer(ctx, id, token, deadline, err);
	if (r < 0)
		return r;
	*ret = json_object_new_object();
	pnr_json_set_bool(*ret, "ok", true);
	pnr_json_set_string(*ret, "id", id);
	pnr_json_set_bool(*ret, "changed", r);
	pnr_failover_describe(ctx, &pnr_node_managed(&node, id)->storage, NULL, *ret);
	return 0;
}
