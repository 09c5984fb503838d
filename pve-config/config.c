#include "pve-config/config.h"

#include <stdlib.h>

#include "base/array.h"
#include "pve-config/syntax.h"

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

int pnr_config_check(const struct pnr_config *config, struct pnr_error *err)
{
	PNR_EACH(problem, &config->problems) {
		if (pnr_problem_is_serious(problem)) {
			pnr_problem_describe(problem, config->text, err);
			return -EBADMSG;
		}
	}
	return 0;
}

static bool may_hide(const struct pnr_problem *problem, const struct pnr_text *text, const char *id)
{
	struct pnr_line line = { .next = problem->offset };
	struct pnr_span word;

	if (problem->kind == PNR_PROBLEM_UTF16 || problem->kind == PNR_PROBLEM_CR)
		return true;
	pnr_text_next_line(text, &line);
	for (struct pnr_span rest = pnr_line_span(&line);
	     pnr_span_next(&rest, ":" PNR_BLANKS, &word);)
		if (pnr_span_is(word, id))
			return pnr_problem_is_serious(problem);
	return false;
}

int pnr_config_check_hidden(const struct pnr_config *config, const char *id, struct pnr_error *err)
{
	if (pnr_config_find(config, id))
		return 0;
	PNR_EACH(problem, &config->problems) {
		if (may_hide(problem, config->text, id)) {
			pnr_problem_describe(problem, config->text, err);
			return -EBADMSG;
		}
	}
	return 0;
}
