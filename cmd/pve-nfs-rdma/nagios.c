#include "cmd/pve-nfs-rdma/nagios.h"

#include <inttypes.h>
#include <stdio.h>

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

/* What the storage is, or NULL if nobody need act. A busy server is only doing its work. */
static const char *trouble_of(json_object *storage)
{
	const char *state = pnr_json_string(storage, "state");
	enum pnr_fault fault = pnr_fault_find(pnr_json_string(storage, "fault"), state);

	if (!pnr_equal(state, "ok"))
		return state;
	if (fault == PNR_FAULT_NEARLY_FULL)
		return "nearly full";
	if (fault == PNR_FAULT_MARKER_MISSING)
		return "without its marker";
	if (fault == PNR_FAULT_STANDBY_LOST)
		return "short of a standby";
	return pnr_json_length(pnr_json_get(storage, "drift")) ? "drifting" : NULL;
}

static enum level level_of(json_object *storage)
{
	if (!trouble_of(storage))
		return OK;
	return pnr_list_has("ok,degraded", pnr_json_string(storage, "state")) ? WARNING : CRITICAL;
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

/* Names the worst few, to keep the first line short. */
static void print_troubled(json_object *storages)
{
	unsigned count = 0;

	for (enum level level = CRITICAL; level > OK; level--) {
		PNR_JSON_EACH(storage, storages)
			if (level_of(storage) == level && ++count <= MAX_NAMED)
				printf("%s%s is %s", count > 1 ? ", " : "",
				       pnr_json_string(storage, "id"), trouble_of(storage));
	}
	if (count > MAX_NAMED)
		printf(" and %u more", count - MAX_NAMED);
}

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

static void print_detail(json_object *storage, const char *label, const char *text)
{
	if (!text || !*text)
		return;
	printf("%s: %s", pnr_json_string(storage, "id"), label);
	print_without_bars(text);
	putchar('\n');
}

int status_print_nagios(json_object *status)
{
	json_object *storages = pnr_json_get(status, "storages");
	size_t count = pnr_json_length(storages);
	enum level worst = count ? OK : UNKNOWN;

	PNR_JSON_EACH(storage, storages)
		if (level_of(storage) > worst)
			worst = level_of(storage);
	printf("NFS-RDMA %s - ", level_names[worst]);
	if (worst == UNKNOWN) {
		puts("this node has no storage to check");
		return worst;
	}
	if (worst == OK)
		printf("%zu %s ok", count, count == 1 ? "storage is" : "storages are");
	print_troubled(storages);
	fputs(" |", stdout);
	PNR_JSON_EACH(storage, storages)
		print_performance(storage);
	putchar('\n');
	PNR_JSON_EACH(storage, storages) {
		print_detail(storage, "", pnr_json_string(storage, "cause"));
		PNR_JSON_EACH(drift, pnr_json_get(storage, "drift"))
			print_detail(storage, "drift: ", json_object_get_string(drift));
		print_detail(storage, "fix: ", pnr_json_string(storage, "remedy"));
		print_detail(storage, "next: ", pnr_json_string(storage, "next_command"));
	}
	return worst;
}
