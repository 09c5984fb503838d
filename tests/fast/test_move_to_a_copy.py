"""After a move to a copy, the old data is inactive on every node, whatever that was doing."""
import errno
import json
import shutil

import pytest

from support.cluster import FAST, add_everywhere, line_of, listed, set_, settle
from support.data import (active_on, copy_of, generation, hurry, names_in, reinstall, replicate,
                          start_guest, wait_until_active)
from support.fast import wait_for
from support.verdicts import all_agree, keepers_verdict


@pytest.fixture
def nodes(cluster, export):
    add_everywhere(cluster, "fast", export)
    return cluster.members


@pytest.fixture
def copy(cluster, nodes, export):
    return copy_of(cluster, export)


def move(copy, *more):
    return "set", "fast", copy.source, "--accept-share", *more


def test_it_waits_for_guests_but_not_for_a_node_that_is_busy(cluster, nodes, export, copy):
    one, two = nodes
    start_guest(two)
    first = generation(cluster)
    error = one.refuses(*move(copy), code="in-use")
    assert "VM 100 on pve2" in error["cause"] and "migrat" not in error["remedy"]
    assert "must move together" in two.refuses("add", *move(copy)[1:], code="wrong-share")["cause"]
    assert generation(cluster) == first and "wrong-export" not in one.journal()

    # A guest that is starting has no process yet, but its task holds this lock.
    two.stop_guest(100)
    two.run("mkdir -p /run/lock/qemu-server; systemd-run -q -u start --service-type=exec "
            "flock /run/lock/qemu-server/lock-100.conf sleep infinity")
    assert "VM 100 on pve2" in one.refuses(*move(copy), code="in-use")["cause"]
    two.run(f"systemctl stop start; systemd-run -q -u holder --working-directory {FAST} sleep inf")

    rows = set_(one, *move(copy)[1:])[1]
    assert (rows["pve1"]["sync"], rows["pve2"]["sync"]) == ("applied", "pending")
    assert (active_on(one), active_on(two)) == (copy.directory, None)
    assert generation(cluster)["number"] > first["number"]
    assert (names_in(export), names_in(copy)) == ([], [generation(cluster)["name"]])
    status, _ = all_agree(two, "fast", "wrong-export", "wrong-export", "mounted|answer")
    said = json.dumps(status) + two.pnr("doctor", status=1).out + one.pnr("list").out
    assert "migrat" not in said

    # Neither a stop of the keeper, nor add, nor replication to the old server brings it back.
    replicate(copy, export)
    hurry(two)
    two.stop_keeper("fast")
    assert active_on(two) is None
    two.pnr("add", "fast", status=None)
    hurry(two)
    assert active_on(two) is None

    two.run("systemctl stop holder")
    wait_until_active(copy.directory, one, two)
    assert not one.pnr(*move(copy), "--json").json["changed"]


def test_a_node_that_cannot_confirm_refuses_it(cluster, nodes, export, copy):
    one, two = nodes
    two.stop_keeper("fast")
    assert "pve2" in one.refuses(*move(copy), code="node-unreachable")["cause"]

    start_guest(two)
    two.power_off()
    cluster.announce(offline=[two])
    error = one.refuses(*move(copy), code="node-offline")
    assert "pve2" in error["cause"] and "VM 100" in error["cause"]
    assert "--offline-guests-stopped" in error["remedy"] and active_on(one) == export.directory
    assert "pve2" in one.pnr(*move(copy, "--offline-guests-stopped")).err
    assert active_on(one) == copy.directory


def test_a_node_that_was_off_and_gets_quorum_late(cluster, nodes, export, copy):
    one, two = nodes
    start_guest(two)
    two.shut_down()
    cluster.announce(offline=[two])
    export.errors = {"rmdir": errno.EIO}  # so the old data keeps its name
    one.pnr(*move(copy))

    cluster.announce()
    two.quorate = False
    two.power_on()
    wait_for(lambda: keepers_verdict(two, "fast") == ("wrong-export", "unproven"))
    assert "no quorum" in two.status("fast")["cause"] and two.nfs_mounts() == {FAST: export.source}
    assert active_on(two) is None and two.boot_state() == "starting"

    two.quorate = True
    wait_for(lambda: active_on(two) or two.boot_state() != "starting", 90, "the boot")
    assert active_on(two) == copy.directory
    two.wait_for_boot()
    assert copy.source in two.read("/var/log/mounts-at-guests-start")


