#undef NDEBUG
#include "tests/unit/stanza-laws.h"

#include <assert.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/escape.h"
#include "pve-config/edit.h"

#define OURS "ours"

/* Doing an edit twice is doing it once. False if it was refused. */
static bool apply(const struct pnr_config *config, const struct pnr_edit *edit,
		  struct pnr_text *ret)
{
	PNR_AUTO(config) struct pnr_config after = { 0 };
	PNR_AUTO(text) struct pnr_text twice = { 0 };

	if (pnr_config_edit(config, edit, ret, NULL) < 0)
		return false;
	assert(pnr_config_parse(ret, config->version, &after, NULL) == 0);
	assert(pnr_config_edit(&after, edit, &twice, NULL) == 0);
	assert(pnr_text_equal(&twice, ret));
	return true;
}

static void adding_is_reversible(const struct pnr_config *config)
{
	const struct pnr_setting settings[] = { { "path", "/mnt/ours" }, { "shared", "yes" } };
	PNR_AUTO(text) struct pnr_text added = { 0 }, removed = { 0 };
	PNR_AUTO(config) struct pnr_config after = { 0 };

	assert(apply(config, &(struct pnr_edit){ OURS, "dir", settings, 2 }, &added));
	assert(memcmp(added.data, config->text->data, config->text->length) == 0);
	assert(pnr_config_parse(&added, config->version, &after, NULL) == 0);
	assert(pnr_equal(pnr_stanza_get(pnr_config_find(&after, OURS), "shared"), "1"));
	assert(after.count == config->count + 1);
	assert(apply(&after, &(struct pnr_edit){ OURS }, &removed));
	assert(pnr_text_equal(&removed, config->text));
}

static void changing_keeps_the_rest(const struct pnr_config *config,
				    const struct pnr_stanza *stanza)
{
	const struct pnr_setting settings[] = { { "content", "iso" }, { "nodes", NULL } };
	const struct pnr_text *text = config->text;
	PNR_AUTO(text) struct pnr_text changed = { 0 };
	size_t tail = text->length - stanza->end;

	if (stanza->line &&
	    apply(config, &(struct pnr_edit){ stanza->id, "dir", settings, 2 }, &changed)) {
		assert(memcmp(changed.data, text->data, stanza->start) == 0);
		assert(memcmp(changed.data + changed.length - tail, text->data + stanza->end,
			      tail) == 0);
	}
	if (apply(config, &(struct pnr_edit){ stanza->id }, &changed))
		assert(changed.length <= text->length - (stanza->end - stanza->start));
}

void assert_stanza_laws(const struct pnr_text *text)
{
	PNR_AUTO(config) struct pnr_config config = { 0 };
	struct pnr_error found;

	assert(pnr_config_parse(text, PNR_PVE_NEWEST, &config, NULL) == 0);
	PNR_EACH(problem, &config.problems) {
		pnr_problem_describe(problem, text, &found);
		assert(found.code[0] && found.remedy[0] && pnr_is_printable(found.cause));
	}
	if (!memmem(text->data, text->length, OURS, strlen(OURS)))
		adding_is_reversible(&config);
	changing_keeps_the_rest(&config, &config.items[text->length % config.count]);
}
