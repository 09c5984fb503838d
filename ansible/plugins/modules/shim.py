#!/usr/bin/python
# SPDX-License-Identifier: MIT

DOCUMENTATION = r"""
module: shim
short_description: Put the pvesm of pve-nfs-rdma ahead of Proxmox's in root's PATH
version_added: 0.2.0
author: The pve-nfs-rdma developers (!UNKNOWN)
description:
  - Runs C(pve-nfs-rdma shim enable) or C(pve-nfs-rdma shim disable) on the node.
extends_documentation_fragment: pve_nfs_rdma.cluster.common
options:
  enabled:
    description: Whether the shim is in use.
    type: bool
    default: true
"""

EXAMPLES = r"""
- name: Let pvesm scan over RDMA
  pve_nfs_rdma.cluster.shim:
"""

RETURN = r"""
enabled:
  description: Whether the shim is in use now, or would be.
  returned: success
  type: bool
"""

from ansible.module_utils.basic import AnsibleModule
from ansible_collections.pve_nfs_rdma.cluster.plugins.module_utils.program import (
    COMMON_ARGUMENTS, Program)

ARGUMENTS = {"enabled": {"type": "bool", "default": True}, **COMMON_ARGUMENTS}


def main() -> None:
    module = AnsibleModule(argument_spec=ARGUMENTS, supports_check_mode=True)
    program, wanted = Program(module), module.params["enabled"]
    if module.check_mode:
        enabled = program.call("shim", [], ["status"])["enabled"] if program.path else False
        module.exit_json(changed=enabled != wanted, enabled=wanted)
    module.exit_json(**program.call("shim", [], ["enable" if wanted else "disable"]))


if __name__ == "__main__":
    main()
