/* Reads a pvesm command line as Proxmox's own would, as far as an NFS scan goes. */
#pragma once

#include <stdbool.h>

struct pvesm_scan {
	const char *server;
	const char *options; /* NULL if not given */
	bool json;
	/* If not empty, the command line is refused with these lines and the usage. */
	char complaint[256];
};

/* @words follow the program's name, and end with NULL. False for anything but an NFS scan. */
bool pvesm_parse_scan(char *const words[], struct pvesm_scan *ret);
