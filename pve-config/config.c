#include "pve-config/config.h"

#include <stdlib.h>

#include "base/array.h"

static void drop_stanzas(struct pnr_stanza *stanzas, size_t count)
{
	for (size_t i = 0; i < count; i++)
		pnr_drop_stanza(&stanzas[i]);
	free(stanzas);
}

void pnr_drop_stanza(struct pnr_stanza *stanza)
{
	PNR_EACH(property, stanza) {
		free(property->key);
		free(property->value);
	}
	free(stanza->items);
	free(stanza->type);
	free(stanza->id);
	*stanza = (struct pnr_stanza){ 0 };
}

void pnr_drop_config(struct pnr_config *config)
{
	drop_stanzas(config->items, config->count);
	drop_stanzas(config->overridden.items, config->overridden.count);
	drop_stanzas(config->foreign.items, config->foreign.count);
	free(config->problems.items);
	*config = (struct pnr_config){ 0 };
}

const struct pnr_stanza *pnr_config_find(const struct pnr_config *config, const char *id)
{
	PNR_EACH(stanza, config)
		if (pnr_equal(stanza->id, id))
			return stanza;
	return NULL;
}

const char *pnr_config_similar(const struct pnr_config *config, const char *id)
{
	const char *nearest = NULL;

	PNR_EACH(stanza, config)
		nearest = pnr_nearer(id, nearest, stanza->id);
	return pnr_equal(nearest, id) ? NULL : nearest;
}

struct pnr_property *pnr_stanza_find(const struct pnr_stanza *stanza, const char *key)
{
	PNR_EACH(property, stanza)
		if (pnr_equal(property->key, key))
			return property;
	return NULL;
}

const char *pnr_stanza_get(const struct pnr_stanza *stanza, const char *key)
{
	const struct pnr_property *property =
		stanza && !stanza->broken ? pnr_stanza_find(stanza, key) : NULL;

	return property ? property->value : NULL;
}
