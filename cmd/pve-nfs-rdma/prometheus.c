#include "cmd/pve-nfs-rdma/prometheus.h"

#include <inttypes.h>

#include "base/array.h"
#include "node/failover-state.h"
#include "node/health.h"

#define PREFIX "pve_nfs_rdma_"

/* False if the storage has no such value now, so that no zero passes for a measurement. */
typedef bool value_fn(json_object *storage, const char *key, int64_t *ret);

static bool number(json_object *storage, const char *key, int64_t *ret)
{
	*ret = pnr_json_int(storage, key);
	return pnr_json_get(storage, key);
}

static bool number_or_zero(json_object *storage, const char *key, int64_t *ret)
{
	*ret = pnr_json_int(storage, key);
	return true;
}

static bool counter(json_object *storage, const char *key, int64_t *ret)
{
	return number(pnr_json_get(storage, "counters"), key, ret);
}

static bool flag(json_object *storage, const char *key, int64_t *ret)
{
	*ret = pnr_json_bool(storage, key);
	return true;
}

static bool length(json_object *storage, const char *key, int64_t *ret)
{
	*ret = (int64_t)pnr_json_length(pnr_json_get(storage, key));
	return true;
}

static bool in_definition(json_object *storage, const char *key, int64_t *ret)
{
	json_object *definition = pnr_json_get(storage, "definition");

	*ret = *pnr_json_string(definition, key) != '\0';
	return pnr_equal(pnr_json_string(definition, "state"), "active");
}

static bool on_purpose(json_object *storage, const char *key, int64_t *ret)
{
	bool is_known = in_definition(storage, key, ret);

	*ret |= pnr_json_bool(pnr_json_get(storage, "definition"), "left_out");
	return is_known;
}

static bool ready_standbys(json_object *storage, const char *key, int64_t *ret)
{
	unsigned active = 0;

	/* Where connections are spread, each address stands by for the others. */
	*ret = 0;
	PNR_JSON_EACH(item, pnr_json_get(storage, key))
		*ret += pnr_equal(pnr_json_string(item, "state"), PNR_ADDRESS_READY) ||
			(pnr_equal(pnr_json_string(item, "state"), PNR_ADDRESS_ACTIVE) && active++);
	return pnr_json_length(pnr_json_get(storage, key));
}

static bool move_time(json_object *storage, const char *key, int64_t *ret)
{
	return number(pnr_json_get(storage, "last_move"), key, ret);
}

static bool is_running(json_object *storage, const char *key, int64_t *ret)
{
	*ret = pnr_equal(pnr_json_string(storage, key), "running");
	return true;
}

static bool is_rdma(json_object *storage, const char *key, int64_t *ret)
{
	*ret = pnr_equal(pnr_json_string(storage, key), "rdma");
	return true;
}

