/* Any bytes as fio's output give an error, or figures that can be calculated with. */
#undef NDEBUG
#include <assert.h>
#include <math.h>

#include "base/cleanup.h"
#include "bench/fio.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	PNR_AUTO(text) struct pnr_text text = { 0 };
	struct pnr_error err = { 0 };
	struct pnr_figures figures;

	pnr_text_append(&text, data, size);
	if (pnr_figures_parse(&text, &figures, &err) < 0) {
		assert(err.cause[0]);
		return 0;
	}
	assert(figures.total.iops > 0 && figures.total.bytes);
	assert(isfinite(figures.total.iops + figures.total.bytes_per_second + figures.mean_ms +
			figures.p95_ms + figures.p99_ms + figures.max_ms));
	return 0;
}
