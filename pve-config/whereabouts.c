#include "pve-config/whereabouts.h"

#include <glob.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "pve-config/access.h"
#include "pve-config/pmxcfs.h"

#define NODES PNR_PMXCFS_FOLDER "/nodes"

struct question {
	const char *self;
	const struct pnr_whereabouts *guests;
	size_t count;
};

static bool is_on(const char *folder, struct pnr_whereabouts *guest)
{
	struct stat status;

	if (stat(PNR_FMT("%s/qemu-server/%u.conf", folder, guest->vmid), &status) < 0 &&
	    stat(PNR_FMT("%s/lxc/%u.conf", folder, guest->vmid), &status) < 0)
		return false;
	PNR_COPY(guest->node, strrchr(folder, '/') + 1);
	guest->stamp = status.st_ctim.tv_sec * 1000000000LL + status.st_ctim.tv_nsec;
	return true;
}

static int search(const struct pnr_ctx *ctx, const void *input, struct pnr_text *output)
{
	const struct question *question = input;
	const char *own = PNR_PATH(ctx, NODES "/%s", question->self);
	glob_t nodes = { 0 };

	glob(PNR_PATH(ctx, NODES "/*"), 0, NULL, &nodes);
	for (size_t i = 0; i < question->count; i++) {
		struct pnr_whereabouts guest = { question->guests[i].vmid };

		is_on(own, &guest);
		for (size_t j = 0; !guest.node[0] && j < nodes.gl_pathc; j++)
			is_on(nodes.gl_pathv[j], &guest);
		guest.is_here = pnr_equal(guest.node, question->self);
		pnr_text_append(output, &guest, sizeof(guest));
	}
	globfree(&nodes);
	return 0;
}

/* Quorum comes first: a node that has just regained it may have been out of date a moment ago. */
int pnr_whereabouts_read(const struct pnr_ctx *ctx, struct pnr_whereabouts *guests, size_t count,
			 struct pnr_error *err)
{
	PNR_AUTO(text) struct pnr_text output = { 0 };
	char self[PNR_NODE_NAME_SIZE];
	struct question question = { self, guests, count };
	struct pnr_pmxcfs_call call = { "cannot read the guests in " NODES, search, &question };
	struct pnr_pmxcfs state;
	int r = pnr_pmxcfs_state(ctx, &state, err);

	pnr_host_name(ctx, self);
	if (r == 0 || !state.installed)
		r = pnr_pmxcfs_run(ctx, call, &output, err);
	if (r < 0 || output.length != count * sizeof(*guests))
		return r < 0 ? r : pnr_fail_memory(err);
	for (size_t i = 0; i < count; i++) {
		memcpy(&guests[i], pnr_text_string(&output) + i * sizeof(*guests), sizeof(*guests));
		guests[i].is_certain = state.quorate;
	}
	return 0;
}
