/* What the caller of add or remove asks for, by the names of the command's flags. */
#pragma once

#include "base/error.h"

#define PNR_MOUNT_FLAGS "path,options,nfs-version,nconnect,port,transport,boot-wait"
#define PNR_STANZA_FLAGS                                                                           \
	"content,nodes,preallocation,prune-backups,max-protected-backups,"                         \
	"snapshot-as-volume-chain,content-dirs,format,bwlimit"
#define PNR_SWITCHES "dry-run,no-register,accept-share,adopt,this-node"

struct pnr_flag {
	char *name, *value;
};

struct pnr_request {
	char *id;
	char *source; /* may be NULL */
	struct pnr_flag *items;
	size_t count;
	bool others_are_done; /* remove --all-nodes sees to the other members itself */
};

/* NULL if it was not given. */
const char *pnr_request_get(const struct pnr_request *request, const char *name);
/* Whether a switch is on. */
bool pnr_request_has(const struct pnr_request *request, const char *name);

static inline void pnr_drop_request(struct pnr_request **request)
{
	pnr_request_free(*request);
}
