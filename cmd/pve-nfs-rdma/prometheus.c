#include "cmd/pve-nfs-rdma/prometheus.h"

#include <inttypes.h>

#include "base/array.h"
#include "node/failover-state.h"
#include "node/health.h"

#define PREFIX "pve_nfs_rdma_"

/* How a metric's value follows from its key. */
enum kind {
	NUMBER, /* left out if there is none, so that no zero passes for a measurement */
	MILLISECONDS,
	ALWAYS, /* a number, a truth value or the length of a list; 0 if there is none */
	IS_RUNNING,
	IS_RDMA,
	IS_SET, /* left out without an active definition */
	ON_PURPOSE,
	STANDBYS,
};

/* A name that ends in _total is a counter, and any other a gauge. */
static const struct metric {
	const char *name;
	enum kind kind;
	const char *within; /* the member of the storage that holds @key, or NULL */
	const char *key;
	const char *help;
} metrics[] = {
	{ "mounted", ALWAYS, NULL, "mounted", "Whether the share is mounted." },
	{ "responding", ALWAYS, NULL, "responding", "Whether the mount answered in time." },
	{ "linked", ALWAYS, NULL, "linked",
	  "Whether the guard link lets Proxmox VE use the storage." },
	{ "keeper_running", IS_RUNNING, NULL, "keeper", "Whether the storage's keeper runs." },
	{ "on_rdma", IS_RDMA, NULL, "transport", "Whether every connection of the mount is RDMA." },
	{ "pnfs", ALWAYS, NULL, "pnfs",
	  "Whether data may take connections that on_rdma does not cover." },
	{ "wants_rdma", IS_RDMA, NULL, "wanted_transport", "Whether fstab asks for RDMA." },
	{ "drift", ALWAYS, NULL, "drift",
	  "Differences among fstab, units, stanza and live mount." },
	{ "definition_differs", IS_SET, "definition", "differences",
	  "Whether fstab has yet to follow the cluster's definition." },
	{ "definition_exception", ON_PURPOSE, "definition", "exception",
	  "Whether this node differs from the cluster's definition on purpose." },
	{ "connections", ALWAYS, NULL, "connections", "Connections to the server." },
	{ "size_bytes", NUMBER, NULL, "size_bytes", "Size of the share." },
	{ "used_bytes", NUMBER, NULL, "used_bytes", "Space in use on the share." },
	{ "available_bytes", NUMBER, NULL, "available_bytes", "Space left on the share." },
	{ "check_duration_seconds", MILLISECONDS, NULL, "check_milliseconds",
	  "Time that the check took." },
	{ "state_since_timestamp_seconds", NUMBER, NULL, "since", "When the present state began." },
	{ "last_success_timestamp_seconds", NUMBER, NULL, "last_success",
	  "When the mount last answered." },
	{ "connects_total", NUMBER, "counters", "connects",
	  "Connection attempts of the mount's client." },
	{ "sends_total", NUMBER, "counters", "sends", "Calls sent on the client's connections." },
	{ "receives_total", NUMBER, "counters", "receives",
	  "Replies received on the client's connections." },
	{ "bad_xids_total", NUMBER, "counters", "bad_xids", "Replies that matched no call." },
	{ "marshal_failures_total", NUMBER, "counters", "marshal_failures",
	  "Calls that could not be prepared for RDMA." },
	{ "bad_replies_total", NUMBER, "counters", "bad_replies",
	  "RDMA replies that were faulty or errors." },
	{ "recycled_mrs_total", NUMBER, "counters", "recycled_mrs",
	  "Memory regions replaced after a failure." },
	{ "orphaned_mrs_total", NUMBER, "counters", "orphaned_mrs",
	  "Memory regions lost after a failure." },
	{ "operations_total", NUMBER, "counters", "operations", "NFS operations of this mount." },
	{ "transmissions_total", NUMBER, "counters", "transmissions",
	  "Times that those operations were sent, repeats included." },
	{ "timeouts_total", NUMBER, "counters", "timeouts",
	  "Operations that ran into a major timeout." },
	{ "read_bytes_total", NUMBER, "counters", "bytes_read", "Data read from the server." },
	{ "written_bytes_total", NUMBER, "counters", "bytes_written",
	  "Data written to the server." },
	{ "reads_total", NUMBER, "counters", "reads", "READ calls that have ended." },
	{ "writes_total", NUMBER, "counters", "writes", "WRITE calls that have ended." },
	{ "read_node_seconds_total", MILLISECONDS, "counters", "read_node_milliseconds",
	  "Time that reads have waited on this node." },
	{ "read_server_seconds_total", MILLISECONDS, "counters", "read_server_milliseconds",
	  "Time that reads have waited for the network and the server." },
	{ "write_node_seconds_total", MILLISECONDS, "counters", "write_node_milliseconds",
	  "Time that writes have waited on this node." },
	{ "write_server_seconds_total", MILLISECONDS, "counters", "write_server_milliseconds",
	  "Time that writes have waited for the network and the server." },
	{ "standbys_ready", STANDBYS, NULL, "addresses",
	  "Addresses that the mount could move to now." },
	{ "pinned", ALWAYS, NULL, "pinned",
	  "Whether the connections stay on one address on request." },
	{ "moves_total", NUMBER, NULL, "moves", "Moves of the connections between addresses." },
	{ "last_move_timestamp_seconds", NUMBER, "last_move", "time", "When the last move ended." },
	{ "last_move_duration_seconds", MILLISECONDS, "last_move", "milliseconds",
	  "How long it took, from the start of the silence if there was one." },
};

