# SPDX-License-Identifier: MIT


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  timeout:
    description: Seconds to wait for each answer. By default each wait has its own limit.
    type: float
requirements:
  - the package pve-nfs-rdma on the node
"""
