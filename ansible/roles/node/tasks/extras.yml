---
# What a variable does not name stays as it is.
- name: Switch the metrics
  when: pve_nfs_rdma_metrics is defined
  block:
    - name: Look for the program, which check mode has not installed
      ansible.builtin.stat:
        path: /usr/sbin/pve-nfs-rdma
        get_checksum: false
        get_mime: false
        get_attributes: false
      register: pve_nfs_rdma_program
      changed_when: pve_nfs_rdma_metrics | bool and not pve_nfs_rdma_program.stat.exists
      when: ansible_check_mode

    - name: Switch the timer of the metrics
      ansible.builtin.systemd:
        name: pve-nfs-rdma-metrics.timer
        enabled: "{{ pve_nfs_rdma_metrics | bool }}"
        state: "{{ 'started' if pve_nfs_rdma_metrics | bool else 'stopped' }}"
      when: not ansible_check_mode or pve_nfs_rdma_program.stat.exists

- name: Switch the pvesm shim
  pve_nfs_rdma.cluster.shim:
    enabled: "{{ pve_nfs_rdma_shim }}"
  when: pve_nfs_rdma_shim is defined

- name: Switch the hook for guests
  pve_nfs_rdma.cluster.hook:
    state: "{{ 'present' if pve_nfs_rdma_guest_hook | bool else 'absent' }}"
    storage: "{{ pve_nfs_rdma_guest_hook_storage }}"
    wait: "{{ pve_nfs_rdma_guest_hook_wait | default(omit) }}"
  when: pve_nfs_rdma_guest_hook is defined

- name: Switch the hook for backups
  ansible.builtin.include_tasks: backup-hook.yml
  when: pve_nfs_rdma_backup_hook is defined

- name: Choose the programs that hear of each change of state
  ansible.builtin.include_tasks: notify.yml
  when: pve_nfs_rdma_notify is defined
