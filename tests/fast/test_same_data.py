"""What must go on working although every new source is proven, and what else keeps data apart."""
import copy
import json
import shutil
import time

import pytest

from support import plugin
from support.cluster import FAST, SYNC, add_everywhere, line_of, listed, set_, settle, wait_for_sync
from support.data import (active_on, copy_of, generation, hurry, names_in, point_fstab_at,
                          reinstall, start_guest, wait_until_active)
from support.fast import wait_for
from support.promises import broken_promises, golden
from support.verdicts import all_agree, keepers_verdict


@pytest.fixture
def nodes(cluster, export):
    add_everywhere(cluster, "fast", export)
    return cluster.members


def second_address(lab, export):
    return f"{lab.nas.second_address}:{export.path}"


def test_a_healthy_cluster_boots_without_a_challenge_also_on_a_full_share(cluster, nodes, export):
    first = generation(cluster)
    assert "wrong-export" not in "".join(node.journal() for node in nodes)
    export.full = True
    for node in nodes:
        node.shut_down()
    export.log.clear()
    for node in nodes:
        node.power_on()
    for node in nodes:
        node.wait_for_boot()
        assert active_on(node) == export.directory and "wrong-export" not in node.journal()
    assert generation(cluster) == first and not export.operations("mkdir", "setattr")

    # An address that is new to a node is proven even there.
    two = nodes[1]
    two.run(f"systemctl stop {SYNC}")
    point_fstab_at(two, second_address(cluster, export))
    two.wait_until(f"umount {FAST}")
    wait_for(lambda: two.nfs_mounts() == {FAST: second_address(cluster, export)})
    wait_until_active(export.directory, two)


def test_the_time_without_quorum_counts_against_no_wait(node, export):
    node.add("fast", export, "--boot-wait", 1)
    node.shut_down()
    node.quorate = False
    node.power_on()
    wait_for(lambda: keepers_verdict(node, "fast") == ("wrong-export", "unproven"))
    time.sleep(3)
    assert node.boot_state() == "starting" and active_on(node) is None and node.nfs_mounts()

    node.quorate = True
    node.wait_for_boot()
    assert active_on(node) == export.directory and len(export.mounts) == 2

    node.quorate = False
    hurry(node)
    node.run("systemctl restart pve-nfs-rdma@fast")
    export.make_stale()
    wait_for(lambda: len(export.mounts) == 3 and active_on(node), what="a mount without quorum")


def test_a_node_with_a_direct_cable_vouches_for_a_new_address(cluster, nodes, export):
    one, two = nodes
    direct = cluster.nas.export("/export/direct", export.directory)
    two.pnr("add", "fast", direct.source)
    start_guest(two)
    first = generation(cluster)
    export.hang(probe_answers=True)
    one.wait_for_keeper("fast", "fast is hung")

    moved = cluster.nas.export("/export/moved", export.directory)
    assert set_(one, "fast", moved.source)[1]["pve1"]["sync"] == "applied"
    assert one.nfs_mounts() == {FAST: moved.source} and generation(cluster)["name"] == first["name"]
    assert active_on(one) == active_on(two) == export.directory
    assert "wrong-export" not in two.journal()


def test_after_a_cold_start_a_name_that_leads_elsewhere_holds_for_one_side_only(cluster, export):
    one, two = cluster.members
    one.pnr("add", "fast", f"nas:{export.path}", "--transport", "tcp", "--all-nodes")
    wait_for(lambda: hurry(one, two) or listed(one)["pve2"]["state"] == "ok")
    replica = cluster.nas.elsewhere[cluster.nas.second_address, export.path] = copy_of(cluster,
                                                                                       export)
    two.run(f"sed -i 's/^{cluster.nas.address} /{cluster.nas.second_address} /' /etc/hosts")
    two.reboot()
    wait_for(lambda: "it is a copy" in two.status("fast")["cause"], 60, "the refusal")
    all_agree(two, "fast", "wrong-export", "unproven", "answer")

    for node in (one, two):
        node.shut_down()
    cluster.announce(offline=[one])
    two.power_on()
    wait_until_active(replica.directory, two)
    cluster.announce()
    one.power_on()
    wait_for(lambda: keepers_verdict(one, "fast") == ("wrong-export", "wrong-export"), 60)
    assert (active_on(one), active_on(two)) == (None, replica.directory)


def test_an_edit_of_the_source_is_taken_back_only_onto_the_same_data(lab, node, export):
    node.add("fast", export)
    node.pnr("set", "fast")
    line, replica = line_of(node), copy_of(lab, export)
    point_fstab_at(node, replica.source)
    settle(node)
    row = listed(node)["pve1"]
    assert row["sync"] == "failed" and replica.source in line_of(node)

    node.wait_until(f"umount {FAST}")
    wait_for(lambda: "nobody can tell" in node.status("fast")["cause"], 60, "the refusal")
    settle(node)
    assert active_on(node) is None and replica.source in line_of(node)

    back, accept = row["error"]["remedy"].split("run '")[1:]
    node.run(back.partition("'")[0])
    assert line_of(node) == line and active_on(node) == export.directory
    point_fstab_at(node, replica.source)
    node.run(accept[:-1], timeout=120)
    wait_until_active(replica.directory, node)


def test_no_stop_of_the_keeper_restores_a_link_that_went_for_wrong_data(node, export):
    node.add("fast", export)
    hurry(node)
    disk = export.replace()
    node.wait_for_keeper("fast", "fast is wrong-export")
    node.stop_keeper("*")
    assert not node.is_guarded("fast")

    export.mount_error = "Connection refused"
    node.reboot()
    wait_for(lambda: keepers_verdict(node, "fast")[0] == "unmounted", what="a try to mount")
    node.stop_keeper("*")
    assert not node.is_guarded("fast")

    export.heal()
    export.replace(disk)
    node.run("systemctl start pve-nfs-rdma@fast")
    wait_until_active(disk, node)


