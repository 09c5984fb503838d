#!/usr/bin/python
# SPDX-License-Identifier: MIT

DOCUMENTATION = r"""
module: hook
short_description: Install the snippet that makes a guest's start wait for its storages
version_added: 0.2.0
author: The pve-nfs-rdma developers (!UNKNOWN)
description:
  - Runs C(pve-nfs-rdma hook install) or C(pve-nfs-rdma hook remove) on the node.
  - It changes no guest. Give each guest the returned C(volume) as its hookscript.
extends_documentation_fragment: pve_nfs_rdma.cluster.common
options:
  state:
    description: C(absent) fails while a guest or C(/etc/vzdump.conf) names the snippet.
    type: str
    choices: [present, absent]
    default: present
  storage:
    description: The storage that holds the snippet. Its content must include C(snippets).
    type: str
    default: local
  wait:
    description: Seconds for which a guest's start waits for its storages; 120 by default.
    type: int
"""

EXAMPLES = r"""
- name: Let guests wait for five minutes
  pve_nfs_rdma.cluster.hook:
    wait: 300
"""

RETURN = r"""
volume:
  description: The snippet's name for C(qm set --hookscript).
  returned: when the package is installed
  type: str
file:
  description: The snippet's path.
  returned: when the package is installed
  type: str
"""

from ansible.module_utils.basic import AnsibleModule
from ansible_collections.pve_nfs_rdma.cluster.plugins.module_utils.program import (
    COMMON_ARGUMENTS, Program)

ARGUMENTS = {
    "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
    "storage": {"type": "str", "default": "local"},
    "wait": {"type": "int"},
    **COMMON_ARGUMENTS,
}


def main() -> None:
    module = AnsibleModule(argument_spec=ARGUMENTS, supports_check_mode=True)
    program, present = Program(module), module.params["state"] == "present"
    if not program.path:
        module.exit_json(changed=present)
    flags = (program.flags("wait") if present else []) + ["--dry-run"] * module.check_mode
    module.exit_json(**program.call(
        "hook", flags, ["install" if present else "remove", module.params["storage"]]))


if __name__ == "__main__":
    main()
