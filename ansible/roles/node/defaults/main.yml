---
pve_nfs_rdma_packages: ""
pve_nfs_rdma_storages: []
