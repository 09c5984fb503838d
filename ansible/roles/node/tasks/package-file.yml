---
# The version of base-files starts with the number of the Debian release.
- name: Ask which release and package the node has
  ansible.builtin.command:
    argv:
      - dpkg-query
      - --show
      - --showformat=${Package} ${db:Status-Status} ${Version}\n
      - base-files
      - "{{ package }}"
  register: pve_nfs_rdma_installed
  check_mode: false
  changed_when: false
  failed_when: pve_nfs_rdma_installed.rc > 1

- name: Bring the package to the file's version
  vars:
    release: "{{ pve_nfs_rdma_installed.stdout | regex_findall('base-files \\S+ (\\d+)') | first }}"
    pattern: "{{ package }}_*+deb{{ release }}_*.deb"
    found: >-
      {{ query('ansible.builtin.fileglob', pve_nfs_rdma_packages ~ '/' ~ pattern,
               pve_nfs_rdma_packages ~ '/bookworm/' ~ pattern,
               pve_nfs_rdma_packages ~ '/trixie/' ~ pattern) }}
    wanted: "{{ (found | first | basename).split('_')[1] }}"
    outdated: "{{ package ~ ' installed ' ~ wanted not in pve_nfs_rdma_installed.stdout_lines }}"
    copied: /var/cache/apt/archives/{{ found | first | basename }}
  block:
    - name: Expect one file for that release
      ansible.builtin.assert:
        that: found | length == 1
        fail_msg: "{{ pve_nfs_rdma_packages }} must hold one {{ pattern }}; 'make deb' builds it"
        quiet: true

    - name: Copy the package
      ansible.builtin.copy:
        src: "{{ found | first }}"
        dest: "{{ copied }}"
        mode: "0644"
      diff: false
      when: outdated | bool

    - name: Install the package
      ansible.builtin.apt:
        deb: "{{ copied }}"
      when: outdated | bool and not ansible_check_mode
