/* The proof that a live mount can go to another address without any guest getting an error. */
#pragma once

#include "failover/decide.h"
#include "failover/group.h"
#include "probe/nfs4.h"

/* What was last seen through the address in use. It can be stored. */
struct pnr_reference {
	/*
	 * It lasts from proof to proof. Only the same running server knows it, and its single slot
	 * keeps calls from piling up on a server that is stuck.
	 */
	struct pnr_nfs4 session;
	struct pnr_known_export {
		uint64_t name; /* a hash of the export */
		struct pnr_export_evidence shown;
		bool is_known;
		bool is_stuck;	 /* the server has taken a call about it, and has not replied */
		bool lacks_file; /* although we have tried to make it */
	} items[PNR_GROUP_MAX];
	size_t count;
};

/* The caller fills in the first group and the targets' addresses. */
struct pnr_proof {
	const struct pnr_group *group;
	bool is_blind; /* the address in use cannot be asked, so the reference stands for it */
	bool accepts_restart; /* of the server since then, on the administrator's word */
	bool has_passed;      /* the target of a blind proof, so it may skip what is stuck */
	bool is_quick;	      /* that was on this very server, so it gets only PNR_QUICK_PROOF_MS */
	bool is_single;	      /* no other proof will follow, so nothing stays on the server */
	struct pnr_reference reference;
	char compared_with[INET6_ADDRSTRLEN]; /* for the caller: the address in use at the start */

	struct pnr_proof_target {
		char address[INET_ADDRSTRLEN];
		struct pnr_error error; /* has a code unless the address is proven */
	} items[PNR_PATHS_MAX];
	size_t count;
	bool is_over; /* set before the connections are closed, which takes a while */
};

/* How long to allow it, by default. */
#define PNR_PROOF_MS 30000
/* Guests wait meanwhile. */
#define PNR_QUICK_PROOF_MS 3000

void pnr_proof_add(struct pnr_proof *proof, const char *address);
/*
 * A pnr_task_fn for a struct pnr_proof. It succeeds whatever it finds. Keep the reference also if
 * it does not end.
 */
int pnr_proof_run(void *proof, struct pnr_error *err);
/* Whether such a failure shows that a move would do harm, and not only that it might. */
bool pnr_proof_refutes(const struct pnr_error *err);
/* Removes the file that proofs look at from the share on @path, if the server answers soon. */
void pnr_proof_file_remove(const char *path);

/*
 * Proves every address of @storage against the mount on its path, for a command. @warning gets a
 * code if they pass, but something on this node stands in the way of a move for now.
 */
int pnr_standbys_prove(const struct pnr_ctx *ctx, const struct pnr_storage *storage,
		       struct pnr_error *warning, struct pnr_error *err);

/* compare.c */
/* Fails unless @export shows the same data through @endpoint, with the same rights. */
int pnr_export_compare(const struct pnr_export_evidence *known,
		       const struct pnr_export_evidence *shown, const char *export,
		       const struct pnr_endpoint *endpoint, struct pnr_error *err);
/* Fails unless the server of the session @shown has the name of the one of @known. */
int pnr_server_compare(const struct pnr_nfs4 *known, const struct pnr_nfs4 *shown,
		       const struct pnr_endpoint *endpoint, struct pnr_error *err);
/* For a server of the right name that does not know the session of @proof. */
int pnr_proof_refuse_copy(const struct pnr_proof *proof, const struct pnr_endpoint *endpoint,
			  struct pnr_error *err);
