/* The way from this node to an address, and the RDMA adapter on it. No packet is sent. */
#pragma once

#include <net/if.h>
#include <netinet/in.h>

#include "base/ctx.h"
#include "base/error.h"

struct pnr_route {
	char source[INET6_ADDRSTRLEN];
	char interface[IF_NAMESIZE];
	unsigned mtu;
	char driver[32]; /* of the interface, or of the one beneath a VLAN: "openvswitch", "bonding"
			  */
	char adapter[64];    /* "" when no adapter serves the interface */
	unsigned port;	     /* of the adapter */
	unsigned speed_mbps; /* of the link; 0 when unknown */
};

/* @address is an IPv4 or IPv6 literal. */
int pnr_route_find(const struct pnr_ctx *ctx, const char *address, struct pnr_route *ret,
		   struct pnr_error *err);
