---
# vzdump runs only one script, so a second line would silence the first.
- name: Make sure that backups have no other script
  ansible.builtin.lineinfile:
    path: /etc/vzdump.conf
    regexp: '^script:(?!\s*/usr/libexec/pve-nfs-rdma/hook\s*$)'
    state: absent
  check_mode: true
  diff: false
  changed_when: false
  register: pve_nfs_rdma_other_script
  when: pve_nfs_rdma_backup_hook | bool

- name: Refuse to replace another script
  ansible.builtin.fail:
    msg: >-
      /etc/vzdump.conf names another script. Call /usr/libexec/pve-nfs-rdma/hook from that one, and
      unset pve_nfs_rdma_backup_hook.
  when: pve_nfs_rdma_other_script.found | default(0) > 0

- name: Switch the line in vzdump.conf
  ansible.builtin.lineinfile:
    path: /etc/vzdump.conf
    regexp: '^script:\s*/usr/libexec/pve-nfs-rdma/hook\s*$'
    line: "script: /usr/libexec/pve-nfs-rdma/hook"
    state: "{{ 'present' if pve_nfs_rdma_backup_hook | bool else 'absent' }}"
