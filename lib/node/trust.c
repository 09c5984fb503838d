#include "node/trust.h"

#include <inttypes.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "node/live.h"
#include "node/state-file.h"

#define FORMAT 1
#define RECORD(ctx, id) PNR_LPATH(ctx, PNR_GUARD_FOLDER "/.%s.generation", id)
#define MAX_RECORD_SIZE (1 << 16)
#define HEX_DIGITS "0123456789abcdef"

void pnr_random_name(char ret[PNR_RANDOM_NAME_SIZE])
{
	pnr_format(ret, PNR_RANDOM_NAME_SIZE, "%08x%08x", arc4random(), arc4random());
}

bool pnr_is_random_name(const char *name)
{
	return strlen(name) == PNR_RANDOM_NAME_SIZE - 1 && !name[strspn(name, HEX_DIGITS)];
}

json_object *pnr_generation_json(const struct pnr_generation *generation)
{
	json_object *json = json_object_new_object();

	pnr_json_set_int(json, "format", FORMAT);
	pnr_json_set_string(json, "name", generation->name);
	pnr_json_set_int(json, "number", generation->number);
	pnr_json_set_string(json, "source", generation->source);
	pnr_json_set_string(json, "address", generation->address);
	pnr_json_set_string(json, "former-source", generation->former_source);
	pnr_json_set_bool(json, "inherited", generation->is_inherited);
	pnr_json_set_bool(json, "owns-marker", generation->owns_marker);
	pnr_json_set_string(json, "differing", generation->differing);
	return json;
}

struct pnr_generation pnr_generation_parse(json_object *json)
{
	struct pnr_generation generation = {
		.number = pnr_json_int(json, "number"),
		.is_inherited = pnr_json_bool(json, "inherited"),
		.owns_marker = pnr_json_bool(json, "owns-marker"),
	};

	if (!pnr_is_random_name(pnr_json_string(json, "name")) || generation.number < 1 ||
	    generation.number > INT64_MAX / 2)
		return (struct pnr_generation){ 0 };
	PNR_COPY(generation.name, pnr_json_string(json, "name"));
	PNR_COPY(generation.source, pnr_json_string(json, "source"));
	PNR_COPY(generation.address, pnr_json_string(json, "address"));
	PNR_COPY(generation.former_source, pnr_json_string(json, "former-source"));
	PNR_COPY(generation.differing, pnr_json_string(json, "differing"));
	return generation;
}

static json_object *load_record(const struct pnr_ctx *ctx, const char *id)
{
	PNR_AUTO(text) struct pnr_text text = { 0 };

	return pnr_file_read(RECORD(ctx, id), MAX_RECORD_SIZE, &text) < 0 ? NULL
									  : pnr_json_parse(&text);
}

static uint64_t read_hash(json_object *json, const char *key)
{
	return strtoull(pnr_json_string(json, key), NULL, 16);
}

/* The state file comes first, since it can be written on a root that has turned read-only. */
bool pnr_trust_load(const struct pnr_ctx *ctx, const char *id, struct pnr_trust *ret)
{
	PNR_AUTO(json)
	json_object *json = pnr_state_file_load(ctx, id, PNR_TRUST_STATE) ?: load_record(ctx, id);

	*ret = (struct pnr_trust){
		.generation = pnr_generation_parse(json),
		.mounted = read_hash(json, "mounted"),
		.next = read_hash(json, "next"),
		.line = read_hash(json, "line"),
		.was_alone = pnr_json_bool(json, "alone"),
		.compared = pnr_json_bool(json, "compared"),
	};
	PNR_COPY(ret->mount, pnr_json_string(json, "mount"));
	return json;
}

void pnr_trust_save(const struct pnr_ctx *ctx, const char *id, const struct pnr_trust *trust)
{
	PNR_AUTO(json) json_object *json = pnr_generation_json(&trust->generation);
	PNR_AUTO(json) json_object *record = load_record(ctx, id);
	PNR_AUTO(json) json_object *state = pnr_state_file_load(ctx, id, PNR_TRUST_STATE);

	pnr_json_set_string(json, "mounted", PNR_FMT("%" PRIx64, trust->mounted));
	pnr_json_set_string(json, "next", PNR_FMT("%" PRIx64, trust->next));
	pnr_json_set_string(json, "line", PNR_FMT("%" PRIx64, trust->line));
	pnr_json_set_bool(json, "alone", trust->was_alone);
	if (!json_object_equal(json, record) &&
	    pnr_make_folders(PNR_PATH(ctx, PNR_GUARD_FOLDER)) == 0)
		pnr_file_publish(RECORD(ctx, id), pnr_json_format(json));
	pnr_json_set_bool(json, "compared", trust->compared);
	pnr_json_set_string(json, "mount", trust->mount);
	if (json_object_equal(json, state))
		return;
	pnr_state_file_save(ctx, id, PNR_TRUST_STATE, json);
	json_object_put(state);
	state = pnr_state_file_load(ctx, id, PNR_TRUST_STATE);
	/* On a full /run, the old file would hide the record. */
	if (!json_object_equal(json, state))
		pnr_state_file_remove(ctx, id, PNR_TRUST_STATE);
}

void pnr_trust_forget(const struct pnr_ctx *ctx, const char *id)
{
	unlink(RECORD(ctx, id));
	pnr_state_file_remove(ctx, id, PNR_TRUST_STATE);
}

void pnr_trust_follow(struct pnr_trust *trust, const struct pnr_generation *generation)
{
	if (!pnr_equal(trust->generation.name, generation->name)) {
		trust->mounted = trust->next = 0;
		trust->mount[0] = '\0';
		/* A line from before a move to a copy is no longer the storage's own. */
		if (trust->generation.name[0])
			trust->line = 0;
	}
	trust->generation = *generation;
}

uint64_t pnr_source_hash(const char *server, const char *export)
{
	char source[PNR_SOURCE_SIZE];

	pnr_format(source, sizeof(source), "%s:%s", server, export);
	pnr_path_tidy(source + strlen(server) + 1);
	return pnr_hash(source, strlen(source)) | 1;
}

uint64_t pnr_mount_hash(const struct pnr_ctx *ctx, const char *id, const struct pnr_mount *mount)
{
	char export[PNR_EXPORT_MAX + 1];

	pnr_live_export(ctx, id, mount, export);
	return pnr_source_hash(mount->address, export);
}

/* A mount that has moved to a standby has another address than the one that was proven. */
bool pnr_trust_holds(const struct pnr_ctx *ctx, const struct pnr_share *share,
		     const struct pnr_trust *trust, bool keeper_runs)
{
	return share->mount && share->mount->nfs && !pnr_share_is_read_only(share) &&
	       (pnr_trust_knows(trust, pnr_mount_hash(ctx, share->name, share->mount)) ||
		(trust->mount[0] && keeper_runs));
}
