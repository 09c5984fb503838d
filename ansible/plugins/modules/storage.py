#!/usr/bin/python
# SPDX-License-Identifier: MIT

DOCUMENTATION = r"""
module: storage
short_description: Add, change or remove a Proxmox VE storage on NFS over RDMA
version_added: 0.1.0
author: The pve-nfs-rdma developers (!UNKNOWN)
description:
  - Runs C(pve-nfs-rdma add) or C(pve-nfs-rdma remove). It is safe on all nodes at once.
  - A setting that is left out stays as it is, and an empty list or dictionary clears it.
  - Check mode asks the server, but changes nothing. Diffs hold only this storage's own lines.
extends_documentation_fragment: pve_nfs_rdma.cluster.common
options:
  id:
    description: The storage's ID in Proxmox VE.
    type: str
    required: true
  state:
    description:
      - C(absent) takes the storage off every member of the cluster, unless I(this_node) is set.
        It never deletes data, and fails while guests or backup jobs refer to the storage.
    type: str
    choices: [present, absent]
    default: present
  source:
    description: C(SERVER:/EXPORT). Required unless the node has the storage already.
    type: str
  path:
    description: The mount point; C(/mnt/pve/ID) for a new storage.
    type: str
  options:
    description: More mount options.
    type: list
    elements: str
  nfs_version:
    description: For a new storage, the highest that answers.
    type: str
    choices: ["3", "4.0", "4.1", "4.2"]
  nconnect:
    description: The number of connections, from 1 to 16.
    type: int
  port:
    description: The server's port; 20049 for RDMA.
    type: int
  transport:
    description: Only C(prefer-rdma) and C(tcp) ever mount over TCP. A new storage has C(rdma).
    type: str
    choices: [rdma, prefer-rdma, tcp]
  boot_wait:
    description: Seconds for which the guests wait for the share at boot.
    type: int
  content:
    description: What the storage may hold.
    type: list
    elements: str
    choices: [images, rootdir, vztmpl, iso, backup, snippets, import, none,
              vm-vol, vm-state, ct-vol]
  nodes:
    description: The nodes on which Proxmox VE enables the storage. An empty list means all.
    type: list
    elements: str
  preallocation:
    description: How new disk images are allocated.
    type: str
    choices: ["off", metadata, falloc, full]
  prune_backups:
    description: How many backups to keep, by rule, such as C(keep-last).
    type: dict
  max_protected_backups:
    description: Protected backups per guest; -1 for no limit.
    type: int
  snapshot_as_volume_chain:
    description: Keep snapshots as chains of volumes. Needs Proxmox VE 9, and cannot change later.
    type: bool
  content_dirs:
    description: Folders inside the share, by content type.
    type: dict
  format:
    description: The default format of disk images.
    type: str
    choices: [raw, qcow2, vmdk, subvol]
  bwlimit:
    description: KiB per second, by operation, such as C(default) or C(restore).
    type: dict
  type:
    description: C(nfs) leaves mounting to Proxmox VE, without the keeper. A new storage is C(dir).
    type: str
    choices: [dir, nfs]
  no_register:
    description: Write no stanza, as for a node that has yet to join its cluster.
    type: bool
    default: false
  accept_share:
    description: Accept a share that lacks this storage's mark, and mark it.
    type: bool
    default: false
  accept_mapped_root:
    description: Use a share that maps root, even for containers in subvolumes.
    type: bool
    default: false
  ignore_probe:
    description: Let the kernel try the mount although the probe fails.
    type: bool
    default: false
  adopt:
    description: Take over a hand-made fstab line and stanza, or convert an C(nfs) storage.
    type: bool
    default: false
  this_node:
    description: With I(state=absent), leave the stanza and the other nodes alone.
    type: bool
    default: false
  root:
    description: Edit the files under this folder, and touch no server, mount or systemd.
    type: path
"""

EXAMPLES = r"""
- name: Share guest disks over RDMA
  pve_nfs_rdma.cluster.storage:
    id: fast
    source: 192.0.2.1:/export/vm
    content: [images, rootdir, backup]
    nconnect: 4
    prune_backups:
      keep-last: 3

- name: Remove it from the cluster
  pve_nfs_rdma.cluster.storage:
    id: fast
    state: absent
"""

