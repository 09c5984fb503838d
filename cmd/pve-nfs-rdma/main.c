#include "base/array.h"
#include "cmd/pve-nfs-rdma/commands.h"

/* A command is offered once its file is in the tree. */
#pragma weak cmd_scan
#pragma weak cmd_add
#pragma weak cmd_remove
#pragma weak cmd_status
#pragma weak cmd_doctor
#pragma weak cmd_bench
#pragma weak cmd_tune
#pragma weak cmd_shim
#pragma weak cmd_hook

int main(int argc, char **argv)
{
	const struct cli_command *all[] = { &cmd_scan,	 &cmd_add,    &cmd_remove,
					    &cmd_status, &cmd_doctor, &cmd_bench,
					    &cmd_tune,	 &cmd_shim,   &cmd_hook };
	const struct cli_command *commands[PNR_COUNT(all) + 1] = { 0 };

	for (size_t i = 0, count = 0; i < PNR_COUNT(all); i++)
		if (all[i])
			commands[count++] = all[i];
	if (!commands[0])
		return CLI_EXIT_USAGE;
	return cli_main("pve-nfs-rdma", "Shared storage over NFS/RDMA for Proxmox VE", commands,
			argc, argv);
}
