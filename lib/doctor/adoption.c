/* For a hand-made share: the one add --adopt that deals with what the other checks have found. */
#include "base/escape.h"
#include "doctor/check.h"
#include "fstab-gen/entry.h"
#include "fstab-gen/review.h"

/* Findings that end when their option is left out, and those that any adoption ends. */
#define OPTION_FINDINGS                                                                            \
	"soft,fatal-neterrors,new-option,noac,short-timeout,local-locks,weak-consistency,"         \
	"small-transfers"
#define OTHER_FINDINGS "bad-entry,bg,automount,unpinned-version,rdma-family,ordering,keeper"

struct adoption {
	const struct check_context *context;
	const struct pnr_share *share;
	const struct pnr_stanza *stanza; /* NULL if there is none that add could take over */
	const char *values[PNR_SET_COUNT];
	char source[PNR_SOURCE_SIZE]; /* "" if the share's own will do */
	struct pnr_text options;
	struct pnr_text fixes; /* the IDs of the checks, joined by commas */
	size_t first;	       /* among the results, the first that it fixes */
	bool grave;
};

static void pnr_drop_adoption(struct adoption *adoption)
{
	pnr_drop_text(&adoption->options);
	pnr_drop_text(&adoption->fixes);
}

static bool is_fixed(const struct adoption *adoption, json_object *result)
{
	const struct pnr_share *share = adoption->share;
	const char *id = pnr_json_string(result, "id");

	if (share->line && pnr_list_has("broken-line,bad-entry", id))
		return pnr_json_int(result, DOCTOR_LINE) == share->line->line.number;
	if (!pnr_equal(pnr_json_string(result, "subject"), share->name))
		return false;
	if (pnr_equal(id, "guard"))
		return adoption->stanza;
	if (pnr_equal(id, "mounted"))
		return !share->mount;
	return pnr_list_has(OPTION_FINDINGS "," OTHER_FINDINGS, id);
}

static void find_fixes(struct adoption *adoption)
{
	for (size_t i = 0; i < pnr_json_length(adoption->context->results); i++) {
		json_object *result = pnr_json_item(adoption->context->results, i);
		const char *id = pnr_json_string(result, "id");
		const char *state = pnr_json_string(result, "state");

		if (pnr_list_has("warning,failed", state) && is_fixed(adoption, result)) {
			if (!adoption->fixes.length)
				adoption->first = i;
			if (!pnr_list_has(adoption->fixes.data, id))
				pnr_text_join(&adoption->fixes, ",", id);
			adoption->grave |= pnr_equal(state, "failed");
		}
	}
}

/* The options of a share that cannot be read have not been checked, so every finding counts. */
static bool does_harm(const struct adoption *adoption, const char *option)
{
	PNR_AUTO(fstab_review) struct pnr_fstab_review review = { 0 };
	struct pnr_fstab_entry alone = { .source = PNR_FMT("server:/"),
					 .path = PNR_FMT("/mnt"),
					 .type = PNR_FMT("nfs"),
					 .options = (char *)option,
					 .nfs = true };

	pnr_fstab_review_entry(&alone, &review);
	PNR_EACH(finding, &review)
		if (pnr_list_has(OPTION_FINDINGS, finding->code) &&
		    (adoption->share->error.code[0] ||
		     pnr_list_has(adoption->fixes.data, finding->code)))
			return true;
	return false;
}

/* Gives each unusable value a flag that overrides it. False if only a person can choose one. */
static bool read_share(struct adoption *adoption, struct pnr_storage *ret)
{
	static const char *const usable[PNR_SET_COUNT] = {
		[PNR_SET_OPTIONS] = "hard",
		[PNR_SET_TRANSPORT] = "tcp",
		[PNR_SET_NFS_VERSION] = "default",
		[PNR_SET_PORT] = "0",
		[PNR_SET_NCONNECT] = PNR_STRINGIFY(PNR_NCONNECT_MAX),
	};
	const struct pnr_share *share = adoption->share;
	const struct pnr_fstab_entry *entry = share->unit ? &share->unit->entry : share->line;
	char *rest = PNR_FMT("%s", share->options);
	enum pnr_mount_setting_id setting;

	*ret = share->storage;
	if (!entry)
		return ret->server[0];
	for (const char *item; (item = strsep(&rest, ","));)
		if (pnr_option_check(item, &setting, NULL) < 0)
			adoption->values[setting] = usable[setting];
	if (pnr_storage_set_source(ret, entry->source, NULL) < 0 && share->mount) {
		PNR_COPY(ret->server, share->mount->address);
		PNR_COPY(ret->export, pnr_mount_export(share->mount));
		pnr_storage_source(ret, adoption->source);
	}

	struct pnr_overrides overrides = { adoption->source[0] ? adoption->source : NULL,
					   adoption->values };

	return pnr_entry_read_overridden(entry, "", &overrides, ret, NULL, NULL) == 0;
}

