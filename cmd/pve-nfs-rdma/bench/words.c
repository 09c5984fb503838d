#include <inttypes.h>
#include <math.h>

#include "cmd/pve-nfs-rdma/bench/print.h"

char *bench_count(char buffer[BENCH_BUFFER_SIZE], double number)
{
	const char *digits = PNR_FMT("%.0f", fmin(fabs(number), 1e18));
	char *end = buffer;

	for (size_t left = strlen(digits); left; left--) {
		*end++ = *digits++;
		if (left % 3 == 1 && left > 1)
			*end++ = ',';
	}
	*end = '\0';
	return buffer;
}

char *bench_time(char buffer[BENCH_BUFFER_SIZE], double ms)
{
	int decimals = (ms < 100) + (ms < 10) + (ms < 0.1);

	return pnr_format(buffer, BENCH_BUFFER_SIZE, "%.*f ms", decimals, ms);
}

char *bench_factor(char buffer[BENCH_BUFFER_SIZE], double factor)
{
	return factor < 10 ? pnr_format(buffer, BENCH_BUFFER_SIZE, "%.1f", factor)
			   : bench_count(buffer, factor);
}

char *bench_figure(char buffer[BENCH_BUFFER_SIZE], json_object *reference, const char *key)
{
	double value = pnr_json_number(reference, key);

	if (pnr_equal(pnr_json_string(reference, "unit"), "ms"))
		return bench_time(buffer, value);
	return pnr_format(buffer, BENCH_BUFFER_SIZE, "%s IOPS", BENCH_COUNT(value));
}

void bench_put(const struct bench_sink *sink, const char *label, const char *text)
{
	sink->put(sink->data, label, text, CLI_PLAIN);
}

const char *bench_plural(int64_t count)
{
	return count == 1 ? "" : "s";
}

static void put_mount(json_object *mount, const struct bench_sink *sink)
{
	int64_t connections = pnr_json_int(mount, "connections");

	bench_put(sink, "Mount",
		  PNR_FMT("%s: NFS %s over %s, %" PRId64 " connection%s, %s%s",
			  pnr_json_string(mount, "name"), pnr_json_string(mount, "version"),
			  pnr_equal(pnr_json_string(mount, "transport"), "rdma") ? "RDMA" : "TCP",
			  connections, bench_plural(connections),
			  pnr_json_bool(mount, "temporary") ? "temporary" : "live",
			  pnr_json_bool(mount, "measured") ? "" : ", not measured"));
}

void bench_facts(json_object *result, const struct bench_sink *sink)
{
	json_object *node = pnr_json_get(result, "node");
	const char *adapter = pnr_json_string(node, "adapter");
	int64_t cpus = pnr_json_int(node, "cpus"), repeat = pnr_json_int(result, "repeat");
	double speed = pnr_json_number(node, "link_mbps") / 1000;

	bench_put(sink, "Share", pnr_json_string(pnr_json_get(result, "target"), "source"));
	bench_put(sink, "Node",
		  PNR_FMT("%s, Linux %s, %" PRId64 " CPU%s", pnr_json_string(node, "name"),
			  pnr_json_string(node, "kernel"), cpus, bench_plural(cpus)));
	bench_put(sink, "Link",
		  PNR_FMT("%s, %s%s, %s", pnr_json_string(node, "interface"),
			  *adapter ? "adapter " : "no RDMA adapter", adapter,
			  speed > 0 ? PNR_FMT("%g Gbit/s", speed) : "speed unknown"));
	PNR_JSON_EACH(mount, pnr_json_get(result, "mounts"))
		put_mount(mount, sink);
	bench_put(sink, "Method",
		  PNR_FMT("profile %s, %" PRId64 " run%s of %" PRId64 " s per job, %s of files, %s",
			  pnr_json_string(result, "profile"), repeat, bench_plural(repeat),
			  pnr_json_int(result, "runtime_seconds"),
			  CLI_SIZE(pnr_json_number(result, "size_bytes")),
			  pnr_json_string(node, "fio")));
	bench_put(sink, "Started", pnr_json_string(result, "started_at"));
}
