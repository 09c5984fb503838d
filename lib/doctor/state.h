/* What the checks look at: read once, before the first of them runs. */
#pragma once

#include "base/json.h"
#include "host/adapter.h"
#include "host/mounts.h"
#include "host/route.h"
#include "node/node.h"
#include "probe/probe.h"

/* One listener. The shares on it have the way there in common, so that is checked once. */
struct doctor_server {
	struct pnr_storage storage; /* only the server, transport and port are set */
	struct pnr_text blocked;    /* the checks that did not pass, joined by commas */

	/* Left by earlier checks for later ones. */
	char address[INET6_ADDRSTRLEN];
	struct pnr_route route;
	const struct pnr_port *port;
};

/* Where a share is written down. */
enum doctor_origin {
	FROM_FSTAB,
	FROM_STANZA,   /* Proxmox VE's own nfs type */
	FROM_MOUNTS,   /* by hand, or by a mount unit */
	FROM_ARGUMENT, /* on the command line, so it has no mount point, and maybe no export */
};

struct doctor_share {
	char name[PNR_SOURCE_SIZE];
	enum doctor_origin origin;
	struct pnr_storage storage;	 /* its ID is empty unless the share is ours */
	struct pnr_fstab_entry entry;	 /* the line, or one that stands for it; without a source */
	const struct pnr_stanza *stanza; /* may be NULL */
	const struct pnr_mount *mount;	 /* NULL unless NFS is mounted there */
	struct doctor_server *server;
	bool holds_guests;
	struct pnr_text blocked;

	/* Left by earlier checks for later ones. */
	int probe_result;
	struct pnr_error probe_error;
	struct pnr_probed_share probed;
};

/* Start from { .ctx }. */
struct doctor_state {
	const struct pnr_ctx *ctx;
	const char *target;
	char node[65];
	bool has_sysfs, wants_rdma;

	/* A file that cannot be read is a finding: it counts as empty, and its error has a code. */
	struct pnr_fstab_file fstab;
	struct pnr_text config_text;
	struct pnr_config config;
	struct pnr_error fstab_error, config_error;

	struct pnr_mounts mounts;
	struct pnr_ports ports;
	struct {
		struct doctor_share *items;
		size_t count;
	} shares;
	struct {
		struct doctor_server *items;
		size_t count;
	} servers;
	struct pnr_text blocked;

	/* The ports' error counters when the checks began. */
	json_object *counters;
	pnr_deadline began;
};

/* Reads the node, and finds the shares and servers that @target stands for. */
int pnr_doctor_open(struct doctor_state *doctor, const char *target, struct pnr_error *err);
void pnr_drop_doctor(struct doctor_state *doctor);

/* Whether Proxmox VE uses @stanza on this node. */
bool pnr_doctor_stanza_applies(const struct doctor_state *doctor, const struct pnr_stanza *stanza);
/* The share that a storage's folder lies on, or NULL. */
const struct doctor_share *pnr_doctor_share_under(const struct doctor_state *doctor,
						  const struct pnr_stanza *stanza);
