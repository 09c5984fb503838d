/*
 * pve-nfs-rdma with no command but scan, for the shim. The whole program takes longer to load its
 * libraries than a scan takes to run.
 */
#include "cmd/pve-nfs-rdma/commands.h"

int main(int argc, char **argv)
{
	static const struct cli_command *const commands[] = { &cmd_scan, NULL };

	return cli_main("pve-nfs-rdma", "The scan behind the pvesm shim", commands, argc, argv);
}
