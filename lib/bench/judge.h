/* What figures mean: grades, noise, ties, and figures that cannot be true. */
#pragma once

#include "bench/fio.h"

#define PNR_SLOW_P95_MS 50
/* In percent: the widest spread that still gets a verdict, and the widest gap that is a tie. */
#define PNR_MAX_SPREAD 20

/* One run of one job. */
struct pnr_sample {
	struct pnr_figures figures;
	double cpu_percent;		    /* of the whole node */
	uint64_t bytes_read, bytes_written; /* meanwhile, by the mount's own counters */
};

/* The IOPS of a job's runs. */
struct pnr_spread {
	double median, min, max;
};

/* "poor", "fair", "good", "excellent" or "outstanding"; NULL for a job that is not graded. */
const char *pnr_grade(enum pnr_purpose purpose, const struct pnr_figures *figures);

/* The run in the middle, by IOPS; of two, the slower. So every figure is one that fio gave. */
const struct pnr_sample *pnr_median_run(const struct pnr_sample *samples, size_t count,
					struct pnr_spread *ret);
/* Whether the medians differ by no more than both ranges together, or too little to matter. */
bool pnr_is_tie(const struct pnr_spread *a, const struct pnr_spread *b);
/* The range as a whole percentage of the median. */
double pnr_spread_percent(const struct pnr_spread *spread);
bool pnr_is_too_noisy(const struct pnr_spread *spread);
/*
 * Whether two results tie only for lack of evidence: one is too noisy, or their ranges cover a
 * gap of more than @percent of @base.
 */
bool pnr_is_tie_by_noise(const struct pnr_spread *other, const struct pnr_spread *base,
			 unsigned percent);

/* False if the speed of the link is 0, for unknown. */
bool pnr_exceeds_link(const struct pnr_sample *sample, unsigned link_mbps);
/* Whether the mount moved clearly less than fio claims, or clearly more. */
bool pnr_is_unconfirmed(const struct pnr_sample *sample);
bool pnr_had_company(const struct pnr_sample *sample);
