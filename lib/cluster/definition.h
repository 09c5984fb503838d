/* The cluster's definitions of its storages, in /etc/pve. docs/cluster.md has their format. */
#pragma once

#include "base/index.h"
#include "cluster/settings.h"
#include "node/node.h"

#define PNR_DEFINITIONS "/etc/pve/pve-nfs-rdma"
#define PNR_DEFINITION_PATH PNR_DEFINITIONS "/%s.json"
#define PNR_CLUSTER_LOCK "pve-nfs-rdma"

/* What may stand for a node in the member "nodes", instead of its own settings. */
#define PNR_LEFT_OUT "left-out"
#define PNR_TO_CLEAN_UP "to-clean-up"

struct pnr_definition {
	char id[PNR_ID_MAX + 1];
	json_object *json;	/* checked, and in the usual spelling; NULL if there is an @error */
	struct pnr_error error; /* has a code if the file cannot be used */
};

/* Sorted by ID. Start from { 0 }. */
struct pnr_definitions {
	struct pnr_definition *items;
	size_t count;
	struct pnr_index by_id;
};

/* A node that cannot read /etc/pve has none. */
int pnr_definitions_read(const struct pnr_node *node, struct pnr_definitions *ret,
			 struct pnr_error *err);
void pnr_drop_definitions(struct pnr_definitions *definitions);
const struct pnr_definition *pnr_definitions_find(const struct pnr_definitions *definitions,
						  const char *id);
/* Reads one alone, whose ID @definition has. Without a file, its @json stays NULL. */
int pnr_definition_read(const struct pnr_ctx *ctx, struct pnr_definition *definition,
			struct pnr_error *err);
void pnr_drop_definition(struct pnr_definition *definition);
/* Fills in all but the ID of @definition from the text of its file. */
void pnr_definition_parse(const struct pnr_text *text, struct pnr_definition *definition);

/* All of these accept a NULL @definition. */

/* "active", "removed", "unusable" or "none". */
const char *pnr_definition_state(const struct pnr_definition *definition);
/* The cluster's settings. NULL if the storage is removed, or the definition cannot be used. */
json_object *pnr_definition_settings(const struct pnr_definition *definition);
/* The settings in which the node @name differs on purpose, or NULL. */
json_object *pnr_definition_exception(const struct pnr_definition *definition, const char *name);
/* A new object with that node's exception laid over the cluster's settings, or NULL. */
json_object *pnr_definition_settings_for(const struct pnr_definition *definition, const char *name);
/* Whether that node has the @note PNR_LEFT_OUT or PNR_TO_CLEAN_UP. */
bool pnr_definition_notes(const struct pnr_definition *definition, const char *name,
			  const char *note);
/* Whether any node has yet to clean up after a removal. */
bool pnr_definition_awaits_clean_up(const struct pnr_definition *definition);
/* Whether @node's line is of an earlier storage of that ID, which had another mount point. */
bool pnr_definition_has_moved(const struct pnr_definition *definition, const struct pnr_node *node);
/* It grows with each change that the nodes must follow. 0 if there is none. */
int64_t pnr_definition_revision(const struct pnr_definition *definition);
/* The stanza as it was last seen, if that is of our own type and the storage is in use; or NULL. */
json_object *pnr_definition_plugin_entry(const struct pnr_definition *definition);
/* Whether the settings have changed since such a stanza last showed them. */
bool pnr_definition_is_ahead(const struct pnr_definition *definition);
/* Whether no node has mounted the share yet, so that it need not have the marker. */
bool pnr_definition_is_untried(const struct pnr_definition *definition);

/* Changes, replaces or clears @definition->json, which is NULL if there is no file. */
typedef int pnr_definition_change_fn(struct pnr_definition *definition, void *data,
				     struct pnr_error *err);

/*
 * Takes the cluster's lock for definitions, reads this one again, and writes what @change makes of
 * it. Returns 1 if that differs and 0 if not. A file that cannot be used is never overwritten.
 */
int pnr_definition_update(const struct pnr_ctx *ctx, const char *id,
			  pnr_definition_change_fn *change, void *data, struct pnr_error *err);
/* Replaces it by the note of a removal, after which each of the @members cleans up. */
int pnr_definition_remove(const struct pnr_ctx *ctx, const char *id,
			  const struct pnr_members *members, struct pnr_error *err);

/* For use within such a change. */

/* Makes it the definition of a storage in use, and keeps the notes of one that was. */
void pnr_definition_put_settings(struct pnr_definition *definition, json_object *settings);
/* Makes it the note of a removal. With no node to clean up, there need be no file. */
void pnr_definition_put_removal(struct pnr_definition *definition, const char *nodes_to_clean_up);
/* Takes over @note: an exception, one of the two notes above, or NULL for none. */
void pnr_definition_put_note(struct pnr_definition *definition, const char *name,
			     json_object *note);
/* Keeps the storage's stanza, if @config has it. */
void pnr_definition_put_entry(struct pnr_definition *definition, const struct pnr_config *config);
void pnr_definition_put_untried(struct pnr_definition *definition, bool is_untried);
/* Has the nodes that failed try again at once. */
void pnr_definition_revise(struct pnr_definition *definition);

/* The stanza of @id as the cluster's files keep it, or NULL unless it is one of ours. */
json_object *pnr_entry_of(const struct pnr_config *config, const char *id);