/* A name that ends in _total is a counter, and any other a gauge. */
static const struct metric {
	const char *name;
	value_fn *value;
	const char *key;
	const char *help;
	bool in_milliseconds;
} metrics[] = {
	{ "mounted", flag, "mounted", "Whether the share is mounted." },
	{ "responding", flag, "responding", "Whether the mount answered in time." },
	{ "linked", flag, "linked", "Whether the guard link lets Proxmox VE use the storage." },
	{ "keeper_running", is_running, "keeper", "Whether the storage's keeper runs." },
	{ "on_rdma", is_rdma, "transport", "Whether every connection of the mount is RDMA." },
	{ "pnfs", flag, "pnfs", "Whether data may take connections that on_rdma does not cover." },
	{ "wants_rdma", is_rdma, "wanted_transport", "Whether fstab asks for RDMA." },
	{ "drift", length, "drift", "Differences among fstab, units, stanza and live mount." },
	{ "definition_differs", in_definition, "differences",
	  "Whether fstab has yet to follow the cluster's definition." },
	{ "definition_exception", on_purpose, "exception",
	  "Whether this node differs from the cluster's definition on purpose." },
	{ "connections", number_or_zero, "connections", "Connections to the server." },
	{ "size_bytes", number, "size_bytes", "Size of the share." },
	{ "used_bytes", number, "used_bytes", "Space in use on the share." },
	{ "available_bytes", number, "available_bytes", "Space left on the share." },
	{ "check_duration_seconds", number, "check_milliseconds", "Time that the check took.",
	  true },
	{ "state_since_timestamp_seconds", number, "since", "When the present state began." },
	{ "last_success_timestamp_seconds", number, "last_success",
	  "When the mount last answered." },
	{ "connects_total", counter, "connects", "Connection attempts of the mount's client." },
	{ "sends_total", counter, "sends", "Calls sent on the client's connections." },
	{ "receives_total", counter, "receives", "Replies received on the client's connections." },
	{ "bad_xids_total", counter, "bad_xids", "Replies that matched no call." },
	{ "marshal_failures_total", counter, "marshal_failures",
	  "Calls that could not be prepared for RDMA." },
	{ "bad_replies_total", counter, "bad_replies", "RDMA replies that were faulty or errors." },
	{ "recycled_mrs_total", counter, "recycled_mrs",
	  "Memory regions replaced after a failure." },
	{ "orphaned_mrs_total", counter, "orphaned_mrs", "Memory regions lost after a failure." },
	{ "operations_total", counter, "operations", "NFS operations of this mount." },
	{ "transmissions_total", counter, "transmissions",
	  "Times that those operations were sent, repeats included." },
	{ "timeouts_total", counter, "timeouts", "Operations that ran into a major timeout." },
	{ "read_bytes_total", counter, "bytes_read", "Data read from the server." },
	{ "written_bytes_total", counter, "bytes_written", "Data written to the server." },
	{ "reads_total", counter, "reads", "READ calls that have ended." },
	{ "writes_total", counter, "writes", "WRITE calls that have ended." },
	{ "read_node_seconds_total", counter, "read_node_milliseconds",
	  "Time that reads have waited on this node.", true },
	{ "read_server_seconds_total", counter, "read_server_milliseconds",
	  "Time that reads have waited for the network and the server.", true },
	{ "write_node_seconds_total", counter, "write_node_milliseconds",
	  "Time that writes have waited on this node.", true },
	{ "write_server_seconds_total", counter, "write_server_milliseconds",
	  "Time that writes have waited for the network and the server.", true },
	{ "standbys_ready", ready_standbys, "addresses",
	  "Addresses that the mount could move to now." },
	{ "pinned", flag, "pinned", "Whether the connections stay on one address on request." },
	{ "moves_total", number, "moves", "Moves of the connections between addresses." },
	{ "last_move_timestamp_seconds", move_time, "time", "When the last move ended." },
	{ "last_move_duration_seconds", move_time, "milliseconds",
	  "How long it took, from the start of the silence if there was one.", true },
};

static void begin_family(struct pnr_text *text, const char *name, const char *help)
{
	bool is_counter = pnr_equal(strrchr(name, '_'), "_total");

	pnr_text_printf(text, "# HELP " PREFIX "%s %s\n# TYPE " PREFIX "%s %s\n", name, help, name,
			is_counter ? "counter" : "gauge");
}

static void put_label(struct pnr_text *text, char opener, const char *name, const char *value)
{
	pnr_text_printf(text, "%c%s=\"", opener, name);
	for (; *value; value++) {
		if (strchr("\\\"\n", *value))
			pnr_text_append(text, "\\", 1);
		pnr_text_append(text, *value == '\n' ? "n" : value, 1);
	}
	pnr_text_append(text, "\"", 1);
}

/* Leaves the braces open for more labels. */
static void begin_sample(struct pnr_text *text, const char *name, json_object *storage)
{
	pnr_text_printf(text, PREFIX "%s", name);
	put_label(text, '{', "storage", pnr_json_string(storage, "id"));
}