def test_two_installations_on_one_export_leave_each_other_alone(stopped_lab, export):
    lab, old, new = stopped_lab, stopped_lab.pve1, stopped_lab.pve2
    new.lab = apart = copy.copy(lab)
    apart.etc_pve, apart.members = lab.folder / "other-etc-pve", []
    shutil.copytree(lab.etc_pve, apart.etc_pve)
    apart.start([new])
    lab.start([old])
    for node in (old, new):
        node.add("fast", export, "--content", "backup")
    assert sorted(names_in(export)) == sorted(generation(each)["name"] for each in (lab, apart))

    old.pnr("remove", "fast")
    assert names_in(export) == [generation(apart)["name"]]
    assert not (lab.etc_pve / "pve-nfs-rdma/fast.generation").exists()
    new.reboot()
    new.wait_for_boot()
    assert active_on(new) == export.directory

    # An installation of an earlier release has only the directory itself.
    new.pnr("remove", "fast")
    assert names_in(export) == []


def test_a_node_that_joins_must_prove_what_it_brings(stopped_lab, export):
    lab, one, two = stopped_lab, stopped_lab.pve1, stopped_lab.pve2
    two.lab = apart = copy.copy(lab)
    apart.etc_pve, apart.members = lab.folder / "other-etc-pve", []
    shutil.copytree(lab.etc_pve, apart.etc_pve)
    lab.start([one])
    one.add("fast", export)
    apart.start([two])
    two.add("fast", copy_of(lab, export))
    hurry(two)
    first = generation(lab)

    two.quorate = False
    hurry(two)
    two.run("systemctl stop pve-nfs-rdma-sync")
    two.lab = lab
    lab.members.append(two)
    shutil.copytree(apart.etc_pve / "nodes/pve2", lab.etc_pve / "nodes/pve2")
    lab.announce()
    two.quorate = True
    wait_for(lambda: "it is a copy" in (two.status("fast")["cause"] or ""), 60, "the refusal")
    assert (active_on(one), active_on(two)) == (export.directory, None)
    assert generation(lab) == first
    two.run("systemctl start pve-nfs-rdma-sync")
    wait_for(lambda: active_on(two) == export.directory, 60, "the cluster's data")


def test_a_report_counts_only_for_the_installation_that_wrote_it(cluster, nodes):
    one, two = nodes
    key = cluster.etc_pve / "nodes/pve2/ssh_known_hosts"
    key.write_text("pve2 ssh-rsa first\n")
    for node in nodes:
        plugin.install(node)
    wait_for_sync(one, two, "applied")
    report = cluster.etc_pve / "nodes/pve2/pve-nfs-rdma.json"
    wait_for(lambda: "installation" in report.read_text())

    reinstall(two, product=False)
    key.write_text("pve2 ssh-rsa second\n")
    assert (listed(one)["pve2"]["sync"], listed(one)["pve2"]["state"]) == ("unknown", None)
    assert "pve2" in one.refuses("set", "fast", "--type", "nfsrdma", code="no-plugin")["cause"]

    # Proxmox VE before 8.2 publishes no such key, but a node is deleted before it is replaced.
    cluster.members.remove(two)
    cluster.announce()
    settle(one)
    assert not report.exists() and (cluster.etc_pve / "nodes/pve1/pve-nfs-rdma.json").exists()


def test_the_records_are_written_and_read_as_pinned(lab, node, export):
    pinned, record = golden("generation.json"), node.folder / "root" / "var/lib/pve-nfs-rdma"
    node.add("fast", export)
    hurry(node)
    found = {"cluster": generation(lab),
             "node": json.loads((record / ".fast.generation").read_text())}
    for each in found.values():
        each.update(name=pinned["cluster"]["name"], number=pinned["cluster"]["number"])
    assert broken_promises(pinned, found) == []

    node.shut_down()
    marker = export.directory / ".pve-nfs-rdma.fast"
    (marker / generation(lab)["name"]).rename(marker / pinned["cluster"]["name"])
    (lab.etc_pve / "pve-nfs-rdma/fast.generation").write_text("damaged")
    (record / ".fast.generation").write_text(json.dumps(pinned["node"]))
    export.log.clear()
    node.power_on()
    node.wait_for_boot()
    assert active_on(node) == export.directory and not export.operations("mkdir")
    assert generation(lab) == pinned["cluster"]


def test_a_storage_that_becomes_shared_is_proven_on_every_node(cluster, export):
    one, two = cluster.members
    for node in (one, two):
        node.add("fast", export)
    one.run("pvesm set fast --shared 0")
    hurry(one, two)
    replica = copy_of(cluster, export)
    two.add("fast", replica, "--accept-share")
    assert (active_on(one), active_on(two)) == (export.directory, replica.directory)

    # Its exception does not make the copy the cluster's data, even if that node is the first.
    one.shut_down()
    cluster.announce(offline=[one])
    two.run("pvesm set fast --shared 1")
    two.wait_for_keeper("fast", "nobody can tell it from a copy")
    assert not active_on(two)

    cluster.announce()
    one.power_on()
    one.wait_for_boot()
    wait_for(lambda: hurry(one, two) or "it is a copy" in (two.status("fast")["cause"] or ""), 90)
    assert (active_on(one), active_on(two)) == (export.directory, None)
