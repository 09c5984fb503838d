/* What the checks look at: read once, before the first of them runs. */
#pragma once

#include "base/json.h"
#include "host/adapter.h"
#include "host/mounts.h"
#include "host/route.h"
#include "node/node.h"
#include "probe/probe.h"

/* One listener. The shares on it have the way there in common, so that is checked once. */
struct exam_server {
	struct pnr_storage storage; /* only the server, transport and port are set */
	struct pnr_text blocked;    /* the checks that did not pass, joined by commas */

	/* Left by earlier checks for later ones. */
	char address[INET6_ADDRSTRLEN];
	struct pnr_route route;
	const struct pnr_port *port;
};

/* Where a share is written down. */
enum exam_origin {
	EXAM_FSTAB,
	EXAM_STANZA,   /* Proxmox VE's own nfs type */
	EXAM_MOUNTED,  /* by hand, or by a mount unit */
	EXAM_ARGUMENT, /* on the command line, so it has no mount point, and maybe no export */
};

struct exam_share {
	char name[PNR_SOURCE_SIZE];
	enum exam_origin origin;
	struct pnr_storage storage;	 /* its ID is empty unless the share is ours */
	struct pnr_fstab_entry entry;	 /* the line, or one that stands for it; without a source */
	const struct pnr_stanza *stanza; /* may be NULL */
	const struct pnr_mount *mount;	 /* NULL unless NFS is mounted there */
	struct exam_server *server;
	bool holds_guests;
	struct pnr_text blocked;

	/* Left by earlier checks for later ones. */
	int probe_result;
	struct pnr_error probe_error;
	struct pnr_probed_share probed;
};

/* Start from { .ctx }. */
struct exam {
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
		struct exam_share *items;
		size_t count;
	} shares;
	struct {
		struct exam_server *items;
		size_t count;
	} servers;
	struct pnr_text blocked;

	/* The ports' error counters when the checks began. */
	json_object *counters;
	pnr_deadline began;
};

/* Reads the node, and finds the shares and servers that @target stands for. */
int pnr_exam_open(struct exam *exam, const char *target, struct pnr_error *err);
void pnr_drop_exam(struct exam *exam);

/* Whether Proxmox VE uses @stanza on this node. */
bool pnr_exam_stanza_applies(const struct exam *exam, const struct pnr_stanza *stanza);
/* The share that a storage's folder lies on, or NULL. */
const struct exam_share *pnr_exam_share_under(const struct exam *exam,
					      const struct pnr_stanza *stanza);
