#!/usr/bin/python
# SPDX-License-Identifier: MIT

DOCUMENTATION = r"""
module: list_info
short_description: Report every storage of the cluster, and its state on every node
version_added: 0.2.0
author: The pve-nfs-rdma developers (!UNKNOWN)
description:
  - Runs C(pve-nfs-rdma list), for which one host is enough. It uses neither SSH nor any share.
  - A storage that is not well does not fail the task; test C(ok).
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
- name: Wait until every node has applied the definitions
  pve_nfs_rdma.cluster.list_info:
  run_once: true
  register: cluster
  until: cluster.ok
  retries: 30
"""

RETURN = r"""
ok:
  description: Whether every node is known to be well and up to date.
  returned: success
  type: bool
quorate:
  description: Whether this node has quorum. Without it, the rest may be out of date.
  returned: success
  type: bool
nodes:
  description: Each with its C(name), C(online) and C(version).
  returned: success
  type: list
  elements: dict
storages:
  description: Each with its C(id), C(settings) and C(nodes), and the rest of C(list --json).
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
        module.exit_json(changed=False, ok=True, quorate=True, nodes=[], storages=[])
    module.exit_json(changed=False, **program.call("list", [], module.params["ids"]))


if __name__ == "__main__":
    main()
