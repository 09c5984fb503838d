#include "node/failover-state.h"

#include "base/cleanup.h"
#include "base/standby.h"
#include "node/hold.h"
#include "node/keeper-state.h"
#include "node/state-file.h"

/* The report is renewed every few seconds. */
#define CURRENT_SECONDS 20

bool pnr_failover_state_is_stale(const struct pnr_ctx *ctx, const char *id)
{
	return pnr_state_file_age(ctx, id, PNR_FAILOVER_STATE) > CURRENT_SECONDS;
}

static json_object *load(const struct pnr_ctx *ctx, const struct pnr_storage *storage)
{
	return storage->standby[0] ? pnr_state_file_load(ctx, storage->id, PNR_FAILOVER_STATE)
				   : NULL;
}

static json_object *find_address(json_object *saved, const char *address)
{
	PNR_JSON_EACH(item, pnr_json_get(saved, "addresses"))
		if (pnr_equal(pnr_json_string(item, "address"), address))
			return item;
	return NULL;
}

static json_object *describe_address(json_object *saved, const char *address,
				     const struct pnr_mount *mount)
{
	static const char *const keys[] = { "adapter", "code", "cause", "remedy", NULL };
	json_object *item = find_address(saved, address), *report = json_object_new_object();

	pnr_json_set_string(report, "address", address);
	pnr_json_set_string(report, "state",
			    item ? pnr_json_string(item, "state") : PNR_ADDRESS_UNKNOWN);
	pnr_json_set_bool(report, "in_use",
			  item ? pnr_json_bool(item, "in_use")
			       : mount && pnr_equal(mount->address, address));
	pnr_json_set(report, "connections", json_object_get(pnr_json_get(item, "connections")));
	pnr_json_set(report, "calls", json_object_get(pnr_json_get(item, "calls")));
	for (const char *const *key = keys; *key; key++)
		pnr_json_set_string(report, *key,
				    *pnr_json_string(item, *key) ? pnr_json_string(item, *key)
								 : NULL);
	return report;
}

static json_object *describe_addresses(const struct pnr_ctx *ctx, const struct pnr_storage *storage,
				       json_object *saved, const struct pnr_mount *mount)
{
	struct pnr_address_list list = pnr_storage_addresses(storage);
	json_object *addresses = json_object_new_array();

	if (saved && pnr_failover_state_is_stale(ctx, storage->id))
		saved = NULL;
	for (size_t i = 0; storage->standby[0] && i < list.count; i++)
		pnr_json_append(addresses, describe_address(saved, list.items[i], mount));
	return addresses;
}

/* While a keeper finds the storage in order, the question does not arise. */
static const char *takeover_of(const struct pnr_ctx *ctx, const char *id,
			       const struct pnr_mount *mount)
{
	struct pnr_keeper_state keeper;

	if (mount)
		pnr_keeper_state_load(ctx, id, &keeper);
	if (pnr_hold_health(ctx, id).fault == PNR_FAULT_NONE &&
	    (!mount || (keeper.is_current && keeper.health.state != PNR_HUNG)))
		return NULL;
	return pnr_takeover_of(ctx, id).answer;
}

void pnr_failover_describe(const struct pnr_ctx *ctx, const struct pnr_storage *storage,
			   const struct pnr_mount *mount, json_object *report)
{
	PNR_AUTO(json) json_object *saved = load(ctx, storage);

	pnr_json_set(report, "addresses", describe_addresses(ctx, storage, saved, mount));
	pnr_json_set(report, "moves",
		     saved ? json_object_new_int64(pnr_json_int(saved, "moves")) : NULL);
	pnr_json_set(report, "last_move", json_object_get(pnr_json_get(saved, "last_move")));
	pnr_json_set_bool(report, "pinned", pnr_json_bool(saved, "pinned"));
	pnr_json_set_bool(report, "away", pnr_json_bool(saved, "away"));
}

