/* Reads the kernel's routing tables and rules. Nothing here waits. */
#pragma once

#include <linux/rtnetlink.h>

/* A route or a rule. The head of a rule has the same layout, with its action as the type. */
struct pnr_routing_entry {
	const struct rtmsg *head;
	const struct rtattr *attributes[32]; /* by their type; NULL where there is none */
};

typedef void pnr_routing_fn(const struct pnr_routing_entry *entry, void *data);

/* @request is RTM_GETROUTE or RTM_GETRULE. Returns 0 or a negative errno. */
int pnr_routing_each(unsigned short request, unsigned char family, pnr_routing_fn *fn, void *data);
