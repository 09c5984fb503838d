#include "cmd/stanza/stanza.h"

int main(int argc, char **argv)
{
	static const struct cli_command *const commands[] = { &cmd_list,   &cmd_show,  &cmd_set,
							      &cmd_remove, &cmd_check, NULL };

	return cli_main("pve-nfs-rdma-stanza", "Read and change Proxmox VE's storage.cfg", commands,
			argc, argv);
}