/* Where connections are spread, each address stands by for the others. */
static int64_t ready_standbys(json_object *addresses)
{
	int64_t ready = 0, active = 0;

	PNR_JSON_EACH(item, addresses) {
		ready += pnr_equal(pnr_json_string(item, "state"), PNR_ADDRESS_READY);
		active += pnr_equal(pnr_json_string(item, "state"), PNR_ADDRESS_ACTIVE);
	}
	return ready + (active ? active - 1 : 0);
}

/* False if the storage has no such value now. */
static bool value_of(const struct metric *metric, json_object *storage, int64_t *ret)
{
	json_object *object = metric->within ? pnr_json_get(storage, metric->within) : storage;
	json_object *member = pnr_json_get(object, metric->key);
	const char *text = pnr_json_string(object, metric->key);

	switch (metric->kind) {
	case IS_RUNNING:
	case IS_RDMA:
		*ret = pnr_equal(text, metric->kind == IS_RDMA ? "rdma" : "running");
		return true;
	case IS_SET:
	case ON_PURPOSE:
		*ret = *text || (metric->kind == ON_PURPOSE && pnr_json_bool(object, "left_out"));
		return pnr_equal(pnr_json_string(object, "state"), "active");
	case STANDBYS:
		*ret = ready_standbys(member);
		return pnr_json_length(member);
	default:
		*ret = (int64_t)pnr_json_length(member) ?: json_object_get_int64(member);
		return member || metric->kind == ALWAYS;
	}
}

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

/* Its labels are the storage, and those members of @item that @labels names. */
static void put_sample(struct pnr_text *text, const char *name, json_object *storage,
		       json_object *item, const char *const labels[], int64_t value)
{
	begin_sample(text, name, storage);
	for (; *labels; labels++)
		put_label(text, ',', *labels, pnr_json_string(item, *labels));
	pnr_text_printf(text, "} %" PRId64 "\n", value);
}

static void put_health(struct pnr_text *text, json_object *storages)
{
	static const char *const info[] = {
		"source", "path", "version", "adapter", "address", NULL
	};
	static const char *const fault[] = { "fault", NULL };

	begin_family(text, "info", "Where the storage comes from, in labels.");
	PNR_JSON_EACH(storage, storages)
		put_sample(text, "info", storage, storage, info, 1);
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
	begin_family(text, "fault", "1 for what is wrong with the storage; absent if nothing is.");
	PNR_JSON_EACH(storage, storages)
		if (pnr_json_get(storage, "fault"))
			put_sample(text, "fault", storage, storage, fault, 1);
}

static void put_metric(struct pnr_text *text, const struct metric *metric, json_object *storages)
{
	int64_t value;

	begin_family(text, metric->name, metric->help);
	PNR_JSON_EACH(storage, storages) {
		if (!value_of(metric, storage, &value))
			continue;
		begin_sample(text, metric->name, storage);
		if (metric->kind == MILLISECONDS)
			pnr_text_printf(text, "} %.3f\n", (double)value / 1000);
		else
			pnr_text_printf(text, "} %" PRId64 "\n", value);
	}
}

/* Without a @key, the value is 1 and the labels describe the address. */
static void put_by_address(struct pnr_text *text, json_object *storages, const char *name,
			   const char *key, const char *help)
{
	static const char *const all[] = { "address", "adapter", "state", NULL };
	static const char *const address[] = { "address", NULL };

	begin_family(text, name, help);
	PNR_JSON_EACH(storage, storages) {
		PNR_JSON_EACH(item, pnr_json_get(storage, "addresses")) {
			if (!key)
				put_sample(text, name, storage, item, all, 1);
			else if (pnr_json_get(item, key))
				put_sample(text, name, storage, item, address,
					   pnr_json_int(item, key));
		}
	}
}

void status_format_prometheus(json_object *status, struct pnr_text *text)
{
	json_object *storages = pnr_json_get(status, "storages");

	begin_family(text, "checked_timestamp_seconds", "When these values were gathered.");
	pnr_text_printf(text, PREFIX "checked_timestamp_seconds %" PRId64 "\n",
			pnr_json_int(status, "checked_at"));
	put_health(text, storages);
	for (size_t i = 0; i < PNR_COUNT(metrics); i++)
		put_metric(text, &metrics[i], storages);
	put_by_address(text, storages, "address", NULL,
		       "1 for each address of a storage with standbys, in labels.");
	put_by_address(text, storages, "address_connections", "connections",
		       "Connections that lead to the address.");
	put_by_address(text, storages, "address_calls_total", "calls",
		       "Calls that the server has answered through the address.");
}
