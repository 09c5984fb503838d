#include "bench/request.h"

const char *pnr_bench_kind_name(enum pnr_bench_kind kind)
{
	static const char *const names[] = { "single", "compare", "tune" };

	return names[kind];
}
