/* Any bytes as a definition: either they are refused, or each node gets a line that means them. */
#undef NDEBUG
#include "cluster/definition-file.h"

#include <assert.h>
#include <stdint.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/escape.h"
#include "fstab-gen/entry.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void line_reads_back(const struct pnr_definition *definition, const char *node)
{
	const struct pnr_storage wanted = pnr_definition_mount_for(definition, node);
	PNR_AUTO(text) struct pnr_text line = { 0 };
	PNR_AUTO(fstab) struct pnr_fstab fstab = { 0 };
	struct pnr_storage again;

	pnr_entry_format(&wanted, &line);
	assert(pnr_fstab_parse(&line, &fstab, NULL) == 0 && fstab.count == 1);
	assert(pnr_entry_read(&fstab.items[0], &again, NULL, NULL) == 0);
	assert(pnr_equal(again.id, definition->id));
	/* The service would rewrite such a line in every round. */
	assert(!pnr_storage_departures(&again, &wanted));
}

static void saving_changes_nothing(const struct pnr_definition *definition)
{
	PNR_AUTO(json) json_object *json = pnr_definition_json(definition);
	PNR_AUTO(text) struct pnr_text saved = { 0 };
	PNR_AUTO(definition) struct pnr_definition again = { "fast" };

	pnr_text_printf(&saved, "%s\n", pnr_json_format(json));
	pnr_definition_parse(&saved, &again);
	assert(again.state == PNR_DEFINED);
	assert(!pnr_storage_diff(&again.mount, &definition->mount));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	PNR_AUTO(text) struct pnr_text text = { 0 };
	PNR_AUTO(definition) struct pnr_definition definition = { "fast" };

	pnr_text_append(&text, data, size);
	pnr_definition_parse(&text, &definition);
	assert((definition.state == PNR_DAMAGED) == !!definition.error.code[0]);
	assert(pnr_is_printable(definition.error.cause));
	if (definition.state == PNR_DEFINED) {
		line_reads_back(&definition, "");
		PNR_EACH(exception, &definition.nodes)
			line_reads_back(&definition, exception->node);
		saving_changes_nothing(&definition);
	}
	return 0;
}
