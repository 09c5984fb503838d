#include "cmd/pve-nfs-rdma/nagios.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "node/health.h"

#define MAX_NAMED 3

/* These are the exit statuses. */
enum level {
	OK,
	WARNING,
	CRITICAL,
	UNKNOWN,
};

static const char *const level_names[] = { "OK", "WARNING", "CRITICAL", "UNKNOWN" };

static const enum level worst_first[] = { CRITICAL, UNKNOWN, WARNING };

/* @troubles is an array, with a "level" and a "text" in each item. */
static void note(json_object *troubles, enum level level, const char *text)
{
	json_object *trouble = pnr_json_append(troubles, json_object_new_object());

	pnr_json_set_int(trouble, "level", level);
	pnr_json_set_string(trouble, "text", text);
}

/* A row of status, or a node's row of list. A busy server is only doing its work. */
static bool judge_health(json_object *troubles, const char *subject, json_object *row)
{
	const char *state = pnr_json_string(row, "state");
	enum pnr_fault fault = pnr_fault_find(pnr_json_string(row, "fault"), state);
	const char *trouble = NULL;

	if (!pnr_equal(state, "ok"))
		trouble = state;
	else if (fault == PNR_FAULT_NEARLY_FULL)
		trouble = "nearly full";
	else if (fault == PNR_FAULT_MARKER_MISSING)
		trouble = "without its marker";
	else if (fault == PNR_FAULT_STANDBY_LOST)
		trouble = "short of a standby";
	else if (pnr_json_length(pnr_json_get(row, "drift")))
		trouble = "drifting";
	if (trouble)
		note(troubles, pnr_list_has("ok,degraded", state) ? WARNING : CRITICAL,
		     PNR_FMT("%s is %s", subject, trouble));
	return trouble;
}

/* A change that waits for a share to be idle is planned, and raises no alarm. */
static void judge_node(json_object *troubles, const char *id, json_object *node)
{
	const char *name = pnr_json_string(node, "name"), *subject = PNR_FMT("%s on %s", id, name);
	const char *sync = pnr_json_string(node, "sync"), *state = pnr_json_string(node, "state");

	if (pnr_list_has("not-used,left-out", sync))
		return;
	if (pnr_equal(sync, "offline"))
		note(troubles, WARNING, PNR_FMT("%s is offline", subject));
	else if (!*state && pnr_equal(sync, "failed"))
		note(troubles, CRITICAL, PNR_FMT("%s could not be added", subject));
	else if (!*state || pnr_list_has("unknown,starting", state))
		note(troubles, UNKNOWN, PNR_FMT("%s is unknown", subject));
	else if (!judge_health(troubles, subject, node) && pnr_list_has("failed,waiting", sync))
		note(troubles, WARNING, PNR_FMT("%s has not followed the last change", subject));
}

static bool all_stay_out(json_object *nodes)
{
	PNR_JSON_EACH(node, nodes)
		if (!pnr_equal(pnr_json_string(node, "sync"), "left-out"))
			return false;
	return true;
}

static json_object *judge_cluster(json_object *list)
{
	json_object *troubles = json_object_new_array();

	if (!pnr_json_bool(list, "quorate"))
		note(troubles, UNKNOWN, "this node has no quorum");
	if (!pnr_json_length(pnr_json_get(list, "storages")))
		note(troubles, UNKNOWN, "the cluster has no storage to check");
	PNR_JSON_EACH(storage, pnr_json_get(list, "storages")) {
		const char *id = pnr_json_string(storage, "id");

		if (pnr_json_get(storage, "error"))
			note(troubles, WARNING, PNR_FMT("%s has an unusable definition", id));
		else if (pnr_equal(pnr_json_string(storage, "definition"), "active") &&
			 !pnr_json_bool(storage, "registered"))
			note(troubles, WARNING, PNR_FMT("%s is not in Proxmox VE", id));
		else if (all_stay_out(pnr_json_get(storage, "nodes")))
			note(troubles, WARNING, PNR_FMT("%s is on no node", id));
		PNR_JSON_EACH(node, pnr_json_get(storage, "nodes"))
			judge_node(troubles, id, node);
	}
	return troubles;
}

bool list_is_well(json_object *list)
{
	PNR_AUTO(json) json_object *troubles = judge_cluster(list);

	return troubles && !pnr_json_length(troubles);
}

