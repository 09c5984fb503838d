"""add and remove, against a real server over RDMA."""
import time

import pytest

from support.lab import IGNORES_NCONNECT

SOURCE = "192.0.2.1:/export/vm"
FAST = "/mnt/pve/fast"


def refused(node, *arguments, code):
    """Asserts that add fails in time, for that cause, and leaves the node as it was."""
    before = node.traces()
    start = time.monotonic()
    error = node.pnr("add", *arguments, "--json", status=1).json["error"]
    assert time.monotonic() - start < 30
    assert error["code"] == code and error["remedy"], error
    assert node.traces() == before
    return error


def test_add_is_on_rdma_and_repeatable_and_remove_undoes_it(lab):
    node, nas = lab.pve1, lab.nas
    node.run(f"mkdir -p {FAST}; echo forgotten >{FAST}/old")
    before = node.traces()
    assert node.pnr("add", "fast", SOURCE, "--dry-run", "--json").json["changed"]
    assert node.traces() == before

    added = node.pnr("add", "fast", SOURCE, "--content", "images,iso", "--verbose")
    assert "mount -t nfs -o proto=rdma" in added.err and "hides 1 local file" in added.err
    assert node.connections(FAST) == ["rdma"]
    node.run(f"echo hello >{FAST}/images/greeting")
    name = node.run("cat /etc/pve/pve-nfs-rdma/fast.generation").json["name"]
    assert nas.run("cd /export/vm; cat images/greeting; find . | sort").out.split() == [
        "hello", ".", "./.pve-nfs-rdma.fast", f"./.pve-nfs-rdma.fast/{name}", "./images",
        "./images/greeting", "./template", "./template/iso"]
    assert node.pnr("status", "--json").json["storages"][0]["transport"] == "rdma"

    stamps = f"stat -c '%i %z' /etc/fstab /etc/pve/storage.cfg {FAST} /var/lib/pve-nfs-rdma/fast " \
             "/etc/systemd/system/mnt-pve-fast.mount.d/*"
    written = node.run(stamps).out
    assert "unchanged" in node.pnr("add", "fast", SOURCE, "--content", "images,iso").out
    assert node.run(stamps).out == written

    node.start_guest(100, "fast:100/vm-100-disk-0.raw")
    assert "VM 100" in node.pnr("remove", "fast", status=1).err
    node.run(f"systemctl stop guest-100; rm /etc/pve/local/qemu-server/100.conf; "
             f"systemd-run -q -u holder --working-directory {FAST} sleep infinity")
    assert "(sleep)" in node.pnr("remove", "fast", status=1).err
    node.run(f"systemctl stop holder; mount -t tmpfs cover {FAST}")
    assert "cover mounted on" in node.pnr("remove", "fast", status=1).err
    node.run(f"umount {FAST}")

    nas.drop("everything")
    node.pnr("remove", "fast")
    assert node.traces() == before
    assert nas.read("/export/vm/images/greeting") == "hello\n"
    assert not node.pnr("remove", "fast", "--json").json["changed"]


def test_each_failure_is_named_and_leaves_nothing(lab):
    node, nas = lab.pve1, lab.nas
    nas.export("/export/closed", clients="192.0.2.99")
    nas.export("/export/squashed", "rw,root_squash")
    refused(node, "fast", SOURCE, "--port", 20050, code="no-listener")
    refused(node, "fast", "192.0.2.1:/export/closed", code="export-closed")
    refused(node, "fast", "192.0.2.1:/export/squashed", code="root-squashed")
    nas.run("chmod 777 /export/squashed")
    refused(node, "fast", "192.0.2.1:/export/squashed", "--format=subvol", code="root-squashed")
    nas.drop("jumbo")
    refused(node, "fast", SOURCE, code="large-frames-dropped")
    nas.heal()
    node.run("rdma link del rxe0")
    refused(node, "fast", SOURCE, code="no-adapter")

    fallen_back = node.pnr("add", "slow", SOURCE, "--transport", "prefer-rdma")
    assert "falling back to TCP" in fallen_back.err
    assert node.connections("/mnt/pve/slow") == ["tcp"]
    node.run("rdma link add rxe0 type rxe netdev eth1")
    nas.export("/export/other")
    added = node.pnr("add", "fast", "192.0.2.1:/export/other", "--json").json
    assert added["storage"]["version"] == "4.2" and node.connections(FAST) == ["rdma"]


