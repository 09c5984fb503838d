#include "bench/profile.h"

#include "base/array.h"
#include "base/cleanup.h"

#define GIB (1ULL << 30)

/* Name, access, percentage of reads, block in KiB, threads, depth. */
static const struct pnr_workload
	latency = { "latency", PNR_RANDOM, 100, 4, 1, 1, PNR_LATENCY_GRADE },
	random_read = { "random-read", PNR_RANDOM, 100, 4, 4, 32, PNR_READ_GRADE },
	random_write = { "random-write", PNR_RANDOM, 0, 4, 4, 32, PNR_WRITE_GRADE },
	mixed = { "mixed", PNR_RANDOM, 70, 4, 8, 16 },
	sequential = { "sequential", PNR_SEQUENTIAL, 50, 1024, 2, 8 },
	many_guests = { "many-guests", PNR_RANDOM, 65, 4, 16, 8 },
	machines = { "virtual-machines", PNR_RANDOM, PNR_GUEST_READS, 8, 4, 4, PNR_GUEST_ESTIMATE },
	analytics = { "analytics", PNR_RANDOM, 50, 128, 4, 4 };

#define SYNCED(kib, threads, depth)                                                                \
	&(const struct pnr_workload)                                                               \
	{                                                                                          \
		"sync-" #kib "k-" #threads "x" #depth, PNR_SYNCED, 0, kib, threads, depth          \
	}
#define BY_DEPTH(kib, threads)                                                                     \
	SYNCED(kib, threads, 1), SYNCED(kib, threads, 2), SYNCED(kib, threads, 4)
#define BY_THREADS(kib) BY_DEPTH(kib, 1), BY_DEPTH(kib, 2), BY_DEPTH(kib, 4)

static const struct pnr_workload *const quick[] = { &latency, &random_read, &random_write,
						    &sequential };
static const struct pnr_workload *const vm[] = { &random_read, &random_write, &mixed,
						 &sequential,  &latency,      &many_guests,
						 &machines,    &analytics };
static const struct pnr_workload *const matrix[] = { BY_THREADS(4), BY_THREADS(8),
						     BY_THREADS(128) };
static const struct pnr_workload *const tune[] = { &many_guests, &sequential };

_Static_assert(PNR_COUNT(matrix) <= PNR_MAX_WORKLOADS, "a selection holds the longest profile");

static const struct pnr_profile profiles[] = {
	{ "quick", quick, PNR_COUNT(quick), 12, GIB },
	{ "vm", vm, PNR_COUNT(vm), 60, 8 * GIB },
	{ "matrix", matrix, PNR_COUNT(matrix), 10, GIB },
};

const struct pnr_profile pnr_tune_profile = { "tune", tune, PNR_COUNT(tune), 5, GIB };

const struct pnr_profile *pnr_profile_find(const char *name)
{
	for (size_t i = 0; i < PNR_COUNT(profiles); i++)
		if (pnr_equal(profiles[i].name, name))
			return &profiles[i];
	return NULL;
}

const struct pnr_workload *pnr_workload_find(const char *name)
{
	for (size_t i = 0; i < PNR_COUNT(profiles); i++)
		PNR_EACH(workload, &profiles[i])
			if (pnr_equal((*workload)->name, name))
				return *workload;
	return NULL;
}

int pnr_profile_select(const struct pnr_profile *profile, const char *names,
		       struct pnr_selection *ret, struct pnr_error *err)
{
	PNR_AUTO(text) struct pnr_text known = { 0 };
	char *rest = PNR_FMT("%s", names), *name;
	PNR_AUTO(text) struct pnr_text wanted = { 0 };

	PNR_EACH(workload, profile)
		pnr_text_join(&known, ",", (*workload)->name);
	while ((name = strsep(&rest, ", "))) {
		if (*name && !pnr_list_has(known.data, name))
			break;
		pnr_text_join(&wanted, ",", name);
	}
	*ret = (struct pnr_selection){ *profile };
	ret->profile.items = ret->items;
	ret->profile.count = 0;
	PNR_EACH(workload, profile)
		if (pnr_list_has(wanted.data, (*workload)->name))
			ret->items[ret->profile.count++] = *workload;
	if (!name && ret->profile.count)
		return 0;
	return pnr_fail(err, EINVAL, PNR_E_USAGE,
			PNR_FMT("cannot use '%.100s' as a job", name ? name : names),
			PNR_FMT("the profile %s has no such job", profile->name),
			PNR_FMT("choose from %s", pnr_text_string(&known)));
}

const char *pnr_workload_shape(const struct pnr_workload *workload, char buffer[64])
{
	static const char *const accesses[] = { "random", "sequential", "synced" };
	unsigned reads = workload->read_percent, kib = workload->block_kib;
	const char *mix = PNR_FMT("%u/%u", reads, 100 - reads);

	if (reads == 0 || reads == 100)
		mix = reads ? "read" : "write";
	return pnr_format(buffer, 64, "%s %s %u%s %ux%u", accesses[workload->access], mix,
			  kib < 1024 ? kib : kib / 1024, kib < 1024 ? "k" : "M", workload->threads,
			  workload->depth);
}
