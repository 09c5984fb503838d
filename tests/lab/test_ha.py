"""A node that alone is cut off gives its HA guests away, and none of their old writes lands."""
import time

import pytest

from support.fast import wait_for
from support.ha import Guests, Ha
from support.paths import A, FENCED, QemuDisk

DISK = "/mnt/pve/fast/images/100/vm-100-disk-0.qcow2"
# On the next node, it takes the next clusters for other blocks.
GOES_ON = (f"qemu-img check -q -r leaks {DISK}; qemu-io -t none -c 'write -P 7 512M 256k' {DISK} "
           "&& touch /run/goes-on; exec sleep infinity")
HANDOVER = "/run/pve-nfs-rdma/fast.handover"


def prepare(lab):
    node, nas = lab.pve1, lab.nas
    node.pnr("add", "fast", f"{A}:/export/vm", "--all-nodes", "--abandon-after", 30)
    node.write("/etc/pve-nfs-rdma/notify.d/note", '#!/bin/sh\necho "$*" >>/run/told\n', mode="755")
    node.wait_until("test -e /run/pve-nfs-rdma/.answered.*")
    disk = QemuDisk(node, nas, 100)
    ha = Ha(lab.etc_pve, ["pve1", "pve2"], Guests(lab.nodes, GOES_ON))
    ha.add(100, "pve1")
    return disk, ha


def cut_off(nas, node):
    nas.run("nft 'flush ruleset; table ip fault { chain in { type filter hook input priority 0; "
            f"ip saddr {node.address} drop; }}; }}'")


def await_return(lab, disk):
    """Until the node has a fresh mount, on which the kernel has had its chance to send."""
    lab.pve2.wait_until("test -e /run/goes-on", 90)
    before = lab.nas.run("sha256sum /export/vm/images/100/*").out
    lab.nas.heal()
    lab.pve1.wait_until("test -L /var/lib/pve-nfs-rdma/fast && pve-nfs-rdma status fast", 120)
    assert not lab.pve1.succeeds(FENCED)
    assert lab.nas.run("sha256sum /export/vm/images/100/*").out == before
    disk.verify_on_server()


def test_a_guest_outlives_the_loss_of_its_nodes_storage(cluster):
    node, nas = cluster.pve1, cluster.nas
    disk, ha = prepare(cluster)
    node.start_guest(101, "fast:101/disk.raw", "exec sleep infinity 3>/mnt/pve/fast/idle")
    node.start_guest(102, "local:102/disk.raw")
    ha.add(102, "pve1")
    with ha.at_work():
        cut_off(nas, node)
        began = time.monotonic()
        node.wait_until("pve-nfs-rdma status fast --timeout 1 | grep 'ha: .* s left to return'", 30)
        node.wait_until("grep 'HA is to start VM 100 on pve2' /run/told", 120)
        assert time.monotonic() - began > 30
        print(f"HA had the guest after {time.monotonic() - began:.0f} s")
        assert "it has stopped VM 100, VM 101" in node.read("/run/told")
        await_return(cluster, disk)
        assert ha.commands == ["relocate vm:100 pve2"] and not ha.guests.stopped_by_ha
        assert [ha.guests.is_running("pve1", vmid) for vmid in (100, 101, 102)] == [
            False, False, True]
    assert node.status("fast")["handover"] is None
    QemuDisk(node, nas, 103).finish()


@pytest.mark.long
@pytest.mark.parametrize("link_returns", [False, True])
def test_the_keeper_is_killed_while_it_abandons(cluster, link_returns):
    """
    The kill comes as soon as the hold says so, and once more when the guest has ended. A program
    that is no guest keeps the old mount, which must not hold up the guest.
    """
    node, nas = cluster.pve1, cluster.nas
    disk, ha = prepare(cluster)
    changed = node.pnr("set", "fast", "--abandon-after", 31, "--json").json
    assert [each["sync"] for each in changed["nodes"]] == ["applied"] * 2
    node.run("systemd-run -q -u holder -p WorkingDirectory=/mnt/pve/fast sleep infinity")
    kill = "systemctl kill --signal KILL pve-nfs-rdma@fast"
    with ha.at_work():
        cut_off(nas, node)
        node.run("until grep -qs '\"phase\": \"abandoned\"' /run/pve-nfs-rdma/fast.hold; "
                 f"do :; done; {kill}", timeout=120)
        if link_returns:
            nas.heal()
        node.wait_until(f"grep has_stopped {HANDOVER} || grep 'has stopped' /run/told", 60)
        node.run(kill)
        if not link_returns:
            cluster.pve2.wait_until("test -e /run/goes-on", 90)
        found, = [check for check in node.pnr("doctor", "--json", status=1).json["checks"]
                  if "it has been abandoned" in (check["seen"] or "")]
        assert "in use by" in found["seen"] and "end what still uses it" in found["remedy"]
        node.run("systemctl stop holder")
        if link_returns:
            for each in cluster.nodes:
                each.wait_until("pve-nfs-rdma status fast", 120)
            wait_for(lambda: any(each.succeeds("test -e /run/goes-on") for each in cluster.nodes),
                     90)
            disk.verify_on_server()
        else:
            await_return(cluster, disk)
