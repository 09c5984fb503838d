/* All that can be learnt about a server without mounting: the raw material of a scan. */
#pragma once

#include "probe/explore.h"

/* Each costs three children. */
#define PNR_SURVEY_MAX_ADDRESSES 16

struct pnr_survey_options {
	bool only_rdma;
	bool names_only;   /* if MOUNT lists exports, NFS itself is not asked */
	unsigned ports[2]; /* by transport; 0 for the usual one */
};

/* How one transport did. */
struct pnr_verdict {
	bool tried, works;
	bool walked; /* NFSv4 showed its namespace */
	unsigned port;
	struct pnr_endpoint endpoint;
	unsigned versions;
	unsigned call_bytes, reply_bytes; /* the largest that were seen to pass */
	struct pnr_error err; /* if it works: what ended the search early, if anything */
	int result;	      /* the negative errno that came with @err */
};

/* One address. The arrays go by transport. */
struct pnr_survey {
	char address[INET6_ADDRSTRLEN];
	struct pnr_listing listing;
	struct pnr_error listing_err; /* unless it was answered */
	struct pnr_verdict verdicts[2];
	struct pnr_findings findings[2];
	unsigned truncations;
	bool last_of_more; /* the name has further addresses, which were left out */
};

/* Start from { 0 }. */
struct pnr_surveys {
	struct pnr_survey *items;
	size_t count;
};

/* Surveys every address of @server at once. Fails only if it has none. */
int pnr_survey(const struct pnr_ctx *ctx, const char *server,
	       const struct pnr_survey_options *options, pnr_deadline deadline,
	       struct pnr_surveys *ret, struct pnr_error *err);
/* A host that answers over TCP has answered ARP, so it is this node that was too slow for RDMA. */
void pnr_survey_reconcile(struct pnr_survey *survey);
void pnr_drop_surveys(struct pnr_surveys *surveys);

/* An export, merged from what MOUNT and each transport said. Its strings belong to the survey. */
struct pnr_export {
	const char *path;		 /* under the highest version that can use it */
	const struct pnr_listed *listed; /* NULL if only the walk found it */
	unsigned versions[2];		 /* by transport: those that this node can use it with */
	enum pnr_access access;
	uint64_t size_bytes, available_bytes;
};

/* Sorted by path. Start from { 0 }. */
struct pnr_exports {
	struct pnr_export *items;
	size_t count;
	bool truncated; /* at PNR_MAX_EXPORTS */
};

/* Returns 0 or -ENOMEM. */
int pnr_exports_merge(const struct pnr_survey *survey, struct pnr_exports *ret);
void pnr_drop_exports(struct pnr_exports *exports);
