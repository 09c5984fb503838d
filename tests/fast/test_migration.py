"""Storages of earlier releases get their generation with guests running."""
import pytest

from support.cluster import FAST, listed, set_, settle
from support.data import (active_on, copy_of, generation, hurry, names_in, start_guest, upgrade,
                          wait_until_active)
from support.fast import released_product, wait_for
from support.verdicts import keepers_verdict


def start_on(release, lab, export):
    lab.start([lab.pve1, lab.pve2], released_product(release))
    lab.pve1.add("fast", export, "--all-nodes")
    for node in lab.members:
        node.check_now("fast")
        node.wait_until("ls /var/lib/pve-nfs-rdma/.fast.marked")
    return lab.members


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_nothing_is_remounted_and_no_link_goes(stopped_lab, export, release):
    lab = stopped_lab
    one, two = nodes = start_on(release, lab, export)
    for vmid, node in enumerate(nodes, 100):
        start_guest(node, vmid)
    links = [node.run("stat -c '%i %z' /var/lib/pve-nfs-rdma/fast").out for node in nodes]

    export.full = True
    upgrade(one)
    wait_for(lambda: export.operations("mkdir")[-1].path.startswith("/.pve-nfs-rdma.fast/"))
    assert names_in(export) == []
    export.full = False
    wait_for(lambda: hurry(one) or names_in(export), what="the generation")

    one.stop_guest(100)
    error = one.refuses("set", "fast", copy_of(lab, export).source, "--accept-share",
                        code="node-unreachable")
    assert "pve2" in error["cause"]

    two.quorate = False
    upgrade(two)
    hurry(two)
    two.quorate = True
    two.wait_until(f"grep {generation(lab)['name']} /var/lib/pve-nfs-rdma/.fast.generation")
    hurry(one, two)
    assert names_in(export) == [generation(lab)["name"]] and len(export.mounts) == 2
    assert [node.run("stat -c '%i %z' /var/lib/pve-nfs-rdma/fast").out for node in nodes] == links
    assert all(node.status("fast")["state"] == "ok" for node in nodes)


@pytest.mark.parametrize("is_replicated", [False, True])
def test_nodes_that_differ_already_are_a_failure_without_a_winner(stopped_lab, export,
                                                                  is_replicated):
    lab = stopped_lab
    one, two = nodes = start_on("0.2.0", lab, export)
    start_guest(two, 101)
    copy = copy_of(lab, export)
    assert set_(one, "fast", copy.source, "--accept-share")[1]["pve2"]["sync"] == "pending"
    start_guest(one, 100)

    if is_replicated:
        upgrade(two)
        wait_for(lambda: names_in(export), what="the generation")
        (copy.directory / ".pve-nfs-rdma.fast" / names_in(export)[0]).mkdir()
    for node in nodes:
        upgrade(node)
    for node in nodes:
        wait_for(lambda: keepers_verdict(node, "fast") == ("wrong-export", "nodes-differ"), 60)
        status = node.pnr("status", "fast", "--json", status=1).json["storages"][0]
        assert "pve1 (VM 100)" in status["cause"] and "pve2 (VM 101)" in status["cause"]
        assert "migrat" not in status["remedy"] and active_on(node) is None

    two.stop_guest(101)
    settle(two)
    hurry(one, two)
    assert two.nfs_mounts() == {FAST: export.source} and listed(one)["pve2"]["sync"] == "failed"
    one.refuses("add", "fast", code="wrong-share")
    one.refuses("set", "fast", export.source, "--accept-share", code="in-use")
    one.stop_guest(100)
    set_(one, "fast", export.source, "--accept-share")
    wait_until_active(export.directory, one, two)
