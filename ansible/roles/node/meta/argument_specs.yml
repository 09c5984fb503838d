---
argument_specs:
  main:
    short_description: Install pve-nfs-rdma and apply a list of storages
    options:
      pve_nfs_rdma_packages:
        description:
          - The folder on the controller that holds the packages, such as C(build/deb).
          - If it is empty, the package comes from the node's APT sources.
        type: str
        default: ""
      pve_nfs_rdma_storages:
        description: Each item holds the arguments of M(pve_nfs_rdma.cluster.storage).
        type: list
        elements: dict
        default: []
        options:
          id: {type: str, required: true, description: As in the module.}
          state: {type: str, description: As in the module.}
          source: {type: str, description: As in the module.}
          path: {type: str, description: As in the module.}
          options: {type: list, elements: str, description: As in the module.}
          nfs_version: {type: str, description: As in the module.}
          nconnect: {type: int, description: As in the module.}
          port: {type: int, description: As in the module.}
          transport: {type: str, description: As in the module.}
          boot_wait: {type: int, description: As in the module.}
          content: {type: list, elements: str, description: As in the module.}
          nodes: {type: list, elements: str, description: As in the module.}
          preallocation: {type: raw, description: As in the module.}
          prune_backups: {type: dict, description: As in the module.}
          max_protected_backups: {type: int, description: As in the module.}
          snapshot_as_volume_chain: {type: bool, description: As in the module.}
          content_dirs: {type: dict, description: As in the module.}
          format: {type: str, description: As in the module.}
          bwlimit: {type: dict, description: As in the module.}
          type: {type: str, description: As in the module.}
          no_register: {type: bool, description: As in the module.}
          accept_share: {type: bool, description: As in the module.}
          accept_mapped_root: {type: bool, description: As in the module.}
          ignore_probe: {type: bool, description: As in the module.}
          adopt: {type: bool, description: As in the module.}
          this_node: {type: bool, description: As in the module.}
          root: {type: str, description: As in the module.}
          timeout: {type: float, description: As in the module.}
