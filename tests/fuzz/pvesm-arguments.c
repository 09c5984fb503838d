/* Any lines as the shim's arguments: only a scan is kept from Proxmox, and only a sound one runs.
 */
#undef NDEBUG
#include <assert.h>
#include <stdint.h>

#include "base/cleanup.h"
#include "base/escape.h"
#include "base/storage.h"
#include "cmd/pvesm/arguments.h"

#define MAX_WORDS 32

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	PNR_AUTO(free) char *lines = strndup((const char *)data, size);
	char *words[MAX_WORDS + 1] = { 0 }, *rest = size ? lines : NULL;
	struct pvesm_scan scan;

	for (size_t i = 0; i < MAX_WORDS; i++)
		words[i] = strsep(&rest, "\n");
	if (!pvesm_parse_scan(words, &scan))
		return 0;
	assert(pnr_list_has("sc,sca,scan,nfsscan", words[0]));
	assert(scan.complaint[0] || (pnr_server_is_valid(scan.server) && scan.server[0] != '-'));
	for (rest = scan.complaint; rest;)
		assert(pnr_is_printable(strsep(&rest, "\n")));
	return 0;
}
