/* Any bytes as a guest's configuration: no line can hide a disk that comes after it. */
#undef NDEBUG
#include <assert.h>
#include <stdint.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "pve-config/volumes.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	PNR_AUTO(text) struct pnr_text text = { 0 };
	PNR_AUTO(guest_config) struct pnr_guest_config config = { 0 };

	pnr_text_append(&text, data, size);
	pnr_text_printf(&text, "\nscsi0: fast:100/disk.raw\n");
	assert(pnr_guest_config_parse(&text, &config) == 0);
	PNR_EACH(volume, &config)
		assert(volume->storage || volume->mapped || volume->name[0] == '/');
	assert(pnr_equal(config.items[config.count - 1].storage, "fast"));
	return 0;
}
