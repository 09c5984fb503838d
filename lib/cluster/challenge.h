/*
 * A challenge asks the other nodes for fresh evidence about a storage. It is a file in /etc/pve,
 * and so is each answer. That needs no SSH, and compares no two clocks.
 */
#pragma once

#include "node/node.h"
#include "node/trust.h"

/* It holds no pointer, so the keeper can keep one from child to child. */
struct pnr_challenge {
	char name[PNR_RANDOM_NAME_SIZE]; /* also of its sentinel; "" if there is no challenge */
	char id[PNR_ID_MAX + 1];
	char asker[PNR_NODE_NAME_SIZE];
	bool stops;	 /* the nodes are to keep the storage inactive while the challenge stands */
	bool seeks_host; /* no sentinel: PNR_ANSWER_SAME says that a guest could run there */
	bool needs_all;	 /* only for the asker: every node that may use the storage must answer */
	pnr_deadline posted, due; /* on the asker's clock */
};

enum pnr_answer {
	PNR_ANSWER_NONE,    /* this node has no mount of the storage's data */
	PNR_ANSWER_SAME,    /* its mount shows the sentinel */
	PNR_ANSWER_OTHER,   /* it does not */
	PNR_ANSWER_UNSURE,  /* it has a mount, which cannot be asked */
	PNR_ANSWER_STOPPED, /* the storage is inactive here */
};

/* All that stand, with their answers so far. Start from { 0 }. */
struct pnr_challenges {
	struct pnr_challenge *items;
	size_t count;
	json_object *answers; /* under the names of their files */
};

/* This also deletes those whose asker has gone. */
int pnr_challenges_read(const struct pnr_node *node, struct pnr_challenges *ret,
			struct pnr_error *err);
void pnr_drop_challenges(struct pnr_challenges *challenges);
/* Writes this node's answer, unless it has given that already. @guests use the storage here. */
void pnr_challenge_answer(const struct pnr_node *node, const struct pnr_challenges *challenges,
			  const struct pnr_challenge *challenge, enum pnr_answer answer,
			  const char *guests);

/* The rest is for the asker, who fills in the name, the ID and the flags. */

/* Without @asks_self, this node answers at once that it has no mount. */
int pnr_challenge_post(const struct pnr_node *node, struct pnr_challenge *challenge, bool asks_self,
		       struct pnr_error *err);

/* The nodes by their answers, each joined by ", ". Start from { 0 }. */
struct pnr_tally {
	struct pnr_text same, other, unsure;
	struct pnr_text silent;	 /* online, and may have the storage active */
	struct pnr_text offline; /* likewise, but joined by commas alone */
	struct pnr_text guests;	 /* "VM 100 on pve2" */
	bool is_final;		 /* every node has answered, or has had its time */
};

int pnr_challenge_tally(const struct pnr_node *node, const struct pnr_challenge *challenge,
			struct pnr_tally *ret, struct pnr_error *err);
/* Tallies until that is final, or a node has seen the sentinel. Nodes may come and go meanwhile. */
int pnr_challenge_await(const struct pnr_ctx *ctx, const struct pnr_challenge *challenge,
			struct pnr_tally *ret, struct pnr_error *err);
void pnr_drop_tally(struct pnr_tally *tally);
/* Deletes it and its answers, and clears its name. */
void pnr_challenge_end(const struct pnr_node *node, struct pnr_challenge *challenge);
