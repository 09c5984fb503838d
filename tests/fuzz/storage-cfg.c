/* Any bytes as storage.cfg. */
#include <stdint.h>

#include "base/cleanup.h"
#include "tests/unit/stanza-laws.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	PNR_AUTO(text) struct pnr_text text = { 0 };

	pnr_text_append(&text, data, size);
	assert_stanza_laws(&text);
	return 0;
}