static void put_info(struct pnr_text *text, json_object *storages)
{
	static const char *const labels[] = { "source", "path", "version", "adapter", "address" };

	begin_family(text, "info", "Where the storage comes from, in labels.");
	PNR_JSON_EACH(storage, storages) {
		begin_sample(text, "info", storage);
		for (size_t i = 0; i < PNR_COUNT(labels); i++)
			put_label(text, ',', labels[i], pnr_json_string(storage, labels[i]));
		pnr_text_printf(text, "} 1\n");
	}
}

static void put_states(struct pnr_text *text, json_object *storages)
{
	begin_family(text, "state", "1 for the storage's present state, and 0 for the others.");
	PNR_JSON_EACH(storage, storages) {
		for (enum pnr_state state = PNR_OK; state <= PNR_WRONG_EXPORT; state++) {
			const char *name = pnr_state_name(state);

			begin_sample(text, "state", storage);
			put_label(text, ',', "state", name);
			pnr_text_printf(text, "} %d\n",
					pnr_equal(pnr_json_string(storage, "state"), name));
		}
	}
}

static void put_faults(struct pnr_text *text, json_object *storages)
{
	begin_family(text, "fault", "1 for what is wrong with the storage; absent if nothing is.");
	PNR_JSON_EACH(storage, storages) {
		if (!pnr_json_get(storage, "fault"))
			continue;
		begin_sample(text, "fault", storage);
		put_label(text, ',', "fault", pnr_json_string(storage, "fault"));
		pnr_text_printf(text, "} 1\n");
	}
}

static void put_addresses(struct pnr_text *text, json_object *storages)
{
	static const char *const labels[] = { "address", "adapter", "state" };

	begin_family(text, "address", "1 for each address of a storage with standbys, in labels.");
	PNR_JSON_EACH(storage, storages) {
		PNR_JSON_EACH(item, pnr_json_get(storage, "addresses")) {
			begin_sample(text, "address", storage);
			for (size_t i = 0; i < PNR_COUNT(labels); i++)
				put_label(text, ',', labels[i], pnr_json_string(item, labels[i]));
			pnr_text_printf(text, "} 1\n");
		}
	}
}

static void put_by_address(struct pnr_text *text, json_object *storages, const char *name,
			   const char *key, const char *help)
{
	int64_t value;

	begin_family(text, name, help);
	PNR_JSON_EACH(storage, storages) {
		PNR_JSON_EACH(item, pnr_json_get(storage, "addresses")) {
			if (!number(item, key, &value))
				continue;
			begin_sample(text, name, storage);
			put_label(text, ',', "address", pnr_json_string(item, "address"));
			pnr_text_printf(text, "} %" PRId64 "\n", value);
		}
	}
}

static void put_metric(struct pnr_text *text, const struct metric *metric, json_object *storages)
{
	int64_t value;

	begin_family(text, metric->name, metric->help);
	PNR_JSON_EACH(storage, storages) {
		if (!metric->value(storage, metric->key, &value))
			continue;
		begin_sample(text, metric->name, storage);
		if (metric->in_milliseconds)
			pnr_text_printf(text, "} %.3f\n", (double)value / 1000);
		else
			pnr_text_printf(text, "} %" PRId64 "\n", value);
	}
}

void status_format_prometheus(json_object *status, struct pnr_text *text)
{
	json_object *storages = pnr_json_get(status, "storages");

	begin_family(text, "checked_timestamp_seconds", "When these values were gathered.");
	pnr_text_printf(text, PREFIX "checked_timestamp_seconds %" PRId64 "\n",
			pnr_json_int(status, "checked_at"));
	put_info(text, storages);
	put_states(text, storages);
	put_faults(text, storages);
	for (size_t i = 0; i < PNR_COUNT(metrics); i++)
		put_metric(text, &metrics[i], storages);
	put_addresses(text, storages);
	put_by_address(text, storages, "address_connections", "connections",
		       "Connections that lead to the address.");
	put_by_address(text, storages, "address_calls_total", "calls",
		       "Calls that the server has answered through the address.");
}
