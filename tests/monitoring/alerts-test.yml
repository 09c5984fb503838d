# For `promtool test rules`. Each case lists every alert that fires, so the others must be quiet.
rule_files: [../../monitoring/alerts.yml]
tests:
  - name: an outage alerts through a change of state, and a short one does not
    interval: 1m
    input_series:
      - {series: 'pve_nfs_rdma_state{storage="long",state="hung"}', values: 0 1 1 0 0}
      - {series: 'pve_nfs_rdma_state{storage="long",state="stale"}', values: 0 0 0 1 1}
      - {series: 'pve_nfs_rdma_state{storage="short",state="hung"}', values: 0 0 1 1 0}
      - {series: 'pve_nfs_rdma_state{storage="well",state="ok"}', values: 1x4}
    promql_expr_test:
      - expr: &firing count by (alertname, storage) (ALERTS{alertstate="firing"})
        eval_time: 3m
        exp_samples:
          - {labels: '{alertname="NfsRdmaStorageDown",storage="long"}', value: 1}

  - name: faults alert by how much they harm guests
    interval: 1m
    input_series:
      - {series: 'pve_nfs_rdma_fault{storage="broken",fault="full"}', values: 1x3 stale}
      - {series: 'pve_nfs_rdma_fault{storage="broken",fault="read-only"}', values: _x4 1x1}
      - {series: 'pve_nfs_rdma_fault{storage="twin",fault="same-directory"}', values: 1x5}
      - {series: 'pve_nfs_rdma_fault{storage="loaded",fault="busy"}', values: 1x5}
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="NfsRdmaWritesFail",storage="broken"}', value: 1}
          - {labels: '{alertname="NfsRdmaStorageAtRisk",storage="twin"}', value: 1}

  - name: TCP alerts only where RDMA is wanted and the share is mounted
    interval: 1m
    input_series:
      - {series: 'pve_nfs_rdma_wants_rdma{storage="captured"}', values: 1x6}
      - {series: 'pve_nfs_rdma_mounted{storage="captured"}', values: 1x6}
      - {series: 'pve_nfs_rdma_on_rdma{storage="captured"}', values: 0x6}
      - {series: 'pve_nfs_rdma_wants_rdma{storage="chosen"}', values: 0x6}
      - {series: 'pve_nfs_rdma_mounted{storage="chosen"}', values: 1x6}
      - {series: 'pve_nfs_rdma_on_rdma{storage="chosen"}', values: 0x6}
      - {series: 'pve_nfs_rdma_wants_rdma{storage="absent"}', values: 1x6}
      - {series: 'pve_nfs_rdma_mounted{storage="absent"}', values: 0x6}
      - {series: 'pve_nfs_rdma_on_rdma{storage="absent"}', values: 0x6}
    promql_expr_test:
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="NfsRdmaOnTcp",storage="captured"}', value: 1}

  - name: lasting errors alert, and one restart of the server does not
    interval: 1m
    input_series:
      - {series: 'pve_nfs_rdma_connections{storage="flapping"}', values: 1x30}
      - {series: 'pve_nfs_rdma_connects_total{storage="flapping"}', values: 1+1x30}
      - {series: 'pve_nfs_rdma_bad_replies_total{storage="flapping"}', values: 0+1x30}
      - {series: 'pve_nfs_rdma_marshal_failures_total{storage="flapping"}', values: 0x30}
      - {series: 'pve_nfs_rdma_connections{storage="restarted"}', values: 4x30}
      - {series: 'pve_nfs_rdma_connects_total{storage="restarted"}', values: 4x22 40x7}
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="NfsRdmaReconnecting",storage="flapping"}', value: 1}
          - {labels: '{alertname="NfsRdmaTransportErrors",storage="flapping"}', value: 1}

  - name: neglect alerts
    interval: 1m
    input_series:
      - {series: 'pve_nfs_rdma_drift{storage="fast"}', values: 2x31}
      - {series: 'pve_nfs_rdma_state{storage="fast",state="degraded"}', values: 1x31}
      - {series: 'pve_nfs_rdma_keeper_running{storage="fast"}', values: 0x31}
      - {series: 'pve_nfs_rdma_available_bytes{storage="fast"}', values: 9x31}
      - {series: 'pve_nfs_rdma_size_bytes{storage="fast"}', values: 100x31}
      - {series: pve_nfs_rdma_checked_timestamp_seconds, values: 0x31}
    promql_expr_test:
      - expr: *firing
        eval_time: 31m
        exp_samples:
          - {labels: '{alertname="NfsRdmaDrift",storage="fast"}', value: 1}
          - {labels: '{alertname="NfsRdmaKeeperStopped",storage="fast"}', value: 1}
          - {labels: '{alertname="NfsRdmaAlmostFull",storage="fast"}', value: 1}
          - {labels: '{alertname="NfsRdmaMetricsOld"}', value: 1}

  - name: slow I/O alerts, unless there is hardly any
    interval: 1m
    input_series:
      - {series: 'pve_nfs_rdma_reads_total{storage="slow"}', values: 0+300x30}
      - {series: 'pve_nfs_rdma_read_node_seconds_total{storage="slow"}', values: 0+4x30}
      - {series: 'pve_nfs_rdma_read_server_seconds_total{storage="slow"}', values: 0+4x30}
      - {series: 'pve_nfs_rdma_writes_total{storage="slow"}', values: 0+300x30}
      - {series: 'pve_nfs_rdma_write_node_seconds_total{storage="slow"}', values: 0+4x30}
      - {series: 'pve_nfs_rdma_write_server_seconds_total{storage="slow"}', values: 0+4x30}
      - {series: 'pve_nfs_rdma_reads_total{storage="quick"}', values: 0+300x30}
      - {series: 'pve_nfs_rdma_read_node_seconds_total{storage="quick"}', values: 0+1x30}
      - {series: 'pve_nfs_rdma_read_server_seconds_total{storage="quick"}', values: 0+1x30}
      - {series: 'pve_nfs_rdma_writes_total{storage="quick"}', values: 0+300x30}
      - {series: 'pve_nfs_rdma_write_node_seconds_total{storage="quick"}', values: 0+1x30}
      - {series: 'pve_nfs_rdma_write_server_seconds_total{storage="quick"}', values: 0+1x30}
      - {series: 'pve_nfs_rdma_reads_total{storage="idle"}', values: 0+3x30}
      - {series: 'pve_nfs_rdma_read_node_seconds_total{storage="idle"}', values: 0+4x30}
      - {series: 'pve_nfs_rdma_read_server_seconds_total{storage="idle"}', values: 0+4x30}
      - {series: 'pve_nfs_rdma_writes_total{storage="idle"}', values: 0+3x30}
      - {series: 'pve_nfs_rdma_write_node_seconds_total{storage="idle"}', values: 0+4x30}
      - {series: 'pve_nfs_rdma_write_server_seconds_total{storage="idle"}', values: 0+4x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="NfsRdmaSlow",storage="slow"}', value: 1}

  - name: lost redundancy and flapping alert, and one failure with its return does not
    interval: 1m
    input_series:
      - {series: 'pve_nfs_rdma_standbys_ready{storage="alone"}', values: 1x20 0x10}
      - {series: 'pve_nfs_rdma_moves_total{storage="flapping"}', values: 0+0.2x30}
      - {series: 'pve_nfs_rdma_standbys_ready{storage="once"}', values: 1x10 0x3 1x17}
      - {series: 'pve_nfs_rdma_moves_total{storage="once"}', values: 0x10 1x6 2x14}
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="NfsRdmaNoStandby",storage="alone"}', value: 1}
          - {labels: '{alertname="NfsRdmaKeepsMoving",storage="flapping"}', value: 1}
