/* A definition says what a storage is, for the whole cluster. */
#pragma once

#include "cluster/settings.h"
#include "node/node.h"

/* How one node differs from the others on purpose. */
struct pnr_exception {
	char node[PNR_NODE_NAME_SIZE];
	enum {
		PNR_FOLLOWS,
		PNR_STAYS_OUT,
		PNR_CLEANS_UP
	} part;
	pnr_settings own; /* those that it takes from @mount */
	struct pnr_storage mount;
};

/* Start from { 0 }. */
struct pnr_definition {
	char id[PNR_ID_MAX + 1];
	enum {
		PNR_UNDEFINED,
		PNR_DEFINED,
		PNR_GONE,
		PNR_DAMAGED
	} state;
	struct pnr_error error; /* why it is damaged */
	int64_t revision;	/* grows with each change that the nodes must follow */
	struct {
		struct pnr_exception *items;
		size_t count;
	} nodes;

	/* The rest is only of one that is PNR_DEFINED. */
	struct pnr_storage mount;
	bool is_untried;	 /* no node has mounted the share, so it need not have the marker */
	bool is_ahead;		 /* of a stanza of our own type, which has yet to show @mount */
	json_object *entry;	 /* the stanza as it was last seen: see pnr_entry_of() */
	json_object *adopt_with; /* the flags for the nodes that have yet to adopt the storage */
};

void pnr_drop_definition(struct pnr_definition *definition);
struct pnr_definition pnr_definition_copy(const struct pnr_definition *definition);

/* "none", "active", "removed" or "unusable". */
const char *pnr_definition_state(const struct pnr_definition *definition);
/* Of the node @name. One that simply follows has an empty one. */
const struct pnr_exception *pnr_definition_exception(const struct pnr_definition *definition,
						     const char *name);
/* The cluster's settings, with that node's exception laid over them. */
struct pnr_storage pnr_definition_mount_for(const struct pnr_definition *definition,
					    const char *name);
/* That exception in words, or NULL. */
json_object *pnr_definition_describe_exception(const struct pnr_definition *definition,
					       const char *name);
/* Whether @node's line is of an earlier storage of that ID, which had another mount point. */
bool pnr_definition_has_moved(const struct pnr_definition *definition, const struct pnr_node *node);
/* Its entry if that is of our own type, else NULL. */
json_object *pnr_definition_plugin_entry(const struct pnr_definition *definition);
/*
 * What the storage @id is: as defined, or else as this node, another one or the stanza has it.
 * False if nothing says.
 */
bool pnr_definition_find_mount(const struct pnr_definition *definition, const struct pnr_node *node,
			       json_object *reports, const char *id, struct pnr_storage *ret);

/* These change it in memory. Running out of that damages it. */

/* Defines the storage as @mount. What other nodes have in their @reports stays as it is. */
void pnr_definition_start(struct pnr_definition *definition, const struct pnr_storage *mount,
			  const struct pnr_members *members, json_object *reports);
/* Each member that has not left already is to clean up. */
void pnr_definition_end(struct pnr_definition *definition, const struct pnr_members *members);
/* The fields of @exception other than its name. */
void pnr_definition_put_exception(struct pnr_definition *definition, const char *name,
				  struct pnr_exception exception);
/* Keeps the storage's stanza, if @config has it. */
void pnr_definition_put_entry(struct pnr_definition *definition, const struct pnr_config *config);

/* The stanza of @id as an object of its keys and its "type", or NULL unless it is one of ours. */
json_object *pnr_entry_of(const struct pnr_config *config, const char *id);
