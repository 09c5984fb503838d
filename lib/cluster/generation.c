#include "cluster/generation.h"

#include "base/array.h"
#include "base/cleanup.h"
#include "node/stanza.h"
#include "pve-config/pmxcfs.h"

#define FORMAT 1
#define PATH(id) PNR_FMT(PNR_GENERATION_PATH, id)

bool pnr_generation_applies(const struct pnr_node *node, const struct pnr_stanza *stanza)
{
	return !stanza || node->members.count < 2 || pnr_stanza_is(stanza, "nfs") ||
	       pnr_stanza_is(stanza, PNR_PLUGIN_TYPE) || pnr_stanza_says(stanza, "shared", "1");
}

int pnr_generation_read(const struct pnr_ctx *ctx, const char *id, struct pnr_generation *ret,
			struct pnr_error *err)
{
	PNR_AUTO(text) struct pnr_text text = { 0 };
	int r = pnr_pmxcfs_read(ctx, PATH(id), &text, err);
	PNR_AUTO(json) json_object *json = r > 0 ? pnr_json_parse(&text) : NULL;

	*ret = pnr_generation_parse(json);
	if (pnr_json_int(json, "format") > FORMAT)
		return pnr_fail(err, EPROTO, PNR_E_NEWER_DEFINITION,
				PNR_FMT("cannot use %s", PATH(id)),
				"a newer release of pve-nfs-rdma has written it",
				"upgrade the package on this node");
	return r < 0 ? r : 0;
}

int pnr_generations_read(const struct pnr_ctx *ctx, json_object **ret, struct pnr_error *err)
{
	PNR_AUTO(pmxcfs_files) struct pnr_pmxcfs_files files = { 0 };
	int r = pnr_pmxcfs_read_folder(ctx, PNR_DEFINITIONS, ".generation", &files, err);

	*ret = json_object_new_object();
	PNR_EACH(file, &files)
		pnr_json_set(*ret, file->name, pnr_json_parse(&file->text));
	return r;
}

bool pnr_node_has_joined(const struct pnr_node *node, const struct pnr_trust *trust,
			 const struct pnr_generation *cluster)
{
	return trust->was_alone && node->members.count > 1 &&
	       !pnr_equal(trust->generation.name, cluster->name);
}

struct pnr_generation pnr_generation_in_force(const struct pnr_node *node,
					      const struct pnr_trust *trust,
					      const struct pnr_generation *cluster)
{
	return trust->generation.number > cluster->number &&
			       !pnr_node_has_joined(node, trust, cluster)
		       ? trust->generation
		       : *cluster;
}

int pnr_generation_publish(const struct pnr_ctx *ctx, const char *id,
			   const struct pnr_generation *former, struct pnr_generation *generation,
			   struct pnr_error *err)
{
	PNR_AUTO(cluster_lock) struct pnr_cluster_lock lock = { ctx, PNR_CLUSTER_LOCK, PATH(id) };
	PNR_AUTO(json) json_object *json = pnr_generation_json(generation);
	PNR_AUTO(text) struct pnr_text text = { 0 };
	struct pnr_generation present = { 0 };
	int r = pnr_cluster_lock(&lock, err) ?: pnr_generation_read(ctx, id, &present, err);

	if (r < 0)
		return r;
	if (present.number > former->number ||
	    (present.number == former->number && !pnr_equal(present.name, former->name))) {
		*generation = present;
		return 0;
	}
	pnr_text_printf(&text, "%s\n", pnr_json_format(json));
	return text.failed ? pnr_fail_memory(err) : pnr_cluster_write(&lock, &text, err) ?: 1;
}

/* After a failure the name stays, since a write to /etc/pve can fail and yet take effect. */
int pnr_generation_start(const struct pnr_ctx *ctx, const struct pnr_marker *marker,
			 const struct pnr_generation *former, struct pnr_generation *generation,
			 struct pnr_error *err)
{
	char name[PNR_RANDOM_NAME_SIZE];

	pnr_random_name(name);
	PNR_COPY(generation->name, name);

	int r = pnr_marker_put(marker, name, pnr_ctx_deadline(ctx, PNR_SHARE_MS), err)
			?: pnr_generation_publish(ctx, marker->id, former, generation, err);

	if (r == 0)
		pnr_marker_take(marker, name, pnr_ctx_deadline(ctx, PNR_SHARE_MS));
	if (r > 0)
		pnr_marker_stamp(marker, name, pnr_ctx_deadline(ctx, PNR_SHARE_MS));
	return r;
}

int pnr_generation_remove(const struct pnr_ctx *ctx, const char *id, struct pnr_error *err)
{
	struct pnr_generation present;

	return pnr_generation_read(ctx, id, &present, err)
		       ?: present.name[0] ? pnr_pmxcfs_write(ctx, PATH(id), NULL, err)
					  : 0;
}
