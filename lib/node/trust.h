/*
 * What this node knows of a storage's data. A storage is active only while its mount shows the
 * current generation, through a source that has been proven to be the cluster's directory.
 */
#pragma once

#include "base/json.h"
#include "host/share.h"
#include "node/share.h"

#define PNR_MOUNT_NAME_SIZE (PNR_MOUNT_IDENTITY_SIZE + 17)

/* A random name in the marker directory. A move to a copy starts a new one. */
struct pnr_generation {
	char name[PNR_RANDOM_NAME_SIZE];			 /* "" if there is none */
	int64_t number;						 /* of two, the higher one holds */
	char source[PNR_SOURCE_SIZE], address[INET6_ADDRSTRLEN]; /* that last showed it */
	char former_source[PNR_SOURCE_SIZE]; /* that the storage has moved away from, or "" */
	bool is_inherited;    /* the nodes had the storage before it, and nobody compared them */
	bool owns_marker;     /* no other installation had marked the share */
	char differing[1024]; /* nodes that were found active on other data, joined by commas */
};

/* Sources are kept as hashes, since they are only ever compared. 0 is none. */
struct pnr_trust {
	struct pnr_generation generation; /* the highest that this node has seen */
	uint64_t mounted, next; /* proven for it: the last mount that was active, and one to come */
	uint64_t line;		/* the source in fstab, unless someone has edited that since */
	bool was_alone;		/* when it last compared: see pnr_node_is_alone() */

	/* These last until the next boot. */
	bool compared;			 /* with a quorate /etc/pve */
	char mount[PNR_MOUNT_NAME_SIZE]; /* that is let in: see pnr_check_identity() */
};

/* The mount that was active before this node kept such a record. */
#define PNR_ANY_MOUNT "any"

void pnr_random_name(char ret[PNR_RANDOM_NAME_SIZE]);
bool pnr_is_random_name(const char *name);

json_object *pnr_generation_json(const struct pnr_generation *generation);
/* One that is damaged is none. */
struct pnr_generation pnr_generation_parse(json_object *json);

/* Returns whether there is a record. */
bool pnr_trust_load(const struct pnr_ctx *ctx, const char *id, struct pnr_trust *ret);
/* It writes only what has changed. Load just before, as the keeper and commands both write. */
void pnr_trust_save(const struct pnr_ctx *ctx, const char *id, const struct pnr_trust *trust);
void pnr_trust_forget(const struct pnr_ctx *ctx, const char *id);

/* Takes up @generation. If its name is new, nothing is proven for it yet. */
void pnr_trust_follow(struct pnr_trust *trust, const struct pnr_generation *generation);

uint64_t pnr_source_hash(const char *server, const char *export);
#define PNR_LINE_HASH(storage) pnr_source_hash((storage)->server, (storage)->export)
/* For @mount of the storage @id. It has the address, since a name may come to lead elsewhere. */
uint64_t pnr_mount_hash(const struct pnr_ctx *ctx, const char *id, const struct pnr_mount *mount);

static inline bool pnr_trust_knows(const struct pnr_trust *trust, uint64_t source)
{
	return source == trust->mounted || source == trust->next;
}

/* Whether the mount of this @identity has been let in. */
static inline bool pnr_trust_admits(const struct pnr_trust *trust, const char *identity)
{
	return trust->mount[0] &&
	       (pnr_equal(trust->mount, identity) || pnr_equal(trust->mount, PNR_ANY_MOUNT));
}

/* Whether @share has a mount of the storage's data, so that it can vouch for another source. */
bool pnr_trust_holds(const struct pnr_ctx *ctx, const struct pnr_share *share,
		     const struct pnr_trust *trust, bool keeper_runs);
