/* The proof that a live mount can go to another address without any guest getting an error. */
#pragma once

#include "failover/decide.h"
#include "failover/group.h"
#include "probe/evidence.h"

/* What one address shows of the server and of each export in a group. */
struct pnr_evidence {
	uint64_t owner, minor_owner;
	struct pnr_evidence_item {
		uint64_t name; /* a hash of the export */
		struct pnr_export_evidence shown;
	} items[PNR_GROUP_MAX];
	size_t count;
};

/* What was last seen through the address in use. It holds no pointer, so it can be stored. */
struct pnr_reference {
	struct pnr_evidence evidence; /* empty until a proof has got that far */
	struct pnr_error delegations; /* has a code while only the mounted address is safe */
	pnr_deadline search_until;    /* for open files with a delegation; 0 to start anew */
};

/* The caller fills in the first group and the targets' addresses. */
struct pnr_proof {
	const struct pnr_group *group;
	bool is_blind; /* the address in use cannot be asked, so the reference stands for it */
	bool accepts_restart; /* of the server since then, on the administrator's word */
	bool is_single;	      /* no blind proof will follow, so no file stays on the shares */
	struct pnr_reference reference;

	struct pnr_proof_target {
		char address[INET_ADDRSTRLEN];
		struct pnr_error error; /* has a code unless the address is proven */
	} items[PNR_PATHS_MAX];
	size_t count;
	bool is_over; /* set before the connections are closed, which takes a while */
};

/* How long to allow it, by default. */
#define PNR_PROOF_MS 30000

void pnr_proof_add(struct pnr_proof *proof, const char *address);
/*
 * A pnr_task_fn for a struct pnr_proof. It succeeds whatever it finds, and renews the reference
 * unless it is blind. Delegations are noted there alone, as they are not the fault of a target.
 */
int pnr_proof_run(void *proof, struct pnr_error *err);
/* Fails if @target is not proven, or if delegations forbid it. */
int pnr_proof_verdict(const struct pnr_proof *proof, const struct pnr_proof_target *target,
		      struct pnr_error *err);
/* Whether such a failure shows that a move would do harm, and not only that it might. */
bool pnr_proof_refutes(const struct pnr_error *err);
/* Removes the file that proofs write to from the share on @path, if the server answers soon. */
void pnr_proof_file_remove(const char *path);

/* Fails unless @shown, through @address, is the running server and the data of @reference. */
int pnr_evidence_compare(const struct pnr_group *group, const struct pnr_evidence *reference,
			 const struct pnr_evidence *shown, const struct pnr_endpoint *endpoint,
			 bool accepts_restart, struct pnr_error *err);
