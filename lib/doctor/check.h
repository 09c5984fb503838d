/* How a check is written. A new one is a function, a row in doctor.c's table, and a test. */
#pragma once

#include "base/array.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "cluster/definition-file.h"
#include "host/adapter.h"
#include "host/flow.h"
#include "host/route.h"
#include "node/dependents.h"
#include "node/stanza.h"
#include "node/verdict.h"
#include "probe/probe.h"
#include "pve-config/ha.h"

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

/* What the checks look at: each is read once. Start from { .ctx }. */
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

	/* Read from /etc/pve by the first check that needs them. */
	json_object *reports;
	struct pnr_ha ha;
	bool has_reports, has_ha;
	struct pnr_error reports_error, ha_error;

	/* The ports' error counters when the checks began. */
	json_object *counters;
	pnr_deadline began;
};

/* Reads the node, and finds the shares and servers that @target stands for. */
int pnr_doctor_open(struct doctor_state *doctor, const char *target, struct pnr_error *err);
void pnr_drop_doctor(struct doctor_state *doctor);

/* The health of a share that is known. The first call checks them all at once. */
const struct pnr_share_verdict *pnr_doctor_verdict(struct doctor_state *doctor,
						   const struct doctor_share *share);

/* One check's call on one subject. */
struct check_context {
	const struct pnr_ctx *ctx;
	struct doctor_state *doctor;
	struct doctor_server *server; /* NULL in a check of the node */
	struct doctor_share *share;   /* NULL in a check of the node or of a server */
	const char *id, *subject;
	json_object *results;
	struct pnr_text *blocked;
};

/*
 * Each call adds a result, so a check that does not apply makes none. After a failure or a skip,
 * the checks that need this one are skipped.
 */
void pnr_check_pass(const struct check_context *context, const char *seen);
void pnr_check_warn(const struct check_context *context, const char *seen, const char *remedy);
void pnr_check_fail(const struct check_context *context, const char *seen, const char *remedy);
/* A failure if it is @grave, else a warning. */
void pnr_check_fault(const struct check_context *context, bool grave, const char *seen,
		     const char *remedy);
void pnr_check_fail_with(const struct check_context *context, const struct pnr_error *err);
/* A warning that the answer could not be found out, so what needs it is skipped too. */
void pnr_check_unknown(const struct check_context *context, const char *seen, const char *remedy);
void pnr_check_skip(const struct check_context *context, const char *reason);

/* The line of a known share, or one that stands for it, until the end of the enclosing block. */
#define DOCTOR_ENTRY(share) pnr_doctor_entry(share, (char[PNR_SOURCE_SIZE]){ 0 })
struct pnr_fstab_entry pnr_doctor_entry(const struct doctor_share *share,
					char source[PNR_SOURCE_SIZE]);
/* The advice to adopt a known share, for as long. */
#define DOCTOR_ADOPT(share) PNR_FMT("take it over with '%s'", PNR_ADD_COMMAND((share)->known))
/* The key under which a result names its line of fstab, until the checks are over. */
#define DOCTOR_LINE "line"

typedef void pnr_check_fn(const struct check_context *context);

/* cluster.c */
pnr_check_fn pnr_check_other_nodes, pnr_check_followers, pnr_check_plugin, pnr_check_ha_errors;
/* node.c */
pnr_check_fn pnr_check_packages, pnr_check_module, pnr_check_adapter, pnr_check_providers,
	pnr_check_ports, pnr_check_host_name, pnr_check_run_space;
void pnr_check_fail_port(const struct check_context *context, const struct pnr_port *port);
/* Fails, and returns true, if @bond (or any, for NULL) is why an adapter is missing. */
bool pnr_check_fail_bond(const struct check_context *context, const char *bond);
/* nfsmount.c */
pnr_check_fn pnr_check_nfsmount_conf;
/* fabric.c */
pnr_check_fn pnr_check_route, pnr_check_gid, pnr_check_link, pnr_check_interface, pnr_check_mtu,
	pnr_check_flow_control;
void pnr_judge_flow_control(const struct check_context *context, const char *physical,
			    const struct pnr_flow_control *flow);
/* server.c */
pnr_check_fn pnr_check_name, pnr_check_listener, pnr_check_version, pnr_check_frames,
	pnr_check_export, pnr_check_pnfs;
/* files.c */
pnr_check_fn pnr_check_fstab, pnr_check_storage_cfg, pnr_check_options, pnr_check_guard,
	pnr_check_registration, pnr_check_drift;
/* adoption.c. It sums up the other results, and puts its own before those that it covers. */
pnr_check_fn pnr_check_adoption;
/* boot.c */
pnr_check_fn pnr_check_ordering, pnr_check_keeper, pnr_check_last_boot;
/* mount.c */
pnr_check_fn pnr_check_mounted, pnr_check_transport, pnr_check_nconnect, pnr_check_answer,
	pnr_check_hidden_files;
/* failover.c */
pnr_check_fn pnr_check_fatal_routes, pnr_check_standby_ports, pnr_check_standbys;
/* access.c */
pnr_check_fn pnr_check_locks, pnr_check_root_access, pnr_check_container_backups;
/* counters.c */
pnr_check_fn pnr_check_port_errors, pnr_check_retransmissions;
void pnr_counters_begin(struct doctor_state *doctor);
