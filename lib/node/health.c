#include "node/health.h"

#include "base/cleanup.h"
#include "base/escape.h"
#include "node/live.h"

const char *pnr_state_name(enum pnr_state state)
{
	static const char *const names[] = {
		"starting", "ok", "degraded", "unmounted", "hung", "stale", "wrong-export",
	};

	return names[state];
}

bool pnr_state_is_usable(enum pnr_state state)
{
	return state == PNR_OK || state == PNR_DEGRADED;
}

bool pnr_state_withdraws(enum pnr_state state)
{
	return state == PNR_HUNG || state == PNR_STALE || state == PNR_WRONG_EXPORT;
}

struct pnr_health pnr_health_of(enum pnr_state state, const char *cause)
{
	struct pnr_health health = { state };

	pnr_escape(health.cause, sizeof(health.cause), cause);
	return health;
}

struct pnr_health pnr_health_judge(const struct pnr_ctx *ctx, const struct pnr_storage *storage,
				   const struct pnr_mount *mount,
				   const struct pnr_share_check *check)
{
	PNR_AUTO(text) struct pnr_text differences = { 0 };
	bool lost_marker = check->had_marker && !check->error && !check->marked &&
			   !pnr_storage_is_read_only(storage);

	if (!mount->nfs || (lost_marker && !pnr_live_has_export(storage, mount)))
		return pnr_health_of(PNR_WRONG_EXPORT,
				     PNR_FMT("%s is mounted in its place", mount->source));
	if (check->error == ESTALE)
		return pnr_health_of(PNR_STALE, "the server no longer knows the mounted folder");
	if ((check->error == EIO || check->error == ETIMEDOUT) &&
	    pnr_options_are_soft(mount->options))
		return pnr_health_of(PNR_HUNG, "the soft mount has given up on the server");
	if (check->error)
		return pnr_health_of(PNR_DEGRADED,
				     PNR_FMT("the share answers: %s", strerror(check->error)));
	if (lost_marker && check->empty)
		return pnr_health_of(PNR_WRONG_EXPORT,
				     "the share has lost its mark and its content; "
				     "has the server mounted its disk?");
	pnr_live_differences(ctx, storage, mount, &differences);
	if (differences.length)
		return pnr_health_of(PNR_DEGRADED, differences.data);
	return pnr_health_of(PNR_OK, lost_marker ? PNR_FMT("the mark is gone; 'pve-nfs-rdma add %s "
							   "--accept-share' makes it anew",
							   storage->id)
						 : "");
}