/* A bar would turn the rest of the output into performance data. */
static void print_without_bars(const char *text)
{
	for (; *text; text++)
		if (*text == '|')
			fputs("\\x7c", stdout);
		else
			putchar(*text);
}

/* The first line up to its data. It names only the worst few, to stay short. */
static enum level print_summary(json_object *troubles, const char *all_is_well)
{
	enum level worst = OK;
	unsigned count = 0;

	for (size_t i = 0; i < PNR_COUNT(worst_first); i++) {
		PNR_JSON_EACH(trouble, troubles) {
			if (pnr_json_int(trouble, "level") != worst_first[i] || ++count > MAX_NAMED)
				continue;
			worst = worst ?: worst_first[i];
			fputs(count > 1 ? ", " : PNR_FMT("NFS-RDMA %s - ", level_names[worst]),
			      stdout);
			print_without_bars(pnr_json_string(trouble, "text"));
		}
	}
	if (!count)
		printf("NFS-RDMA OK - %s", all_is_well);
	if (count > MAX_NAMED)
		printf(" and %u more", count - MAX_NAMED);
	return worst;
}

#define ALL_OK(count) PNR_FMT("%zu %s ok", count, (count) == 1 ? "storage is" : "storages are")

static void print_performance(json_object *storage)
{
	const char *id = pnr_json_string(storage, "id");

	printf(" %s_connections=%" PRId64 ";;;0", id, pnr_json_int(storage, "connections"));
	if (pnr_json_get(storage, "check_milliseconds"))
		printf(" %s_time=%" PRId64 "ms;;;0", id,
		       pnr_json_int(storage, "check_milliseconds"));
	if (pnr_json_get(storage, "used_bytes"))
		printf(" %s_used=%" PRId64 "B;;;0;%" PRId64, id,
		       pnr_json_int(storage, "used_bytes"), pnr_json_int(storage, "size_bytes"));
	if (pnr_json_get(storage, "counters"))
		printf(" %s_connects=%" PRId64 "c", id,
		       pnr_json_int(pnr_json_get(storage, "counters"), "connects"));
}

static void print_detail(const char *subject, const char *label, const char *text)
{
	if (!text || !*text)
		return;
	printf("%s: %s", subject, label);
	print_without_bars(text);
	putchar('\n');
}

int status_print_nagios(json_object *status)
{
	PNR_AUTO(json) json_object *troubles = json_object_new_array();
	json_object *storages = pnr_json_get(status, "storages");
	size_t count = pnr_json_length(storages);

	if (!count) {
		puts("NFS-RDMA UNKNOWN - this node has no storage to check");
		return UNKNOWN;
	}
	PNR_JSON_EACH(storage, storages)
		judge_health(troubles, pnr_json_string(storage, "id"), storage);

	enum level worst = print_summary(troubles, ALL_OK(count));

	fputs(" |", stdout);
	PNR_JSON_EACH(storage, storages)
		print_performance(storage);
	putchar('\n');
	PNR_JSON_EACH(storage, storages) {
		const char *id = pnr_json_string(storage, "id");

		print_detail(id, "", pnr_json_string(storage, "cause"));
		PNR_JSON_EACH(drift, pnr_json_get(storage, "drift"))
			print_detail(id, "drift: ", json_object_get_string(drift));
		print_detail(id, "fix: ", pnr_json_string(storage, "remedy"));
		print_detail(id, "next: ", pnr_json_string(storage, "next_command"));
	}
	return worst;
}

int list_print_nagios(json_object *list)
{
	PNR_AUTO(json) json_object *troubles = judge_cluster(list);
	json_object *storages = pnr_json_get(list, "storages");
	size_t count = pnr_json_length(storages);
	enum level worst = print_summary(troubles, PNR_FMT("%s on every node", ALL_OK(count)));

	printf(" | problems=%zu;;;0\n", pnr_json_length(troubles));
	PNR_JSON_EACH(storage, storages) {
		const char *id = pnr_json_string(storage, "id");

		print_detail(id, "", pnr_json_string(pnr_json_get(storage, "error"), "cause"));
		PNR_JSON_EACH(node, pnr_json_get(storage, "nodes")) {
			const char *subject =
				PNR_FMT("%s on %s", id, pnr_json_string(node, "name"));

			print_detail(subject, "", pnr_json_string(node, "cause"));
			print_detail(subject, "", pnr_json_string(node, "detail"));
			print_detail(subject, "",
				     pnr_json_string(pnr_json_get(node, "error"), "cause"));
		}
	}
	return worst;
}
