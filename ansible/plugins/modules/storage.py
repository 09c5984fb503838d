#!/usr/bin/python
# SPDX-License-Identifier: MIT

DOCUMENTATION = r"""
module: storage
short_description: Add, change or remove a Proxmox VE storage on NFS over RDMA
version_added: 0.1.0
author: The pve-nfs-rdma developers (!UNKNOWN)
description:
  - Runs C(pve-nfs-rdma add) or C(pve-nfs-rdma remove). It is safe on all nodes at once.
  - The other nodes follow a new storage by themselves, unless I(nodes) leaves them out.
  - With I(all_nodes), one host manages the storage's definition for the whole cluster.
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
  standby:
    description:
      - Up to three more IPv4 addresses of the same server, to which the keeper moves the mount
        when a path fails.
    type: list
    elements: str
    version_added: 0.2.0
  spread:
    description: Deal the connections out over the server's address and the standbys.
    type: bool
  port:
    description: The server's port; 20049 for RDMA.
    type: int
  transport:
    description: Only C(prefer-rdma) and C(tcp) ever mount over TCP. A new storage has C(rdma).
    type: str
    choices: [rdma, prefer-rdma, tcp]
  abandon_after:
    description:
      - Seconds after which a node that is cut off stops its guests on the storage, and has HA start
        them on another node. From 30 to 86400, or 0 for never.
      - It needs NFS 4.1 or 4.2 over RDMA, and Linux 6.5.
    type: int
    version_added: 0.3.0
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
    description:
      - A new storage is C(dir). C(nfsrdma) needs the plugin on every node.
      - C(nfs) leaves mounting to Proxmox VE, without the keeper.
    type: str
    choices: [dir, nfsrdma, nfs]
  no_register:
    description: Write no stanza, as for a node that has yet to join its cluster.
    type: bool
    default: false
  accept_share:
    description:
      - Make the share the storage's data, although it lacks the marker directory or may be a copy.
      - That is refused while a guest runs on the old data.
    type: bool
    default: false
  offline_guests_stopped:
    description: With I(accept_share), confirm that no guest runs on the nodes that are offline.
    type: bool
    default: false
    version_added: 0.3.0
  accept_mapped_root:
    description: Use a share that maps root, even for containers in subvolumes.
    type: bool
    default: false
    version_added: 0.2.0
  ignore_probe:
    description: Let the kernel try the mount although the probe fails.
    type: bool
    default: false
    version_added: 0.2.0
  adopt:
    description: Take over a hand-made fstab line and stanza, or convert an C(nfs) storage.
    type: bool
    default: false
  all_nodes:
    description:
      - Manage the cluster's definition from this host. A new storage gets C(add --all-nodes), and
        one that exists gets C(set). A node that is left out gives a warning, and follows later.
    type: bool
    default: false
    version_added: 0.2.0
  require_all:
    description: With I(all_nodes), fail before any change if a node would be left out.
    type: bool
    default: false
    version_added: 0.2.0
  wait:
    description: With I(all_nodes), seconds to wait for the nodes to apply a change; 60 by default.
    type: int
    version_added: 0.2.0
  follow:
    description:
      - Give this node the cluster's source and mount settings, and end its exception.
        With I(all_nodes), do so on every node. It excludes I(source) and the mount settings.
    type: bool
    default: false
    version_added: 0.2.0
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

- name: Define it once for the whole cluster
  pve_nfs_rdma.cluster.storage:
    id: fast
    source: 192.0.2.1:/export/vm
    nconnect: 8
    all_nodes: true
  run_once: true

- name: Remove it from the cluster
  pve_nfs_rdma.cluster.storage:
    id: fast
    state: absent
"""

