/* What the checks look at: read once, before the first of them runs. */
#pragma once

#include "cluster/definition-file.h"
#include "host/adapter.h"
#include "host/route.h"
#include "host/share-rights.h"
#include "node/verdict.h"
#include "probe/probe.h"

/* The default for each wait; --timeout replaces it. */
#define DOCTOR_WAIT_MS 5000

/* One listener. The shares on it have the way there in common, so that is checked once. */
struct doctor_server {
	struct pnr_storage storage; /* only the server, transport and port are set */
	struct pnr_text blocked;    /* the checks that did not pass, joined by commas */

	/* Left by earlier checks for later ones. */
	char address[INET6_ADDRSTRLEN];
	struct pnr_route route;
	const struct pnr_port *port;
};

struct doctor_share {
	char name[PNR_SOURCE_SIZE];
	/* NULL for one on the command line, which has no mount point, and maybe no export. */
	const struct pnr_share *known;
	struct pnr_storage storage;
	const struct pnr_stanza *stanza; /* NULL unless Proxmox VE uses it here */
	const struct pnr_mount *mount;	 /* NULL unless NFS is mounted there */
	struct doctor_server *server;
	struct pnr_text blocked;

	/* Left by earlier checks for later ones. */
	int probe_result;
	struct pnr_error probe_error;
	struct pnr_probed_share probed;
	struct pnr_share_rights rights;
};

/* Start from { .ctx }. */
struct doctor_state {
	const struct pnr_ctx *ctx;
	const char *target;
	bool has_sysfs, wants_rdma;

	struct pnr_node node;
	struct pnr_definitions definitions;
	struct pnr_ports ports;
	struct {
		struct doctor_share *items;
		size_t count;
	} shares;
	struct pnr_share_verdict *verdicts; /* one for each of those */
	bool has_verdicts;
	struct {
		struct doctor_server *items;
		size_t count;
	} servers;
	struct pnr_text blocked;
	struct {
		struct doctor_line_result {
			const json_object *result;
			unsigned line; /* of fstab, which it is about */
		} * items;
		size_t count;
	} line_results;

	/* The ports' error counters when the checks began. */
	json_object *counters;
	pnr_deadline began;
};

/* Reads the node, and finds the shares and servers that @target stands for. */
int pnr_doctor_open(struct doctor_state *doctor, const char *target, struct pnr_error *err);
void pnr_drop_doctor(struct doctor_state *doctor);

/* NULL unless @known is among the shares that are checked. */
const struct doctor_share *pnr_doctor_share(const struct doctor_state *doctor,
					    const struct pnr_share *known);
/* The health of a share that is known. The first call checks them all at once. */
const struct pnr_share_verdict *pnr_doctor_verdict(struct doctor_state *doctor,
						   const struct doctor_share *share);
