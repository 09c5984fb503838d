#include <malloc.h>

#include "cmd/pve-nfs-rdma/commands.h"

int main(int argc, char **argv)
{
	static const struct cli_command *const commands[] = {
		&cmd_scan,   &cmd_add,	  &cmd_set,	&cmd_remove,  &cmd_list,
		&cmd_status, &cmd_switch, &cmd_abandon, &cmd_release, &cmd_doctor,
		&cmd_bench,  &cmd_tune,	  &cmd_shim,	&cmd_hook,    NULL,
	};

	/* A result is many small objects that go at once, which fast bins only make slower. */
	mallopt(M_MXFAST, 0);
	return cli_main("pve-nfs-rdma", "Shared storage over NFS/RDMA for Proxmox VE", commands,
			argc, argv);
}
