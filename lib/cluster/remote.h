/* Runs commands on the cluster's members, all at once, over the cluster's own root SSH. */
#pragma once

#include "base/json.h"
#include "base/program.h"
#include "node/node.h"

/* As the first word of a remote command. On this node it stands for the running program. */
#define PNR_COMMAND "pve-nfs-rdma"

/* One member's command. */
struct pnr_remote_command {
	const struct pnr_member *member;
	struct {
		char **items;
		size_t count;
		bool incomplete; /* for lack of memory */
	} words;

	struct pnr_program program;
	json_object *result; /* the object that it printed, or NULL */
	bool failed;	     /* it gave an error, or no result, rather than bad news */
	bool absent;	     /* the member is offline, out of reach, or without the package */
	struct pnr_error error;
};

/* Start from { 0 }. */
struct pnr_remote_commands {
	struct pnr_remote_command *items;
	size_t count;
};

/* Makes a remote command for each member in the comma-separated @nodes, or for all if that is NULL.
 */
int pnr_remotes_for(const struct pnr_members *members, const char *nodes,
		    struct pnr_remote_commands *ret, struct pnr_error *err);
void pnr_drop_remotes(struct pnr_remote_commands *remotes);

/* Starts a new command with @word, and forgets the last one's outcome. */
void pnr_remote_begin(struct pnr_remote_command *remote, const char *word);
PNR_PRINTF(2) void pnr_remote_word(struct pnr_remote_command *remote, const char *format, ...);
/* Begins our own @command with --json, and the context's timeout. */
void pnr_remote_begin_ours(const struct pnr_ctx *ctx, struct pnr_remote_command *remote,
			   const char *command);
/* Runs those that were begun since the last run. */
void pnr_remotes_run(const struct pnr_ctx *ctx, struct pnr_remote_commands *remotes,
		     pnr_deadline deadline);
/* {name, result} or {name, error} */
json_object *pnr_remote_report(const struct pnr_remote_command *remote);

/* The entry for @id in the result of `status`, if that node has an fstab line for it. */
json_object *pnr_remote_storage(const struct pnr_remote_command *remote, const char *id);
/* Joins into @ret, by "; ", why each other member that uses @stanza is not known to be ready. */
void pnr_cluster_unprepared(const struct pnr_node *node, const struct pnr_stanza *stanza,
			    struct pnr_text *ret);
