/* Any bytes as a definition: either they are refused, or each node gets a line that means them. */
#undef NDEBUG
#include "cluster/definition.h"

#include <assert.h>
#include <stdint.h>

#include "base/cleanup.h"
#include "base/escape.h"
#include "fstab-gen/entry.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void line_reads_back(const struct pnr_definition *definition, const char *node)
{
	PNR_AUTO(json) json_object *wanted = pnr_definition_settings_for(definition, node);
	PNR_AUTO(text) struct pnr_text line = { 0 };
	PNR_AUTO(fstab) struct pnr_fstab fstab = { 0 };
	struct pnr_storage storage, again;

	assert(pnr_settings_read(wanted, definition->id, &storage, NULL) == 0);
	pnr_entry_format(&storage, &line);
	assert(pnr_fstab_parse(&line, &fstab, NULL) == 0 && fstab.count == 1);
	assert(pnr_entry_read(&fstab.items[0], &again, NULL, NULL) == 0);
	assert(pnr_equal(again.id, definition->id));

	PNR_AUTO(json) json_object *written = pnr_settings_of(&again);

	/* The service would rewrite such a line in every round. */
	assert(!pnr_settings_differing(written, wanted));
}

static void saving_changes_nothing(const struct pnr_definition *definition)
{
	PNR_AUTO(text) struct pnr_text saved = { 0 };
	struct pnr_definition again = { "fast" };

	pnr_text_printf(&saved, "%s\n", pnr_json_format(definition->json));
	pnr_definition_parse(&saved, &again);
	assert(again.json);
	assert(json_object_equal(pnr_definition_settings(&again),
				 pnr_definition_settings(definition)));
	json_object_put(again.json);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	PNR_AUTO(text) struct pnr_text text = { 0 };
	struct pnr_definition definition = { "fast" };

	pnr_text_append(&text, data, size);
	pnr_definition_parse(&text, &definition);
	assert(!definition.json == !!definition.error.code[0]);
	assert(pnr_is_printable(definition.error.cause));
	if (pnr_definition_settings(&definition)) {
		line_reads_back(&definition, "");
		PNR_JSON_MEMBERS(node, pnr_json_get(definition.json, "nodes"))
			line_reads_back(&definition, node.key);
		saving_changes_nothing(&definition);
	}
	json_object_put(definition.json);
	return 0;
}
