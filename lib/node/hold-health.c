/* What a hold means for a storage's health, and for starting its guests on another node. */
#include "base/array.h"
#include "base/cleanup.h"
#include "node/hold.h"
#include "node/keeper-state.h"
#include "node/live.h"
#include "node/state-file.h"

#define MAX_NAMED 6
/* No attempt of the kernel to connect lasts this long. */
#define SEAL_MS 120000

static bool is_first_suspect_of_its_guest(const struct pnr_hold *hold,
					  const struct pnr_writer *writer)
{
	PNR_EACH(other, &hold->writers)
		if (other->is_suspect && other->user.vmid == writer->user.vmid)
			return other == writer;
	return false;
}

static void name_suspects(const struct pnr_hold *hold, struct pnr_text *ret)
{
	unsigned count = 0;

	PNR_EACH(writer, &hold->writers) {
		const char *name = PNR_USER_NAME(&writer->user);

		if (!is_first_suspect_of_its_guest(hold, writer) || ++count > MAX_NAMED)
			continue;
		pnr_text_join(
			ret, "; ",
			writer->left_for[0]
				? PNR_FMT("%s has been on %s", name, writer->left_for)
				: PNR_FMT("%s has stopped, and /etc/pve does not show that it "
					  "has stayed on this node",
					  name));
	}
	if (count > MAX_NAMED)
		pnr_text_printf(ret, "; and %u more", count - MAX_NAMED);
}

static struct pnr_health judge_suspects(const struct pnr_ctx *ctx, const char *id,
					const struct pnr_hold *hold)
{
	PNR_AUTO(text) struct pnr_text cause = { 0 };
	const char *abandon =
		pnr_hold_can_discard(ctx, hold) ? PNR_FMT(PNR_ABANDON_COMMAND, id) : "";

	name_suspects(hold, &cause);
	pnr_text_printf(&cause, "; so the writes from the outage are held back, as they could "
				"damage a disk");
	if (hold->bystanders[0])
		pnr_text_printf(&cause, "; the fence before %s also stops %s", hold->fenced,
				hold->bystanders);
	return pnr_health_of(
		PNR_FAULT_WRITES_HELD, pnr_text_string(&cause),
		PNR_FMT("to discard them, %s; only if no other node has used those disks, send "
			"them with '" PNR_RELEASE_COMMAND "'",
			*abandon
				? PNR_FMT("run '%s', which stops this node's guests on the storage",
					  abandon)
				: "reset this node, as its kernel offers no other way",
			id),
		abandon);
}

static struct pnr_health judge_abandoned(const struct pnr_ctx *ctx, const char *id,
					 const struct pnr_hold *hold)
{
	struct pnr_takeover takeover = pnr_takeover_of(ctx, id);

	return pnr_health_of(
		PNR_FAULT_ABANDONED,
		PNR_FMT("it has been abandoned, and is mounted again when nothing uses the old "
			"mount%s%s",
			hold->holders[0] ? "; that was in use by " : "", hold->holders),
		PNR_FMT("%send what still uses it, then run '" PNR_ABANDON_COMMAND
			"'; if that does not help, reset this node; meanwhile, %s",
			hold->holders[0] ? "" : "restore the path; if it does not come back then, ",
			id, takeover.advice),
		PNR_FMT(PNR_ABANDON_COMMAND, id));
}

static bool has_ended_writer(const struct pnr_hold *hold)
{
	PNR_EACH(writer, &hold->writers)
		if (writer->has_ended)
			return true;
	return false;
}

struct pnr_health pnr_hold_health(const struct pnr_ctx *ctx, const char *id)
{
	PNR_AUTO(hold) struct pnr_hold hold = { 0 };

	pnr_hold_load(ctx, id, &hold);
	if (hold.phase == PNR_ABANDONED)
		return judge_abandoned(ctx, id, &hold);
	if (pnr_hold_has_suspects(&hold))
		return judge_suspects(ctx, id, &hold);
	if (hold.is_dead)
		return pnr_health_of(PNR_FAULT_HUNG,
				     PNR_FMT("%s: %s", hold.silence.what, hold.silence.cause), "",
				     PNR_FMT("pve-nfs-rdma doctor %s", id));
	/* Started again now, the guest could be overtaken by its own earlier writes. */
	if (hold.phase == PNR_SENDING && has_ended_writer(&hold))
		return pnr_health_of(PNR_FAULT_SENDING,
				     "the server answers again, and the writes of a guest that has "
				     "stopped are being sent",
				     "wait for them before you start that guest on any node", "");
	return pnr_health_of(PNR_FAULT_NONE, "", "", "");
}

