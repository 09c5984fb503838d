---
# With choices in the role's arguments, Ansible would refuse the " b" of "a, b".
- name: Check the names of the examples
  ansible.builtin.assert:
    that: pve_nfs_rdma_chosen | difference(pve_nfs_rdma_examples) | length == 0
    fail_msg: >-
      pve_nfs_rdma_notify takes {{ pve_nfs_rdma_examples | join(', ') }}, and not
      {{ pve_nfs_rdma_chosen | difference(pve_nfs_rdma_examples) | join(', ') }}
    quiet: true

- name: Make the directory notify.d
  ansible.builtin.file:
    path: /etc/pve-nfs-rdma/notify.d
    state: directory
    mode: go-w

- name: Look at what has the examples' names
  ansible.builtin.stat:
    path: /etc/pve-nfs-rdma/notify.d/{{ item }}
    get_checksum: false
    get_mime: false
    get_attributes: false
  loop: "{{ pve_nfs_rdma_examples }}"
  register: pve_nfs_rdma_notifiers

# A file of the administrator's own stays, whatever its name. A link has no mode.
- name: Link the chosen examples, and unlink the others  # noqa: risky-file-permissions
  vars:
    example: /usr/share/pve-nfs-rdma/notify/{{ notifier.item }}
    wanted: "{{ notifier.item in pve_nfs_rdma_chosen }}"
  ansible.builtin.file:
    path: /etc/pve-nfs-rdma/notify.d/{{ notifier.item }}
    src: "{{ example if wanted | bool else omit }}"
    state: "{{ 'link' if wanted | bool else 'absent' }}"
    follow: false
    force: true  # In check mode, the example may not be installed yet.
  when: >-
    (wanted | bool and not notifier.stat.exists) or
    (not wanted | bool and notifier.stat.lnk_target | default('') == example)
  loop: "{{ pve_nfs_rdma_notifiers.results }}"
  loop_control:
    loop_var: notifier
    label: "{{ notifier.item }}"
