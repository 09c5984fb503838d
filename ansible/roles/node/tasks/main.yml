---
- name: Install the package from APT
  ansible.builtin.apt:
    name: pve-nfs-rdma
  when: pve_nfs_rdma_packages | length == 0

- name: Install the package from a file
  ansible.builtin.include_tasks: package-file.yml
  when: pve_nfs_rdma_packages | length > 0

- name: Apply the storages
  ansible.builtin.import_tasks: storages.yml

- name: Switch the metrics, the hooks and the shim
  ansible.builtin.import_tasks: extras.yml