@pytest.mark.long
def test_versions_connections_names_and_addresses(lab):
    node, nas = lab.pve1, lab.nas
    for export in ("/export/old", "/export/two words"):
        nas.export(export)
    nas.export("/export/isos", "ro")
    nas.run("ip address add 192.0.2.2/24 dev eth1")

    node.pnr("add", "old", "nas:/export/old/", "--nfs-version", 3, "--nconnect", 4)
    assert node.connections("/mnt/pve/old") == ["rdma"] * 4
    added = node.pnr("add", "fast", SOURCE, "--nconnect", 4)
    assert node.connections(FAST) == ["rdma"] * (1 if IGNORES_NCONNECT else 4)
    assert ("ignores nconnect" in added.err) == IGNORES_NCONNECT
    error = refused(node, "words", "192.0.2.1:/export/two words", "--nconnect", 2,
                    code="nconnect-conflict")
    assert "'fast'" in error["cause"]
    refused(node, "twin", "192.0.2.2:/export/vm", code="folder-in-use")

    node.pnr("add", "words", "192.0.2.2:/export/two words")
    refused(node, "isos", "192.0.2.1:/export/isos", code="read-only")
    node.pnr("add", "isos", "192.0.2.2:/export/isos", "--content", "iso,vztmpl")
    assert "\tcreate-subdirs 0\n" in node.read("/etc/pve/storage.cfg")
    report = node.pnr("status", "--json", status=int(IGNORES_NCONNECT)).json
    assert {entry["id"]: (entry["transport"], entry["version"], entry["address"])
            for entry in report["storages"]} == {
        "old": ("rdma", "3", "192.0.2.1"), "fast": ("rdma", "4.2", "192.0.2.1"),
        "words": ("rdma", "4.2", "192.0.2.2"), "isos": ("rdma", "4.2", "192.0.2.2")}
    node.pnr("remove", "words")


def test_changes_remount_an_idle_share_and_wait_on_a_busy_one(lab):
    node, nas = lab.pve1, lab.nas
    nas.export("/export/typo")
    nas.run("ip address add 192.0.2.2/24 dev eth1")
    node.pnr("add", "fast", SOURCE)
    refused(node, "fast", "192.0.2.1:/export/typo", code="wrong-share")
    assert node.status("fast")["state"] == "ok"

    node.start_guest(100, "fast:100/vm-100-disk-0.raw")
    refused(node, "fast", "192.0.2.1:/export/typo", code="wrong-share")
    busy = node.pnr("add", "fast", "192.0.2.2:/export/vm", "--options", "noatime", "--json").json
    assert busy["changed"] and busy["pending"] and busy["guests_to_move"] == [100]
    status = node.status("fast")
    assert (status["fault"], status["address"], status["linked"]) == ("pending", "192.0.2.1", True)

    node.stop_guest(100)
    assert not node.pnr("add", "fast", "--json").json["pending"]
    status = node.status("fast")
    assert (status["state"], status["address"], status["drift"]) == ("ok", "192.0.2.2", [])
    assert "noatime" in node.run(f"findmnt -no OPTIONS {FAST}").out


@pytest.mark.long
def test_killed_again_and_again_add_and_remove_still_finish(lab):
    node = lab.pve1
    node.run("mkdir /mnt/pve")
    before = node.traces()

    def kill_at_line(number, command):
        """Each step is announced by a line on stderr."""
        node.run(f"strace -o /dev/null --inject=write:signal=KILL:when={number} -P /run/steps "
                 f"pve-nfs-rdma {command} 2>/run/steps || test $? = 137")

    for number in (4, 3, 4, 5):
        kill_at_line(number, f"add fast {SOURCE}")
    assert node.connections(FAST) == ["rdma"] and "fast" not in node.read("/etc/pve/storage.cfg")
    node.pnr("add", "fast", SOURCE)
    assert node.pnr("status", "--json").json["storages"][0]["registered"]

    for number in (2, 3, 2, 2, 3):
        kill_at_line(number, "remove fast")
    assert node.connections(FAST) == [] and "fast" in node.read("/etc/pve/storage.cfg")
    node.pnr("remove", "fast")
    assert node.traces() == before
