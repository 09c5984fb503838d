/* This node as it was observed at one moment. Plans are computed from it. */
#pragma once

#include "fstab-gen/fstab.h"
#include "host/mounts.h"
#include "pve-config/config.h"
#include "pve-config/members.h"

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
	struct pnr_mounts mounts; /* none under a root */
	struct pnr_members members;

	bool has_config; /* if not, @config is empty and @config_error says why */
	struct pnr_error config_error;
	struct pnr_text config_text;
	struct pnr_config config;
};

int pnr_node_observe(const struct pnr_ctx *ctx, struct pnr_node *node, struct pnr_error *err);
void pnr_drop_node(struct pnr_node *node);

/* Waits until no other add or remove runs on this node. Returns a descriptor to close when done. */
int pnr_node_lock(const struct pnr_ctx *ctx, const char *id, struct pnr_error *err);
/* Whether an add or remove holds that lock for the storage @id. */
bool pnr_node_is_changing(const char *id);