RETURN = r"""
steps:
  description: What was done, or would be, each with its C(action) and C(description).
  returned: unless the storage is removed from all members
  type: list
  elements: dict
nodes:
  description: The result on each member.
  returned: when the storage is removed from all members
  type: list
  elements: dict
storage:
  description: The storage, with its C(source), C(path), C(version) and C(live_transport).
  returned: when I(state=present) and the package is installed
  type: dict
pending:
  description: Whether a change is written, but waits until the share is idle.
  returned: when I(state=present) and the package is installed
  type: bool
guests_to_move:
  description: The guests that keep the share from being mounted anew.
  returned: when I(state=present) and the package is installed
  type: list
  elements: int
"""

import os
from typing import Any

from ansible.module_utils.basic import AnsibleModule
from ansible_collections.pve_nfs_rdma.cluster.plugins.module_utils.program import (
    COMMON_ARGUMENTS, Program, flag)

SETTINGS = {
    "path": {"type": "str"},
    "options": {"type": "list", "elements": "str"},
    "nfs_version": {"type": "str", "choices": ["3", "4.0", "4.1", "4.2"]},
    "nconnect": {"type": "int"},
    "port": {"type": "int"},
    "transport": {"type": "str", "choices": ["rdma", "prefer-rdma", "tcp"]},
    "boot_wait": {"type": "int"},
    "content": {"type": "list", "elements": "str", "choices": [
        "images", "rootdir", "vztmpl", "iso", "backup", "snippets", "import", "none",
        "vm-vol", "vm-state", "ct-vol"]},
    "nodes": {"type": "list", "elements": "str"},
    "preallocation": {"type": "str", "choices": ["off", "metadata", "falloc", "full"]},
    "prune_backups": {"type": "dict"},
    "max_protected_backups": {"type": "int"},
    "snapshot_as_volume_chain": {"type": "bool"},
    "content_dirs": {"type": "dict"},
    "format": {"type": "str", "choices": ["raw", "qcow2", "vmdk", "subvol"]},
    "bwlimit": {"type": "dict"},
    "type": {"type": "str", "choices": ["dir", "nfs"]},
}
ADD_SWITCHES = ("no_register", "accept_share", "accept_mapped_root", "ignore_probe", "adopt")
ARGUMENTS = {
    "id": {"type": "str", "required": True},
    "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
    "source": {"type": "str"},
    "root": {"type": "path"},
    **SETTINGS,
    **{name: {"type": "bool", "default": False} for name in (*ADD_SWITCHES, "this_node")},
    **COMMON_ARGUMENTS,
}


def guess(params: dict[str, Any]) -> dict[str, Any]:
    """Without the program, only the guard link tells whether the node has the storage."""
    present = os.path.islink(f"{params['root'] or ''}/var/lib/pve-nfs-rdma/{params['id']}")
    return {"changed": params["state"] == "present" or present, "steps": []}


def apply(program: Program, params: dict[str, Any], dry_run: bool) -> dict[str, Any]:
    flags = program.flags("root") + (["--dry-run"] if dry_run else [])
    if params["state"] == "present":
        flags += program.flags(*SETTINGS) + [flag(name) for name in ADD_SWITCHES if params[name]]
        return program.call("add", flags, [params["id"], *filter(None, [params["source"]])])
    if params["this_node"]:
        flags.append("--this-node")
    elif not params["root"]:
        flags.append("--all-nodes")
    return program.call("remove", flags, [params["id"]])


def diffs(result: dict[str, Any], place: str = "") -> list[dict[str, str]]:
    found = [{"before_header": place + step["file"], "before": step["before"],
              "after_header": place + step["file"], "after": step["after"]}
             for step in result.get("steps", []) if step.get("file")]
    for node in result.get("nodes", []):
        found += diffs(node.get("result") or {}, node["name"] + ":")
    return found


def main() -> None:
    module = AnsibleModule(argument_spec=ARGUMENTS, supports_check_mode=True)
    program = Program(module)
    if not program.path:
        module.exit_json(**guess(module.params))
    result = apply(program, module.params, module.check_mode)
    module.exit_json(diff=diffs(result), **result)


if __name__ == "__main__":
    main()