static void choose_flags(struct adoption *adoption, const struct pnr_storage *storage)
{
	char *rest = PNR_FMT("%s", storage->options);
	bool replaces = adoption->values[PNR_SET_OPTIONS];

	for (const char *item; (item = strsep(&rest, ","));)
		if (does_harm(adoption, item))
			replaces = true;
		else if (*item)
			pnr_text_join(&adoption->options, ",", item);
	if (replaces)
		adoption->values[PNR_SET_OPTIONS] = adoption->options.data ?: "hard";
	/* Whether the server has RDMA is not known, so a share on TCP stays there. */
	if (storage->transport == PNR_TCP && storage->port != PNR_RDMA_PORT)
		adoption->values[PNR_SET_TRANSPORT] = "tcp";
}

/* The name of the mount point's directory, if that is free and can be an ID. */
static const char *new_id(const struct adoption *adoption, char buffer[PNR_ID_MAX + 1])
{
	const struct pnr_node *node = &adoption->context->doctor->node;
	const char *name = strrchr(adoption->share->storage.path, '/') + 1;

	if (!pnr_id_is_valid(name) || !pnr_copy(buffer, PNR_ID_MAX + 1, name))
		pnr_copy(buffer, PNR_ID_MAX + 1, "share");
	for (unsigned i = 2; pnr_node_stanza(node, buffer) || pnr_node_managed(node, buffer); i++)
		pnr_format(buffer, PNR_ID_MAX + 1, "share%u", i);
	return buffer;
}

static void format_command(const struct adoption *adoption, struct pnr_text *ret)
{
	char id[PNR_ID_MAX + 1];

	pnr_text_printf(ret, "pve-nfs-rdma add %s",
			adoption->stanza ? adoption->stanza->id : new_id(adoption, id));
	if (adoption->source[0]) {
		pnr_text_printf(ret, " ");
		pnr_text_shell_word(ret, adoption->source);
	}
	pnr_text_printf(ret, " --adopt");
	if (!adoption->stanza)
		pnr_text_printf(ret, " --path %s --no-register", adoption->share->storage.path);
	else if (adoption->context->doctor->node.members.count > 1)
		pnr_text_printf(ret, " --all-nodes");
	for (size_t i = 0; i < PNR_SET_COUNT; i++)
		if (adoption->values[i]) {
			pnr_text_printf(ret, " --%s ", pnr_mount_settings[i].flag);
			pnr_text_shell_word(ret, adoption->values[i]);
		}
}

static void move_last_to(json_object *array, size_t index)
{
	size_t last = pnr_json_length(array) - 1;
	json_object *moved = json_object_get(json_object_array_get_idx(array, last));

	for (size_t i = last; i > index; i--)
		json_object_array_put_idx(array, i,
					  json_object_get(json_object_array_get_idx(array, i - 1)));
	json_object_array_put_idx(array, index, moved);
}

static const struct pnr_stanza *adoptable_stanza(const struct pnr_share *share)
{
	const struct pnr_stanza *stanza = share->stanza;

	return pnr_stanza_is(stanza, "dir") && !pnr_equal(stanza->id, "local") &&
			       pnr_path_within(pnr_stanza_get(stanza, "path"), share->storage.path)
		       ? stanza
		       : NULL;
}

static void check_share(const struct check_context *context, const struct pnr_share *share)
{
	PNR_AUTO(adoption) struct adoption adoption = { context, share, adoptable_stanza(share) };
	PNR_AUTO(text) struct pnr_text command = { 0 };
	struct check_context of_share = *context;
	struct pnr_storage storage;

	find_fixes(&adoption);
	if (!adoption.fixes.length || (share->kind == PNR_MOUNT_ONLY && !adoption.stanza) ||
	    !pnr_dir_path_is_valid(share->storage.path) || !read_share(&adoption, &storage))
		return;
	choose_flags(&adoption, &storage);
	format_command(&adoption, &command);
	of_share.subject = share->name;
	pnr_check_fault(
		&of_share, adoption.grave,
		PNR_FMT("it was set up by hand, and one command fixes these findings: %s",
			adoption.fixes.data),
		PNR_FMT("run '%s'%s", pnr_text_string(&command),
			share->mount
				? "; guests can keep running, and new options wait for a remount"
				: ""));
	move_last_to(context->results, adoption.first);
}

void pnr_check_adoption(const struct check_context *context)
{
	PNR_EACH(share, &context->doctor->node.shares)
		if ((*share)->kind == PNR_HAND_MADE || (*share)->kind == PNR_MOUNT_ONLY)
			check_share(context, *share);
}
