/*
 * The proof that a source which is new to this node is the cluster's directory, and no copy of it.
 * The node writes a sentinel through that source, and a node on which the storage works must see
 * it. Replication runs the other way, so not even an up-to-date replica passes.
 */
#pragma once

#include "cluster/challenge.h"
#include "cluster/generation.h"

/* A mount that is to be proven. */
struct pnr_candidate {
	const struct pnr_node *node;
	struct pnr_marker marker;
	const struct pnr_storage *storage;
	const char *address;
	struct pnr_generation generation; /* that it shows; accepting it may start the next */
	bool is_own;			  /* its source is the one that this node is meant to use */
	bool is_first;			  /* this node has never had the storage */
};

/* Whether @storage has the source that this node is meant to use. */
bool pnr_source_is_own(const struct pnr_node *node, const struct pnr_storage *storage,
		       const struct pnr_definition *definition, const struct pnr_trust *trust);

/* Writes the sentinel, and names the @challenge after it. Call pnr_vouch_end() in any case. */
int pnr_vouch_begin(const struct pnr_candidate *candidate, struct pnr_challenge *challenge,
		    struct pnr_error *err);
/* pnr_challenge_post(), and a sign on the share that there is a question. */
int pnr_vouch_ask(const struct pnr_candidate *candidate, struct pnr_challenge *challenge,
		  bool asks_self, struct pnr_error *err);
/* 0 if the answers in @tally prove it, and -EAGAIN while more may come. Else "wrong-share". */
int pnr_vouch_judge(struct pnr_candidate *candidate, const struct pnr_tally *tally,
		    struct pnr_error *err);
void pnr_vouch_end(const struct pnr_candidate *candidate, struct pnr_challenge *challenge);

/* Fails with the code "wrong-share". The remedy is @first, and then the command to accept it. */
int pnr_refuse_source(const struct pnr_storage *storage, const char *cause, const char *first,
		      struct pnr_error *err);
