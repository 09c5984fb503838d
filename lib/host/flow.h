/* Ethernet flow control, as an interface's driver reports it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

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
