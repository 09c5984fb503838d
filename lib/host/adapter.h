/* RDMA adapters and the interfaces above them, from sysfs under the context's root. */
#pragma once

#include <net/if.h>
#include <stdint.h>

#include "base/ctx.h"
#include "base/error.h"
#include "base/fabric.h"

struct pnr_port {
	char adapter[64];
	unsigned number;
	enum pnr_fabric fabric;
	bool active;
	char state[32];		 /* "ACTIVE", "DOWN", "INIT" */
	char physical_state[32]; /* "LinkUp", "Polling", "Disabled" */
	unsigned rate_mbps;	 /* 0 when unknown */
};

/* Sorted by adapter and number. Start from { 0 }. */
struct pnr_ports {
	struct pnr_port *items;
	size_t count;
};

/* A node without adapters has no ports, which is not an error. */
int pnr_ports_read(const struct pnr_ctx *ctx, struct pnr_ports *ret, struct pnr_error *err);
void pnr_drop_ports(struct pnr_ports *ports);
/* "RoCE", "InfiniBand" or "iWARP". */
const char *pnr_fabric_name(enum pnr_fabric fabric);

/*
 * The port that connects from the address @source on @interface, or NULL. An active port is
 * preferred. A NULL @interface stands for any.
 */
const struct pnr_port *pnr_ports_serving(const struct pnr_ctx *ctx, const struct pnr_ports *ports,
					 const char *interface, const char *source);

/* As ConnectX-3 without Pro, whose peer must then be told to use that version. */
bool pnr_port_has_only_roce_v1(const struct pnr_ctx *ctx, const struct pnr_port *port);

/* Reads a file of the port's folder that holds a count, such as "hw_counters/out_of_buffer". */
bool pnr_port_counter(const struct pnr_ctx *ctx, const struct pnr_port *port, const char *name,
		      uint64_t *ret);

struct pnr_interface {
	char kind[32];		  /* "bridge", "bond", "vlan"; "" for a plain port */
	char lower[IF_NAMESIZE];  /* what a VLAN lies on; else "" */
	char master[IF_NAMESIZE]; /* the bridge or bond that it belongs to, or "" */
	char bond_mode[32];	  /* "active-backup", "802.3ad" */
	bool changes_address;	  /* a bond with fail_over_mac=active, as any of IPoIB is */
	char driver[32];	  /* of its hardware, if it has any: "mlx5_core", "ice" */
	char device[32];	  /* that hardware's address: "0000:01:00.1" */
	unsigned speed_mbps;	  /* 0 when unknown */
};

/* What sysfs does not say stays empty. */
void pnr_interface_read(const struct pnr_ctx *ctx, const char *name, struct pnr_interface *ret);
/* Asks the running kernel, whatever the root. */
bool pnr_interface_ioctl(const char *name, unsigned long code, struct ifreq *request);

/* The interfaces with hardware behind them that another consists of: at most the first eight. */
struct pnr_physical_ports {
	struct pnr_physical_port {
		char name[IF_NAMESIZE];
		unsigned mtu; /* 0 when unknown */
	} items[8];
	size_t count;
};

/* Looks through VLANs, bonds and bridges. A plain port is its own physical port. */
struct pnr_physical_ports pnr_interface_physical_ports(const struct pnr_ctx *ctx, const char *name);

/* RoCE LAG: the ports of @bond are functions of one PCI device, with one RDMA adapter in all. */
bool pnr_bond_is_in_adapter(const struct pnr_ctx *ctx, const char *bond);
/*
 * Finds a port that has no RDMA because it is in a bond, as with Intel's E810. It must be in @bond,
 * unless that is NULL.
 */
bool pnr_bond_disables_rdma(const struct pnr_ctx *ctx, const char *bond, char port[IF_NAMESIZE]);
