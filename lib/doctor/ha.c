/* HA guests that have given up, as they do when the server comes late. */
#include "doctor/check.h"
#include "node/dependents.h"
#include "pve-config/ha.h"

void pnr_check_ha_errors(const struct check_context *context)
{
	struct pnr_node *node = &context->doctor->node;
	PNR_AUTO(ha) struct pnr_ha ha = { 0 };
	struct pnr_error err;

	if (!node->has_config || !context->share->known->dependents.guests.count)
		return;
	if (pnr_ha_read(context->ctx, &ha, &err) < 0)
		return pnr_check_skip(context, err.cause);
	PNR_EACH(entry, &context->share->known->dependents.guests) {
		const char *sid = PNR_HA_SID(entry->guest);

		if (entry->needs_it && pnr_ha_wants_started(&ha, sid) &&
		    pnr_equal(pnr_json_string(pnr_ha_service(&ha, sid), "state"), "error"))
			pnr_check_warn(
				context,
				PNR_FMT("HA has %s on %s in the state error, and will not start "
					"it again; that follows when a storage comes late",
					PNR_GUEST_NAME(entry->guest), entry->guest->node),
				PNR_FMT("once the storage works, run 'ha-manager set %s --state "
					"disabled', wait until HA shows it as disabled, and run "
					"'ha-manager set %s --state started'",
					sid, sid));
	}
}
