#include "pve-config/edit.h"

#include "base/array.h"
#include "base/cleanup.h"
#include "pve-config/splice.h"

#define CANNOT_WRITE(edit) PNR_FMT("cannot write the storage '%.200s'", (edit)->id)

static bool is_described(const char *type, pnr_pve_version version)
{
	const struct pnr_type *found = pnr_type_find(type, version);

	return found && found->described;
}

static int refuse_taken(const struct pnr_edit *edit, const struct pnr_stanza *holder,
			struct pnr_error *err)
{
	return pnr_fail(err, EEXIST, PNR_E_ID_IN_USE, CANNOT_WRITE(edit),
			PNR_FMT("line %u of storage.cfg gives that ID to a storage of the type %s",
				holder->line, holder->type),
			"choose another ID");
}

static int check_target(const struct pnr_config *config, const struct pnr_edit *edit,
			const struct pnr_stanza *old, struct pnr_error *err)
{
	struct pnr_storage storage;

	if (pnr_storage_set_id(&storage, edit->id, err) < 0)
		return -EINVAL;
	if (old && !is_described(old->type, config->version))
		return refuse_taken(edit, old, err);
	if (!is_described(edit->type, config->version))
		return pnr_fail(err, EINVAL, PNR_E_USAGE, CANNOT_WRITE(edit),
				PNR_FMT("the type '%s' cannot be written", edit->type),
				"use dir or nfs");
	/* A plugin may be serving it, and ours would override it. */
	PNR_EACH(stanza, &config->foreign)
		if (pnr_equal(stanza->id, edit->id))
			return refuse_taken(edit, stanza, err);
	return 0;
}

static bool took_effect(const struct pnr_config *after, const struct pnr_edit *edit,
			const struct pnr_changes *changes)
{
	const struct pnr_stanza *stanza = pnr_config_find(after, edit->id);

	if (!edit->type)
		return !stanza || !stanza->line;
	if (!stanza || !stanza->line || stanza->broken || !pnr_equal(stanza->type, edit->type))
		return false;
	for (size_t i = 0; i < PNR_KEY_COUNT; i++)
		if (changes->keys[i].wanted &&
		    !pnr_change_holds(&pnr_keys[i], &changes->keys[i], stanza))
			return false;
	return true;
}

static bool same_stanza(const struct pnr_stanza *a, const struct pnr_stanza *b)
{
	if (!pnr_equal(a->type, b->type) || a->count != b->count)
		return false;
	PNR_EACH(property, a)
		if (!pnr_equal(pnr_stanza_get(a, property->key), pnr_stanza_get(b, property->key)))
			return false;
	return true;
}

/* Removing a stanza may bring one to light that it had hidden, but none may change. */
static bool others_stayed(const struct pnr_config *before, const struct pnr_config *after,
			  const char *id)
{
	size_t next = 0;

	PNR_EACH(stanza, before) {
		if (!stanza->line || pnr_equal(stanza->id, id))
			continue;
		while (next < after->count && !pnr_equal(after->items[next].id, stanza->id))
			next++;
		if (next == after->count || !same_stanza(stanza, &after->items[next]))
			return false;
	}
	return true;
}

/* Blames the first serious problem from the edited stanza on, as that is what spoilt it. */
static int explain(const struct pnr_config *config, const struct pnr_edit *edit,
		   struct pnr_error *err)
{
	const struct pnr_stanza *stanza = pnr_config_find(config, edit->id);
	struct pnr_error found;

	if (pnr_equal(edit->id, "local"))
		return pnr_fail(err, EEXIST, PNR_E_ID_IN_USE, CANNOT_WRITE(edit),
				"Proxmox VE keeps that ID for the dir at /var/lib/vz, on all nodes",
				"choose another ID");
	PNR_EACH(problem, &config->problems) {
		if (!stanza || problem->line < stanza->line || !pnr_problem_is_serious(problem))
			continue;
		if (problem->kind == PNR_PROBLEM_MISSING_KEY && problem->line == stanza->line)
			return pnr_fail(err, EINVAL, PNR_E_USAGE, CANNOT_WRITE(edit),
					PNR_FMT("the type %s needs the key %s", stanza->type,
						problem->hint),
					PNR_FMT("give it a valid %s", problem->hint));
		pnr_problem_describe(problem, config->text, &found);
		return pnr_reword(err, EBADMSG, &found, CANNOT_WRITE(edit),
				  PNR_FMT("%s: %s", found.what, found.cause), found.remedy);
	}
	return pnr_fail(err, EBADMSG, PNR_E_MISREAD, CANNOT_WRITE(edit),
			"Proxmox VE would not read the result as it is meant",
			"repair what 'pve-nfs-rdma-stanza check' reports");
}

int pnr_config_edit(const struct pnr_config *config, const struct pnr_edit *edit,
		    struct pnr_text *ret, struct pnr_error *err)
{
	const struct pnr_stanza *old = pnr_config_find(config, edit->id);
	PNR_AUTO(changes) struct pnr_changes changes = { 0 };
	PNR_AUTO(text) struct pnr_text text = { 0 };
	PNR_AUTO(config) struct pnr_config after = { 0 };
	int r = edit->type ? check_target(config, edit, old, err) : 0;

	if (r == 0 && edit->type)
		r = pnr_changes_plan(old && old->line ? old : NULL, edit, config->version, &changes,
				     err);
	if (r < 0)
		return r;
	pnr_splice(config, edit, &changes, &text);
	r = pnr_config_parse(&text, config->version, &after, err);
	if (r < 0)
		return r;
	if (!took_effect(&after, edit, &changes) || !others_stayed(config, &after, edit->id))
		return explain(edit->type ? &after : config, edit, err);
	pnr_drop_text(ret);
	*ret = text;
	text = (struct pnr_text){ 0 };
	return 0;
}

void pnr_config_stanza_text(const struct pnr_config *config, const char *id, struct pnr_text *text)
{
	const struct pnr_stanza *stanza = pnr_config_find(config, id);

	if (!stanza || !stanza->line)
		return;
	pnr_text_append(text, config->text->data + stanza->start, stanza->end - stanza->start);
	pnr_text_append(text, "\n", config->text->data[stanza->end - 1] != '\n');
}