RETURN = r"""
steps:
  description: What was done, or would be, each with its C(action) and C(description).
  returned: unless the storage is added to all nodes or removed from all
  type: list
  elements: dict
nodes:
  description: The result on each node. After C(set), these are the rows that C(list) has.
  returned: with I(all_nodes), and when the storage is removed from all nodes
  type: list
  elements: dict
left_out:
  description: The nodes that could not be reached, or lack the package.
  returned: whenever I(nodes) is
  type: list
  elements: str
storage:
  description: The storage, with its C(source), C(path), C(version) and C(live_transport).
  returned: when I(state=present) and the package is installed
  type: dict
pending:
  description: Whether a change is written, but waits until the share is idle on some node.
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
    COMMON_ARGUMENTS, ListModule, Program)

# Each is the flag of the same name, for add and for set.
SETTINGS = {
    "path": {"type": "str"},
    "options": {"type": "list", "elements": "str"},
    "nfs_version": {"type": "str", "choices": ["3", "4.0", "4.1", "4.2"]},
    "nconnect": {"type": "int"},
    "standby": {"type": "list", "elements": "str"},
    "spread": {"type": "bool"},
    "port": {"type": "int"},
    "transport": {"type": "str", "choices": ["rdma", "prefer-rdma", "tcp"]},
    "abandon_after": {"type": "int"},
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
    "type": {"type": "str", "choices": ["dir", "nfsrdma", "nfs"]},
}
SET_SWITCHES = ("accept_share", "offline_guests_stopped", "accept_mapped_root", "ignore_probe")
ADD_SWITCHES = (*SET_SWITCHES, "no_register", "adopt", "follow", "all_nodes", "require_all")
ARGUMENTS = {
    "id": {"type": "str", "required": True},
    "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
    "source": {"type": "str"},
    "root": {"type": "path"},
    "wait": {"type": "int"},
    **SETTINGS,
    **{name: {"type": "bool", "default": False} for name in (*ADD_SWITCHES, "this_node")},
    **COMMON_ARGUMENTS,
}


def guess(params: dict[str, Any]) -> dict[str, Any]:
    """Without the program, only the guard link tells whether the node has the storage."""
    present = os.path.islink(f"{params['root'] or ''}/var/lib/pve-nfs-rdma/{params['id']}")
    return {"changed": params["state"] == "present" or present, "steps": []}


def check_arguments(module: AnsibleModule) -> None:
    params = module.params
    if params["all_nodes"] and (params["this_node"] or params["root"]):
        module.fail_json(msg="all_nodes excludes this_node and root; leave one of them out")
    if not params["all_nodes"] and (params["require_all"] or params["wait"] is not None):
        module.fail_json(msg="require_all and wait need all_nodes")


def common_flags(program: Program) -> list[str]:
    return program.flags("root") + (["--dry-run"] if program.module.check_mode else [])


def id_and_source(params: dict[str, Any]) -> list[str]:
    return [params["id"], *filter(None, [params["source"]])]


def add(program: Program, params: dict[str, Any]) -> dict[str, Any]:
    """Where a node's error matters, add --all-nodes has an error of its own."""
    flags = common_flags(program) + program.flags(*SETTINGS) + program.switches(*ADD_SWITCHES)
    result = program.call("add", flags, id_and_source(params), may_fail=lambda node: True)
    if params["all_nodes"]:
        results = [node["result"] for node in result["nodes"] if not node.get("error")]
        result["storage"] = results[0]["storage"]
        result["pending"] = any(each["pending"] for each in results)
        result["guests_to_move"] = [vmid for each in results for vmid in each["guests_to_move"]]
    return result


def change(program: Program, params: dict[str, Any], listed: dict[str, Any]) -> dict[str, Any]:
    """Runs set. `listed` is the storage's row in list."""
    module = program.module
    silent = [node for node in listed["nodes"] if node["sync"] in ("offline", "unknown")]
    for node in silent:
        if params["require_all"]:
            module.fail_json(msg=f"require_all is set, but {standing(node)}", nodes=listed["nodes"])
        module.warn(f"{params['id']}: {standing(node)}")
    flags = (common_flags(program) + program.flags(*SETTINGS, "wait")
             + program.switches(*SET_SWITCHES))
    result = program.call("set", flags, id_and_source(params), lambda node: module.check_mode)
    for node in result["nodes"]:
        if node["sync"] == "waiting":
            module.warn(f"{params['id']}: {standing(node)}")
    if result["together"]:
        module.warn(f"{params['id']} shares its connections with {', '.join(result['together'])}, "
                    "so nconnect, standby and spread change there too; give all the same values")
    result["left_out"] = [node["name"] for node in silent]
    result["pending"] = any(node["sync"] == "pending" for node in result["nodes"])
    result["guests_to_move"] = [vmid for node in result["nodes"] for vmid in node["guests_to_move"]]
    return result


def standing(node: dict[str, Any]) -> str:
    return f"{node['name']} is {node['sync']}" + (f" ({node['detail']})" if node["detail"] else "")


def define(program: Program, params: dict[str, Any]) -> dict[str, Any]:
    """set needs no SSH and keeps the nodes' exceptions, so it is preferred to add."""
    listed = next((storage for storage in program.call("list", [], [])["storages"]
                   if storage["id"] == params["id"] and storage["registered"]), None)
    if not listed or params["follow"] or params["no_register"]:
        return add(program, params)
    if listed["definition"] == "removed" or (listed["definition"] == "none" and params["adopt"]):
        return add(program, params)
    return change(program, params, listed)


def remove(program: Program, params: dict[str, Any]) -> dict[str, Any]:
    if params["this_node"] or params["root"]:
        return program.call("remove", common_flags(program) + program.switches("this_node"),
                            [params["id"]])

    def may_fail(node: dict[str, Any]) -> bool:
        """A node may lack the package only because the play has not reached it."""
        return params["all_nodes"] or node["error"]["code"] == "not-installed"

    if params["require_all"]:
        program.call("remove", ["--all-nodes", "--dry-run"], [params["id"]])
    return program.call("remove", [*common_flags(program), "--all-nodes"], [params["id"]], may_fail)


def diffs(result: dict[str, Any], place: str = "") -> list[dict[str, str]]:
    found = [{"before_header": place + step["file"], "before": step["before"],
              "after_header": place + step["file"], "after": step["after"]}
             for step in result.get("steps", []) if step.get("file")]
    for node in result.get("nodes", []):
        found += diffs(node.get("result") or {}, node["name"] + ":")
    return found


def main() -> None:
    module = ListModule(argument_spec=ARGUMENTS, supports_check_mode=True)
    check_arguments(module)
    program = Program(module)
    if not program.path:
        module.exit_json(**guess(module.params))
    if module.params["state"] == "absent":
        result = remove(program, module.params)
    elif module.params["all_nodes"]:
        result = define(program, module.params)
    else:
        result = add(program, module.params)
    module.exit_json(diff=diffs(result), **result)


if __name__ == "__main__":
    main()
