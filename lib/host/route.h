/* The kernel's routes and rules, and the RDMA adapter on a route. Nothing is sent, or waits. */
#pragma once

#include <net/if.h>
#include <netinet/in.h>

#include <linux/rtnetlink.h>

#include "base/ctx.h"
#include "base/error.h"

/* A route or a rule. The head of a rule has the same layout, with its action as the type. */
struct pnr_routing_entry {
	const struct rtmsg *head;
	const struct rtattr *attributes[32]; /* by their type; NULL where there is none */
};

typedef void pnr_routing_fn(const struct pnr_routing_entry *entry, void *data);

/* @request is RTM_GETROUTE or RTM_GETRULE. Returns 0 or a negative errno. */
int pnr_routing_each(unsigned short request, unsigned char family, pnr_routing_fn *fn, void *data);

struct pnr_route {
	char source[INET6_ADDRSTRLEN];
	char interface[IF_NAMESIZE];
	unsigned mtu;
	bool is_local;	     /* the address is this node's own */
	char driver[32];     /* of the interface, or the one beneath a VLAN: "openvswitch" */
	char adapter[64];    /* "" when no adapter serves the interface */
	unsigned port;	     /* of the adapter */
	unsigned speed_mbps; /* of the link; 0 when unknown */
};

/* @address is an IPv4 or IPv6 literal. */
int pnr_route_find(const struct pnr_ctx *ctx, const char *address, struct pnr_route *ret,
		   struct pnr_error *err);
