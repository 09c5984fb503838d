#!/usr/bin/python
# SPDX-License-Identifier: MIT

DOCUMENTATION = r"""
module: status_info
short_description: Report the state of a node's storages on NFS over RDMA
version_added: 0.1.0
author: The pve-nfs-rdma developers (!UNKNOWN)
description:
  - Runs C(pve-nfs-rdma status). A storage that is not well does not fail the task; test C(ok).
  - In check mode on a node without the package, the result is empty.
extends_documentation_fragment: pve_nfs_rdma.cluster.common
options:
  ids:
    description: The storages to report on; all by default.
    type: list
    elements: str
    default: []
"""

EXAMPLES = r"""
- name: Wait until every storage is well
  pve_nfs_rdma.cluster.status_info:
  register: status
  until: status.ok
  retries: 30
"""

RETURN = r"""
ok:
  description: Whether all is well.
  returned: success
  type: bool
storages:
  description: Each with its C(id), C(state) and C(transport), and the rest of C(status --json).
  returned: success
  type: list
  elements: dict
other_mounts:
  description: Mounts over RDMA that pve-nfs-rdma does not manage.
  returned: success
  type: list
  elements: dict
"""

from ansible_collections.pve_nfs_rdma.cluster.plugins.module_utils.program import (
    COMMON_ARGUMENTS, ListModule, Program)

ARGUMENTS = {"ids": {"type": "list", "elements": "str", "default": []}, **COMMON_ARGUMENTS}


def main() -> None:
    module = ListModule(argument_spec=ARGUMENTS, supports_check_mode=True)
    program = Program(module)
    if not program.path:
        module.exit_json(changed=False, ok=True, storages=[], other_mounts=[])
    module.exit_json(changed=False, **program.call("status", [], module.params["ids"]))


if __name__ == "__main__":
    main()
