---
pve_nfs_rdma_examples: [mail-root, start-guests, webhook]
pve_nfs_rdma_chosen: >-
  {{ (pve_nfs_rdma_notify.split(',') if pve_nfs_rdma_notify is string else pve_nfs_rdma_notify)
     | map('trim') | select | list }}
