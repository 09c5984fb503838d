#include "bench/judge.h"

#include <math.h>

#include "base/array.h"

#define LEAST_NOISE 0.05
/* A last request that straddles the end of a short run must not raise a flag. */
#define LINK_MARGIN 1.05
#define CONFIRMED_SHARE 0.9
#define COMPANY_FACTOR 1.25
#define COMPANY_BYTES (4 << 20)

const char *pnr_grade(enum pnr_purpose purpose, const struct pnr_figures *figures)
{
	static const char *const names[] = { "poor", "fair", "good", "excellent", "outstanding" };
	static const double steps[][PNR_COUNT(names) - 1] = {
		[PNR_READ_GRADE] = { 1000, 3000, 8000, 15000 },
		[PNR_WRITE_GRADE] = { 500, 1500, 4000, 8000 },
		[PNR_LATENCY_GRADE] = { 50, 20, 10, 5 },
	};
	size_t grade = 0;

	if (purpose == PNR_UNGRADED || purpose >= PNR_COUNT(steps))
		return NULL;
	for (size_t i = 0; i < PNR_COUNT(steps[0]); i++)
		grade += purpose == PNR_LATENCY_GRADE ? figures->mean_ms <= steps[purpose][i]
						      : figures->total.iops >= steps[purpose][i];
	return names[grade];
}

const struct pnr_sample *pnr_median_run(const struct pnr_sample *samples, size_t count,
					struct pnr_spread *ret)
{
	const struct pnr_sample *median = samples;

	*ret = (struct pnr_spread){ .min = INFINITY };
	for (size_t i = 0; i < count; i++) {
		double iops = samples[i].figures.total.iops;
		size_t rank = 0;

		for (size_t j = 0; j < count; j++)
			rank += j < i ? samples[j].figures.total.iops <= iops
				      : samples[j].figures.total.iops < iops;
		if (rank == (count - 1) / 2)
			median = &samples[i];
		ret->min = fmin(ret->min, iops);
		ret->max = fmax(ret->max, iops);
	}
	ret->median = median->figures.total.iops;
	return median;
}

static double gap(const struct pnr_spread *a, const struct pnr_spread *b)
{
	return fabs(a->median - b->median);
}

static bool is_negligible(const struct pnr_spread *a, const struct pnr_spread *b)
{
	return gap(a, b) <= LEAST_NOISE * fmax(a->median, b->median);
}

bool pnr_is_tie(const struct pnr_spread *a, const struct pnr_spread *b)
{
	return is_negligible(a, b) || gap(a, b) <= (a->max - a->min) + (b->max - b->min);
}

double pnr_spread_percent(const struct pnr_spread *spread)
{
	return round(100 * (spread->max - spread->min) / spread->median);
}

bool pnr_is_too_noisy(const struct pnr_spread *spread)
{
	return pnr_spread_percent(spread) > PNR_MAX_SPREAD;
}

bool pnr_is_tie_by_noise(const struct pnr_spread *other, const struct pnr_spread *base,
			 unsigned percent)
{
	if (!pnr_is_tie(other, base))
		return false;
	return pnr_is_too_noisy(other) || pnr_is_too_noisy(base) ||
	       (!is_negligible(other, base) && 100 * gap(other, base) > percent * base->median);
}

bool pnr_exceeds_link(const struct pnr_sample *sample, unsigned link_mbps)
{
	const struct pnr_figures *figures = &sample->figures;

	/* Each direction has the whole speed to itself. */
	return link_mbps && fmax(figures->read.bytes_per_second, figures->write.bytes_per_second) >
				    LINK_MARGIN * link_mbps * 1e6 / 8;
}

bool pnr_is_unconfirmed(const struct pnr_sample *sample)
{
	return sample->bytes_read < CONFIRMED_SHARE * sample->figures.read.bytes ||
	       sample->bytes_written < CONFIRMED_SHARE * sample->figures.write.bytes;
}

bool pnr_had_company(const struct pnr_sample *sample)
{
	return sample->bytes_read + sample->bytes_written >
	       COMPANY_FACTOR * sample->figures.total.bytes + COMPANY_BYTES;
}