def test_a_restored_etc_pve_takes_no_node_back(cluster, nodes, export, copy, tmp_path):
    one, two = nodes
    files = cluster.etc_pve / "pve-nfs-rdma"
    shutil.copytree(files, tmp_path / "backup")
    export.errors = {"rmdir": errno.EIO}  # so the old data keeps its name
    one.pnr(*move(copy))
    export.heal()
    moved = generation(cluster)

    shutil.copytree(tmp_path / "backup", files, dirs_exist_ok=True)
    wait_for(lambda: hurry(one, two) or generation(cluster) == moved, what="the generation")
    assert active_on(one) == active_on(two) == copy.directory
    assert [row["sync"] for row in listed(one).values()] == ["failed"] * 2
    advised = listed(one)["pve1"]["error"]["remedy"].split("'")[1]
    assert advised == f"pve-nfs-rdma set fast {copy.source}"

    reinstall(two)
    settle(two)
    assert active_on(two) is None and line_of(two) == ""

    # The old server has become a replica of the new one, and nobody is there to tell.
    replicate(copy, export)
    one.shut_down()
    cluster.announce(offline=[one])
    two.refuses("add", "fast", code="wrong-share")
    two.run(advised, timeout=200)
    assert active_on(two) == copy.directory


def test_in_an_outage_only_the_flag_accepts_a_replica(cluster, nodes, export, copy):
    one, two = nodes
    export.hang(probe_answers=True)
    for node in nodes:
        node.wait_for_keeper("fast", "fast is hung")
    error = one.pnr("set", "fast", copy.source, "--json", status=1, timeout=120).json["error"]
    assert error["code"] == "wrong-share" and "does not work on pve1, pve2" in error["cause"]

    one.run(error["remedy"].split("run '")[1][:-1], timeout=300)
    wait_until_active(copy.directory, one, two)
    export.heal()
    hurry(one, two)
    assert active_on(one) == active_on(two) == copy.directory


def test_a_move_that_is_killed_gives_the_storage_back_and_can_be_repeated(cluster, nodes, export,
                                                                          copy):
    one, two = nodes
    job = one.start_pnr(*move(copy))
    wait_for(lambda: active_on(two) is None, 60, "the stop")
    job.signal(9)
    job.wait(status=-9)
    # Its challenge would stand for a minute and a half, or until its node goes.
    cluster.announce(offline=[one])
    wait_until_active(export.directory, two)
    cluster.announce()
    set_(one, *move(copy)[1:])
    assert active_on(one) == active_on(two) == copy.directory


def test_a_dry_run_and_a_storage_inside_the_share(cluster, nodes, export, copy):
    one, two = nodes
    start_guest(two)
    said = one.pnr(*move(copy, "--dry-run")).err
    assert "cannot tell whether" in said and "shut down first: VM 100" in said
    two.stop_guest(100)

    with open(cluster.etc_pve / "storage.cfg", "a") as config:
        config.write(f"dir: sub\n\tpath {FAST}/sub\n\tshared 1\n\tis_mountpoint {FAST}\n\n")
    error = one.refuses(*move(copy), code="in-use")
    assert "'sub'" in error["cause"]
    one.run(error["remedy"].split("'")[1])

    # This node has lost only its quorum, and the old data keeps its name.
    two.quorate, export.errors = False, {"rmdir": errno.EIO}
    cluster.announce(offline=[two])
    one.pnr(*move(copy, "--offline-guests-stopped"))
    two.run("systemctl stop pve-nfs-rdma-sync")
    cluster.announce()
    two.quorate = True
    wait_for(lambda: active_on(two) is None, 10, "the end of the old data")

    # The new server takes over the old one's address.
    export.heal()
    export.replace(copy.directory)
    one.pnr("set", "fast", export.source, "--wait", 0)
    assert generation(cluster).items() >= {"source": export.source, "former-source": ""}.items()
