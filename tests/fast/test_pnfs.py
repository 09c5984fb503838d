"""With pNFS, the mount's own connections do not tell how its data travels."""


def test_add_and_status_say_so(node, export):
    assert "pNFS" not in node.add("fast", export).out
    assert "pnfs" not in node.status("fast")

    export.pnfs = "LAYOUT_NFSV4_1_FILES"
    assert "with pNFS" in node.add("fast", export).out
    assert node.status("fast")["pnfs"]
    assert " tcp+pnfs " in node.pnr("status").out
    metrics = node.pnr("status", "--output-format", "prometheus").out
    assert 'pve_nfs_rdma_pnfs{storage="fast"} 1\n' in metrics
