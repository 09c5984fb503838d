---
- name: Add the repository
  ansible.builtin.include_tasks: repository.yml
  when: pve_nfs_rdma_repository | length > 0

# In check mode, APT does not know the packages of a repository that has not been added.
- name: Install the package from APT
  ansible.builtin.apt:
    name: "{{ ['pve-nfs-rdma'] + ['pve-nfs-rdma-plugin'] * (pve_nfs_rdma_plugin | bool | int) }}"
  when:
    - pve_nfs_rdma_packages | length == 0
    - not (ansible_check_mode and pve_nfs_rdma_sources.changed | default(false))

- name: Install the package from a file
  vars:
    package: pve-nfs-rdma
  ansible.builtin.include_tasks: package-file.yml
  when: pve_nfs_rdma_packages | length > 0

- name: Install the plugin from a file
  vars:
    package: pve-nfs-rdma-plugin
  ansible.builtin.include_tasks: package-file.yml
  when: pve_nfs_rdma_packages | length > 0 and pve_nfs_rdma_plugin | bool

- name: Wait for the plugin
  ansible.builtin.import_tasks: await-plugin.yml
  when: pve_nfs_rdma_plugin | bool and not ansible_check_mode

- name: Apply the storages
  ansible.builtin.import_tasks: storages.yml

- name: Switch the metrics, the hooks and the shim
  ansible.builtin.import_tasks: extras.yml
