---
- name: Read which release the node has
  ansible.builtin.slurp:
    src: /etc/os-release
  register: pve_nfs_rdma_release

- name: Copy the repository's key
  ansible.builtin.copy:
    src: "{{ pve_nfs_rdma_repository_key }}"
    dest: /etc/apt/keyrings/pve-nfs-rdma.asc
    mode: "0644"

- name: Tell APT of the repository
  vars:
    os_release: "{{ pve_nfs_rdma_release.content | b64decode }}"
  ansible.builtin.copy:
    content: |
      Types: deb
      URIs: {{ pve_nfs_rdma_repository }}
      Suites: {{ os_release | regex_findall('VERSION_CODENAME=([a-z]+)') | first }}
      Components: main
      Signed-By: /etc/apt/keyrings/pve-nfs-rdma.asc
    dest: /etc/apt/sources.list.d/pve-nfs-rdma.sources
    mode: "0644"
  register: pve_nfs_rdma_sources

# The module apt would read every list, and fail on a node without Proxmox's subscription.
- name: Read that repository's list  # noqa: command-instead-of-module
  ansible.builtin.command:
    argv:
      - apt-get
      - update
      - --error-on=any
      - --no-list-cleanup
      - --option=Dir::Etc::SourceList=/etc/apt/sources.list.d/pve-nfs-rdma.sources
      - --option=Dir::Etc::SourceParts=-
  changed_when: false