static bool is_fenced_by(const struct pnr_ctx *ctx, const struct pnr_storage *storage,
			 const char *id)
{
	PNR_AUTO(hold) struct pnr_hold hold = { 0 };
	char address[INET6_ADDRSTRLEN];

	return storage->transport == PNR_RDMA && pnr_hold_load(ctx, id, &hold) &&
	       pnr_live_address(ctx, storage, address, NULL) == 0 &&
	       pnr_list_has(hold.fenced, address);
}

int pnr_holds_allow(const struct pnr_ctx *ctx, const struct pnr_storage *storage, bool mounts,
		    const char *what, struct pnr_error *err)
{
	if (ctx->offline)
		return 0;

	PNR_AUTO(paths) struct pnr_paths ids = pnr_holds_list();

	PNR_EACH(id, &ids) {
		struct pnr_health held = pnr_hold_health(ctx, *id);

		if ((held.fault == PNR_FAULT_WRITES_HELD || held.fault == PNR_FAULT_ABANDONED) &&
		    (pnr_equal(*id, storage->id) || (mounts && is_fenced_by(ctx, storage, *id))))
			return pnr_fail(
				err, EBUSY, PNR_E_WRITES_HELD, what,
				PNR_FMT("the storage '%s' is fenced off from its server: %s", *id,
					held.cause),
				held.remedy);
	}
	return 0;
}

static struct pnr_takeover takeover(const char *answer, const char *advice)
{
	struct pnr_takeover result = { answer };

	PNR_COPY(result.advice, advice);
	return result;
}

static struct pnr_takeover needs_reset(const char *reason)
{
	return takeover(PNR_TAKEOVER_RESET,
			PNR_FMT("reset this node before you start one of its guests on another: "
				"%s, so their writes could still reach the disks",
				reason));
}

struct pnr_takeover pnr_takeover_of(const struct pnr_ctx *ctx, const char *id)
{
	PNR_AUTO(hold) struct pnr_hold hold = { 0 };
	struct pnr_keeper_state keeper;

	pnr_hold_load(ctx, id, &hold);
	pnr_keeper_state_load(ctx, id, &keeper);
	if (!hold.phase)
		return needs_reset(keeper.is_current
					   ? "only an RDMA path that has fallen silent is fenced"
					   : "the keeper does not run");
	if (hold.phase == PNR_SENDING)
		return takeover(PNR_TAKEOVER_NOT_YET,
				"the server answers again; wait until the storage is active, or "
				"reset this node, before you start one of its guests on another");
	if (hold.weakness[0])
		return needs_reset(hold.weakness);
	if (!pnr_hold_can_discard(ctx, &hold))
		return needs_reset("the kernel cannot discard the requests, as before Linux 6.5");
	if (hold.has_writers_listed && !hold.writers.count)
		return takeover(PNR_TAKEOVER_SAFE, "no guest of this node has a disk there open "
						   "for writing, so any may be started on another");
	if (!hold.is_sealed && pnr_expired(hold.began + SEAL_MS))
		return needs_reset("the kernel keeps a connection open");
	if (!hold.is_sealed || !hold.has_writers_listed)
		return takeover(
			PNR_TAKEOVER_NOT_YET,
			"the kernel still has a connection, or is making one, which can "
			"take 2 minutes; wait for that, or reset this node, before you start "
			"one of its guests on another");
	if (hold.phase == PNR_ABANDONED)
		return takeover(PNR_TAKEOVER_SAFE,
				"a guest that has stopped here may be started on another node");
	return takeover(PNR_TAKEOVER_SAFE,
			PNR_FMT("the writes are held back, so a guest may be stopped here and "
				"started on another node; '" PNR_ABANDON_COMMAND
				"' stops them all, and discards the writes",
				id));
}

void pnr_takeover_advise(const struct pnr_ctx *ctx, const char *id, struct pnr_health *health)
{
	if (health->fault != PNR_FAULT_HUNG)
		return;

	struct pnr_takeover found = pnr_takeover_of(ctx, id);

	PNR_COPY(health->remedy, found.advice);
}
