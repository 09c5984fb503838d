---
argument_specs:
  main:
    short_description: Install pve-nfs-rdma and apply a list of storages
    options:
      pve_nfs_rdma_packages:
        description:
          - The folder on the controller that holds the packages, such as C(build/deb). They may
            lie in C(bookworm/) and C(trixie/) there, and each node gets the one for its release.
          - If it is empty, the package comes from the node's APT sources.
        type: str
        default: ""
      pve_nfs_rdma_repository:
        description: The URL of a repository that C(make apt-repository) has made.
        type: str
        default: ""
      pve_nfs_rdma_repository_key:
        description: The file on the controller with that repository's public key.
        type: path
      pve_nfs_rdma_plugin:
        description: Whether to install the plugin for the type C(nfsrdma). It is never removed.
        type: bool
        default: false
      pve_nfs_rdma_leader:
        description: The host that applies the items with C(all_nodes); the play's first by default.
        type: str
      pve_nfs_rdma_metrics:
        description: Whether the timer writes metrics for node_exporter. Unset, it stays as it is.
        type: bool
      pve_nfs_rdma_shim:
        description: Whether root's C(pvesm) is the shim. Unset, it stays as it is.
        type: bool
      pve_nfs_rdma_guest_hook:
        description: Whether the node has the snippet for guests. Unset, it stays as it is.
        type: bool
      pve_nfs_rdma_guest_hook_storage:
        description: The storage that holds the snippet. Its content must include C(snippets).
        type: str
        default: local
      pve_nfs_rdma_guest_hook_wait:
        description: Seconds for which a guest's start waits for its storages; 120 by default.
        type: int
      pve_nfs_rdma_backup_hook:
        description:
          - Whether C(/etc/vzdump.conf) names the hook. Unset, it stays as it is.
          - The role fails rather than replace another script.
        type: bool
      pve_nfs_rdma_notify:
        description:
          - Which of C(mail-root), C(start-guests) and C(webhook) to link into C(notify.d); the
            links to the other examples go.
          - Unset, they stay as they are.
        type: list
        elements: str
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
          spread: {type: bool, description: As in the module.}
          standby: {type: list, elements: str, description: As in the module.}
          port: {type: int, description: As in the module.}
          transport: {type: str, description: As in the module.}
          abandon_after: {type: int, description: As in the module.}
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
          offline_guests_stopped: {type: bool, description: As in the module.}
          accept_mapped_root: {type: bool, description: As in the module.}
          ignore_probe: {type: bool, description: As in the module.}
          adopt: {type: bool, description: As in the module.}
          all_nodes: {type: bool, description: As in the module.}
          require_all: {type: bool, description: As in the module.}
          wait: {type: int, description: As in the module.}
          follow: {type: bool, description: As in the module.}
          this_node: {type: bool, description: As in the module.}
          root: {type: str, description: As in the module.}
          timeout: {type: float, description: As in the module.}
