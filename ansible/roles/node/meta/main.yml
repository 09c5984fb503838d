---
galaxy_info:
  author: The pve-nfs-rdma developers
  description: Install pve-nfs-rdma and apply a list of storages
  license: MIT
  min_ansible_version: "2.14"
  platforms:
    - name: Debian
      versions: [all]
dependencies: []
