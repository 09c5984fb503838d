---
pve_nfs_rdma_packages: ""
pve_nfs_rdma_repository: ""
pve_nfs_rdma_plugin: false
pve_nfs_rdma_storages: []
pve_nfs_rdma_leader: "{{ ansible_play_batch | first }}"
pve_nfs_rdma_guest_hook_storage: local
