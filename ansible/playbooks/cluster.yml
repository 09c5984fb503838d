---
- name: Provision storage over NFS/RDMA
  hosts: "{{ pve_nfs_rdma_hosts | default('pve') }}"
  gather_facts: false
  become: true
  roles:
    - pve_nfs_rdma.cluster.node
