/* Ethernet flow control, as an interface's driver reports it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/ctx.h"

#define PNR_DSCP_COUNT 64

struct pnr_flow_control {
	bool knows_priorities, knows_pauses;	 /* many drivers do not tell */
	uint8_t priorities;			 /* a bit for each that has priority flow control */
	bool pauses;				 /* pause frames are both sent and obeyed */
	uint8_t dscp_priorities[PNR_DSCP_COUNT]; /* a bit for each that 'dcb app' maps it to */
};

void pnr_flow_control_read(const char *interface, struct pnr_flow_control *ret);
/* Takes the priorities from the kernel's reply to DCB_CMD_IEEE_GET. */
void pnr_flow_control_parse(const void *reply, size_t length, struct pnr_flow_control *flow);

/* What decides the priority that RoCE is sent with. */
struct pnr_roce_marking {
	const char *driver; /* of the physical port */
	int tos;	    /* the adapter's default type of service; negative if it is not known */
	bool vlan;
	uint8_t egress_map[8]; /* the VLAN's priority for each of Linux's first eight */
};

/* Fills in @egress_map from /proc/net/vlan. */
void pnr_vlan_read_egress_map(const struct pnr_ctx *ctx, const char *vlan,
			      struct pnr_roce_marking *marking);
/* A bit for each priority that may result: several where something is not known. */
uint8_t pnr_roce_priorities(const struct pnr_flow_control *flow,
			    const struct pnr_roce_marking *marking);
