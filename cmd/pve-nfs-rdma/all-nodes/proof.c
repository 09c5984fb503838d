/* The proof that every prepared node sees the same files. */
#include "cmd/pve-nfs-rdma/all-nodes/cluster-add.h"

#define PROOF_SECONDS "30"

static json_object *prepared_storage(const struct cluster_add *cluster_add, size_t index)
{
	return pnr_json_get(cluster_add->adds.items[index].result, "storage");
}

static void begin_command(struct cluster_add *cluster_add, size_t index, const char *program,
			  const char *option, const char *name)
{
	const struct pnr_stanza *stanza =
		pnr_config_find(&cluster_add->node.config, cluster_add->request->id);
	struct pnr_remote_command *command = &cluster_add->commands.items[index];

	pnr_remote_begin(command, "timeout");
	pnr_remote_word(command, "--signal=KILL");
	pnr_remote_word(command, PROOF_SECONDS);
	pnr_remote_word(command, "%s", program);
	pnr_remote_word(command, "%s", option);
	pnr_remote_word(command, "%s/%s",
			stanza ? pnr_stanza_get(stanza, "path")
			       : pnr_json_string(prepared_storage(cluster_add, index), "path"),
			name);
}

static int compare_views(struct cluster_add *cluster_add, const char *sentinel,
			 struct pnr_error *err)
{
	const struct pnr_remote_command *leader = &cluster_add->commands.items[cluster_add->leader];

	for (size_t i = 0; i < cluster_add->adds.count; i++)
		if (!cluster_add->adds.items[i].failed)
			begin_command(cluster_add, i, "stat", "--format=%i", sentinel);
	run(cluster_add, &cluster_add->commands, QUESTION_MS);
	for (size_t i = 0; i < cluster_add->adds.count; i++) {
		const struct pnr_remote_command *command = &cluster_add->commands.items[i];

		if (!cluster_add->adds.items[i].failed &&
		    (command->failed ||
		     !pnr_text_equal(&command->program.output, &leader->program.output)))
			return pnr_fail(err, ENOMEDIUM, PNR_E_WRONG_SHARE,
					PNR_FMT("%s does not see the files that %s sees",
						command->member->name, leader->member->name),
					command->failed ? command->error.cause
							: "the directories differ",
					"check that the source leads to the same server and export "
					"on both nodes");
	}
	return 0;
}

/* The leader makes a folder that nobody has seen. On a read-only share the root has to do. */
int prove_same_files(struct cluster_add *cluster_add, struct pnr_error *err)
{
	struct pnr_remote_command *command = &cluster_add->commands.items[cluster_add->leader];
	const char *sentinel =
		PNR_FMT(".pve-nfs-rdma.witness-%08x%08x", arc4random(), arc4random());

	pnr_log(cluster_add->ctx, LOG_INFO, "check that all nodes see the same files");
	if (pnr_json_bool(prepared_storage(cluster_add, cluster_add->leader), "read_only"))
		return compare_views(cluster_add, ".", err);
	begin_command(cluster_add, cluster_add->leader, "mkdir", "--", sentinel);
	run(cluster_add, &cluster_add->commands, QUESTION_MS);
	if (command->failed)
		return pnr_reword(err, EIO, &command->error, "cannot write to the share",
				  command->error.cause, command->error.remedy);

	int r = compare_views(cluster_add, sentinel, err);

	begin_command(cluster_add, cluster_add->leader, "rmdir", "--", sentinel);
	run(cluster_add, &cluster_add->commands, QUESTION_MS);
	return r;
}
