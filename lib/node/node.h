/* This node as it was at one moment. Every job starts from this, and reads none of it again. */
#pragma once

#include "base/index.h"
#include "node/share.h"
#include "pve-config/members.h"
#include "pve-config/file.h"

/* Start from { 0 }, and do not move it: @entries points into @text. */
struct pnr_fstab_file {
	char path[PATH_MAX]; /* with links resolved, and without the root */
	struct pnr_text text;
	struct pnr_fstab entries;
};

/* A missing file is an empty one. */
int pnr_fstab_file_read(const struct pnr_ctx *ctx, struct pnr_fstab_file *file,
			struct pnr_error *err);
void pnr_drop_fstab_file(struct pnr_fstab_file *file);

/* Start from { 0 }, and do not move it. */
struct pnr_node {
	const struct pnr_ctx *ctx;
	struct pnr_fstab_file fstab;
	struct pnr_error fstab_error; /* with PNR_READ_ALL, why @fstab could not be read */
	struct pnr_mounts mounts;
	struct pnr_units units; /* empty with PNR_READ_FSTAB */

	struct pnr_pmxcfs pmxcfs;
	bool has_config; /* if not, @config is empty and @config_error says why */
	struct pnr_error config_error;
	struct pnr_text config_text;
	struct pnr_config config;
	struct pnr_members members; /* @self is set even without /etc/pve */
	struct pnr_guests guests;   /* see pnr_node_find_dependents() */
	bool knows_dependents;

	/* Those of fstab and units, then those of storage.cfg, then the other mounts. */
	struct {
		struct pnr_share **items;
		size_t count;
		bool failed; /* for lack of memory */
	} shares;
	struct pnr_index shares_by_id, shares_by_path, stanzas, binds, remote_mounts;
};

enum pnr_reading {
	PNR_READ_USUAL, /* under a root, nothing counts as mounted */
	PNR_READ_FSTAB, /* only the shares of fstab, for when /etc/pve must not be waited for */
	PNR_READ_ALL,	/* also a root's mounts, and a damaged file is no failure */
};

int pnr_node_read(const struct pnr_ctx *ctx, enum pnr_reading reading, struct pnr_node *node,
		  struct pnr_error *err);
void pnr_drop_node(struct pnr_node *node);
/* Fails unless storage.cfg could be read, for a job that cannot do without. */
int pnr_node_check_config(const struct pnr_node *node, struct pnr_error *err);

/* Each gives NULL if there is none. */
const struct pnr_share *pnr_node_managed(const struct pnr_node *node, const char *id);
const struct pnr_stanza *pnr_node_stanza(const struct pnr_node *node, const char *id);
/* The share that @path leads to, through symbolic links and bind mounts. No share is touched. */
struct pnr_share *pnr_node_share_under(const struct pnr_node *node, const char *path);
/* The same for where the storage @id keeps a type of @content; NULL for the storage as a whole. */
struct pnr_share *pnr_node_share_of(const struct pnr_node *node, const char *id,
				    const char *content);

/* The share that the storage @id has on @path, or is about to have. NULL without memory. */
struct pnr_share *pnr_node_expect_share(struct pnr_node *node, const char *id, const char *path);
