#include "failover/review.h"

#include "base/array.h"
#include "base/cleanup.h"
#include "failover/fence.h"
#include "failover/group.h"

/* No guest is stopped, moved, started and moved back in this time. */
#define EARLY_MS 5000

int pnr_hold_find_users(const struct pnr_ctx *ctx, const struct pnr_hold *hold,
			struct pnr_disk_users *ret, struct pnr_error *err)
{
	PNR_AUTO(free) struct pnr_mount *items = calloc(hold->mounts.count + 1, sizeof(*items));
	struct pnr_mounts mounts = { items };

	if (!items)
		return pnr_fail_memory(err);
	PNR_EACH(mount, &hold->mounts)
		if (pnr_superblock_exists(ctx, &mount->superblock))
			items[mounts.count++] = (struct pnr_mount){
				.device = mount->superblock.device,
				.path = mount->path,
			};
	return pnr_disk_users_find(ctx, &mounts, ret) < 0 ? pnr_fail_memory(err) : 0;
}

int pnr_hold_locate(const struct pnr_ctx *ctx, const struct pnr_hold *hold, struct pnr_text *ret,
		    struct pnr_error *err)
{
	size_t count = hold->writers.count;
	PNR_AUTO(free) struct pnr_whereabouts *places = calloc(count + 1, sizeof(*places));

	if (!places)
		return pnr_fail_memory(err);
	for (size_t i = 0; i < count; i++)
		places[i].vmid = hold->writers.items[i].user.vmid;

	int r = pnr_whereabouts_read(ctx, places, count, err);

	if (r == 0)
		pnr_text_append(ret, places, count * sizeof(*places));
	return r;
}

static const struct pnr_whereabouts *find_place(const struct pnr_text *places, unsigned vmid,
						struct pnr_whereabouts *buffer)
{
	for (size_t at = 0; at + sizeof(*buffer) <= places->length; at += sizeof(*buffer)) {
		memcpy(buffer, places->data + at, sizeof(*buffer));
		if (buffer->vmid == vmid)
			return buffer;
	}
	return NULL;
}

/* The kernel does not say whose a request is, so any on the same superblock may be theirs. */
static void look_for_writes(const struct pnr_ctx *ctx, struct pnr_hold *hold,
			    const struct pnr_superblock *superblock)
{
	bool is_known = false, may_write = false;

	PNR_EACH(writer, &hold->writers) {
		if (writer->user.device != superblock->device || !pnr_writer_is_gone(writer))
			continue;
		if (!is_known)
			may_write = pnr_superblock_may_write(ctx, superblock);
		is_known = true;
		writer->may_write = may_write;
	}
}

enum pnr_write_verdict pnr_hold_review(const struct pnr_ctx *ctx, struct pnr_hold *hold,
				       const struct pnr_text *places)
{
	struct pnr_whereabouts place;

	PNR_EACH(writer, &hold->writers) {
		writer->has_ended = writer->has_ended || !pnr_disk_user_runs(ctx, &writer->user);
		writer->stay = PNR_STAY_UNASKED;
		if (places)
			pnr_writer_note(writer, find_place(places, writer->user.vmid, &place),
					!pnr_expired(hold->began + EARLY_MS));
	}
	PNR_EACH(mount, &hold->mounts)
		look_for_writes(ctx, hold, &mount->superblock);
	return pnr_writes_judge(hold);
}

static bool may_send(const struct pnr_ctx *ctx, struct pnr_hold *hold,
		     const struct pnr_text *places, enum pnr_outlook outlook)
{
	PNR_EACH(writer, &hold->writers)
		writer->has_ended |= outlook == PNR_NODE_STOPS;
	pnr_hold_review(ctx, hold, places);
	if (outlook == PNR_KEEPER_STOPS || outlook == PNR_NODE_STOPS)
		PNR_EACH(writer, &hold->writers)
			writer->stay = PNR_STAY_UNPROVEN;
	return pnr_writes_judge(hold) != PNR_HOLD_BACK && outlook != PNR_PATH_SILENT;
}

static bool is_over(const struct pnr_ctx *ctx, struct pnr_hold *hold, const struct pnr_text *places,
		    enum pnr_outlook outlook)
{
	if (hold->phase == PNR_SENDING ||
	    (hold->phase == PNR_HOLDING && may_send(ctx, hold, places, outlook)))
		return true;
	PNR_EACH(mount, &hold->mounts)
		if (pnr_superblock_exists(ctx, &mount->superblock))
			return false;
	return true;
}

int pnr_hold_settle(const struct pnr_ctx *ctx, const char *id, enum pnr_outlook outlook,
		    struct pnr_error *err)
{
	PNR_AUTO(hold) struct pnr_hold hold = { 0 };
	PNR_AUTO(text) struct pnr_text places = { 0 };

	if (!pnr_hold_load(ctx, id, &hold))
		return 0;

	PNR_AUTO(close) int leader = pnr_group_lead(hold.group, false);

	if (leader < 0)
		return 0;
	if (hold.phase == PNR_HOLDING && hold.writers.count)
		pnr_hold_locate(ctx, &hold, &places, NULL);

	PNR_AUTO(close) int lock = pnr_hold_lock(err);

	if (lock < 0)
		return lock;
	if (!pnr_hold_load(ctx, id, &hold))
		return 0;
	if (is_over(ctx, &hold, &places, outlook))
		hold.phase = PNR_NO_HOLD;
	hold.has_path = outlook != PNR_PATH_SILENT;
	pnr_hold_save(ctx, &hold);
	return pnr_fences_sweep(err);
}
