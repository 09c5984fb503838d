---
namespace: pve_nfs_rdma
name: cluster
version: 0.3.0
readme: README.md
authors:
  - The pve-nfs-rdma developers
description: Shared storage over NFS/RDMA for Proxmox VE
repository: ""
license:
  - MIT
tags:
  - linux
  - storage
  - proxmox
  - nfs
  - rdma
