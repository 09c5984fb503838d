groups:
  - name: pve-nfs-rdma
    rules:
      - alert: NfsRdmaStorageDown
        # Summed, so that a change from one bad state to another does not restart the wait.
        expr: >-
          sum without (state) (pve_nfs_rdma_state{state!~"ok|degraded"}) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.storage }} is down on {{ $labels.instance }}"
          description: "Run 'pve-nfs-rdma status {{ $labels.storage }}' there."

      - alert: NfsRdmaWritesFail
        # Such a storage is degraded and stays active, so that its guests can move away.
        expr: >-
          sum without (fault) (pve_nfs_rdma_fault{fault=~"read-only|root-squashed|full|error"}) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Guests cannot write to {{ $labels.storage }} on {{ $labels.instance }}"
          description: "Run 'pve-nfs-rdma status {{ $labels.storage }}' there."

      - alert: NfsRdmaStorageAtRisk
        expr: >-
          pve_nfs_rdma_fault{fault=~"same-directory|marker-missing|guard-stuck|no-plugin|standby-lost"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.storage }} on {{ $labels.instance }}: {{ $labels.fault }}"
          description: "Run 'pve-nfs-rdma status {{ $labels.storage }}' there."

      - alert: NfsRdmaNoStandby
        expr: pve_nfs_rdma_standbys_ready == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.storage }} has no standby to move to on {{ $labels.instance }}"
          description: "Run 'pve-nfs-rdma status {{ $labels.storage }}' there."

      - alert: NfsRdmaKeepsMoving
        # A failure and the return from it are two moves, and so is planned work.
        expr: increase(pve_nfs_rdma_moves_total[1h]) > 4
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.storage }} keeps changing its address on {{ $labels.instance }}"
          description: "Run 'journalctl -u pve-nfs-rdma@{{ $labels.storage }}' there."

      - alert: NfsRdmaOnTcp
        expr: >-
          pve_nfs_rdma_wants_rdma == 1 and pve_nfs_rdma_mounted == 1 and pve_nfs_rdma_on_rdma == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.storage }} runs over TCP on {{ $labels.instance }}"
          description: "Run 'pve-nfs-rdma doctor {{ $labels.storage }}' there."

      - alert: NfsRdmaDrift
        expr: >-
          pve_nfs_rdma_drift > 0
          or sum without (state) (pve_nfs_rdma_state{state="degraded"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.storage }} is degraded or has drifted on {{ $labels.instance }}"
          description: "Run 'pve-nfs-rdma status {{ $labels.storage }}' there."

      - alert: NfsRdmaKeeperStopped
        expr: pve_nfs_rdma_keeper_running == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Nothing watches {{ $labels.storage }} on {{ $labels.instance }}"
          description: "Run 'systemctl start pve-nfs-rdma@{{ $labels.storage }}' there."

      - alert: NfsRdmaReconnecting
        # One restart of the server does not keep this true for longer than the window.
        expr: increase(pve_nfs_rdma_connects_total[10m]) > 2 * pve_nfs_rdma_connections
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.storage }} keeps reconnecting on {{ $labels.instance }}"
          description: "Run 'pve-nfs-rdma doctor {{ $labels.storage }}' there, under load."

      - alert: NfsRdmaTransportErrors
        expr: >-
          increase(pve_nfs_rdma_bad_replies_total[10m])
          + increase(pve_nfs_rdma_marshal_failures_total[10m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.storage }} sees RDMA errors on {{ $labels.instance }}"
          description: "Run 'pve-nfs-rdma doctor {{ $labels.storage }}' there, under load."

      - alert: NfsRdmaSlow
        # The few calls of an idle storage say little, so it takes one call a second.
        expr: >-
          (rate(pve_nfs_rdma_read_node_seconds_total[5m])
          + rate(pve_nfs_rdma_read_server_seconds_total[5m])
          + rate(pve_nfs_rdma_write_node_seconds_total[5m])
          + rate(pve_nfs_rdma_write_server_seconds_total[5m]))
          / (rate(pve_nfs_rdma_reads_total[5m]) + rate(pve_nfs_rdma_writes_total[5m]) >= 1) > 0.02
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "I/O on {{ $labels.storage }} takes over 20 ms on {{ $labels.instance }}"
          description: "Run 'pve-nfs-rdma status --watch {{ $labels.storage }}' there."

      - alert: NfsRdmaAlmostFull
        expr: pve_nfs_rdma_available_bytes / pve_nfs_rdma_size_bytes < 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.storage }} has less than a tenth of its space left"
          description: "Guests with thin disks pause or see errors when the share is full."

      - alert: NfsRdmaMetricsOld
        expr: time() - pve_nfs_rdma_checked_timestamp_seconds > 300
        labels: {severity: warning}
        annotations:
          summary: "The storage metrics of {{ $labels.instance }} are no longer written"
          description: "Run 'systemctl status pve-nfs-rdma-metrics' there."