void pnr_hold_describe(const struct pnr_ctx *ctx, const char *id, const struct pnr_mount *mount,
		       json_object *report)
{
	PNR_AUTO(json)
	json_object *saved = mount ? pnr_state_file_load(ctx, id, PNR_FAILOVER_STATE) : NULL;

	pnr_json_set_string(report, "takeover", takeover_of(ctx, id, mount));
	pnr_json_set(report, "false_alarms", json_object_get(pnr_json_get(saved, "false_alarms")));
}

const char *pnr_move_text(json_object *move, char buffer[256])
{
	static const struct {
		const char *reason, *words;
	} reasons[] = {
		{ "failure", ", because the old path had failed" },
		{ "request", " on request" },
		{ "return", ", which works again" },
		{ NULL, "" },
	};
	size_t i = 0;

	while (reasons[i].reason && !pnr_equal(reasons[i].reason, pnr_json_string(move, "reason")))
		i++;
	return pnr_format(buffer, 256, "moved from %s to %s%s", pnr_json_string(move, "from"),
			  pnr_json_string(move, "to"), reasons[i].words);
}

static struct pnr_health judge_addresses(json_object *addresses, const char *moving_to)
{
	PNR_AUTO(text) struct pnr_text troubles = { 0 };
	const char *remedy = "";
	bool has_standby = false;
	unsigned active = 0;

	PNR_JSON_EACH(item, addresses) {
		const char *state = pnr_json_string(item, "state");

		has_standby |= pnr_equal(state, PNR_ADDRESS_ACTIVE) && active++;
		if (pnr_list_has(PNR_ADDRESS_READY "," PNR_ADDRESS_CHECKING "," PNR_ADDRESS_UNKNOWN,
				 state)) {
			has_standby |= !pnr_json_bool(item, "in_use");
		} else if (pnr_equal(state, PNR_ADDRESS_DOWN) ||
			   (!pnr_json_bool(item, "in_use") && !*moving_to)) {
			pnr_text_join(&troubles, "; ",
				      PNR_FMT("%s is %s: %s", pnr_json_string(item, "address"),
					      state, pnr_json_string(item, "cause")));
			remedy = *remedy ? remedy : pnr_json_string(item, "remedy");
		}
	}
	if (!troubles.length)
		return pnr_health_of(PNR_FAULT_NONE, "", "", "");
	return pnr_health_of(
		has_standby ? PNR_FAULT_STANDBY_LOST : PNR_FAULT_NO_STANDBY,
		PNR_FMT("%s%s", has_standby ? "" : "no standby is ready: ", troubles.data), remedy,
		"");
}

struct pnr_health pnr_failover_health(const struct pnr_ctx *ctx, const struct pnr_share *share)
{
	const struct pnr_storage *storage = &share->storage;
	PNR_AUTO(json) json_object *saved = load(ctx, storage);

	if (!saved)
		return pnr_health_of(PNR_FAULT_NONE, "", "", "");
	if (pnr_failover_state_is_stale(ctx, storage->id))
		return pnr_health_of(PNR_FAULT_NO_STANDBY, "nothing watches the standbys",
				     "restart the keeper",
				     PNR_FMT("systemctl restart " PNR_KEEPER_UNIT, storage->id));
	/* Connections that are spread let a check through, while guests wait on the others. */
	if (pnr_json_get(saved, "stuck_on"))
		return pnr_health_of(
			PNR_FAULT_HUNG,
			PNR_FMT("the kernel is trying to reconnect to %s; unless that path is "
				"repaired, this can take 2 minutes, and then its connections are "
				"moved",
				pnr_json_string(saved, "stuck_on")),
			"", PNR_FMT("pve-nfs-rdma doctor %s", storage->id));

	PNR_AUTO(json)
	json_object *addresses = describe_addresses(ctx, storage, saved, share->mount);

	return judge_addresses(addresses, pnr_json_string(saved, "moving_to"));
}
