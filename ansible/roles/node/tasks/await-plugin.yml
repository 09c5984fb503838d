---
# wait_for would map the file to search it, which /etc/pve does not allow.
- name: Wait until the node has told the cluster that it has the plugin
  ansible.builtin.command:
    argv: [grep, --quiet, '"plugin": *true', /etc/pve/local/pve-nfs-rdma.json]
  register: pve_nfs_rdma_report
  until: pve_nfs_rdma_report.rc == 0
  retries: 30
  delay: 2
  changed_when: false
