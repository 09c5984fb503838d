#!/usr/bin/python
# SPDX-License-Identifier: MIT

DOCUMENTATION = r"""
module: scan_info
short_description: List the exports of NFS servers, and what answers over RDMA
version_added: 0.1.0
author: The pve-nfs-rdma developers (!UNKNOWN)
description:
  - Runs C(pve-nfs-rdma scan) on the node. It mounts nothing.
  - In check mode on a node without the package, the result is empty.
extends_documentation_fragment: pve_nfs_rdma.cluster.common
options:
  servers:
    description: Host names or addresses.
    type: list
    elements: str
    required: true
  rdma_only:
    description: List only what works over RDMA, and fail with the cause if nothing does.
    type: bool
    default: false
  port:
    description: The servers' RDMA port; 20049 by default.
    type: int
"""

EXAMPLES = r"""
- name: Make sure that every node reaches the server over RDMA
  pve_nfs_rdma.cluster.scan_info:
    servers: [192.0.2.1]
    rdma_only: true
  register: scan
"""

RETURN = r"""
servers:
  description: Each server with its C(exports), as C(pve-nfs-rdma scan --json) gives them.
  returned: success
  type: list
  elements: dict
"""

from ansible_collections.pve_nfs_rdma.cluster.plugins.module_utils.program import (
    COMMON_ARGUMENTS, ListModule, Program)

ARGUMENTS = {
    "servers": {"type": "list", "elements": "str", "required": True},
    "rdma_only": {"type": "bool", "default": False},
    "port": {"type": "int"},
    **COMMON_ARGUMENTS,
}


def main() -> None:
    module = ListModule(argument_spec=ARGUMENTS, supports_check_mode=True)
    program = Program(module)
    if not program.path:
        module.exit_json(changed=False, servers=[])
    flags = program.flags("port") + (["--options=rdma"] if module.params["rdma_only"] else [])
    module.exit_json(changed=False, **program.call("scan", flags, module.params["servers"]))


if __name__ == "__main__":
    main()
