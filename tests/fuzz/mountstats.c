/* The input is a mountinfo, then a NUL, then a mountstats. */
#include "base/array.h"
#include "base/cleanup.h"
#include "host/mounts.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	size_t split = size ? strnlen((const char *)data, size) : 0;
	PNR_AUTO(text) struct pnr_text mountinfo = { 0 };
	PNR_AUTO(text) struct pnr_text mountstats = { 0 };
	PNR_AUTO(mounts) struct pnr_mounts mounts = { 0 };

	if (split == size)
		return 0;
	pnr_text_append(&mountinfo, data, split);
	pnr_text_append(&mountstats, data + split + 1, size - split - 1);
	if (pnr_mounts_parse(&mountinfo, &mounts) < 0)
		return 0;
	pnr_mounts_parse_stats(&mountstats, &mounts);
	PNR_EACH(mount, &mounts)
		if (mount->rdma_connections > mount->connections ||
		    !(pnr_mounts_at(&mounts, mount->path) ||
		      pnr_mounts_trigger_at(&mounts, mount->path)))
			abort();
	return 0;
}
