"""No write of a guest that has been on another node reaches the server."""
import time

import pytest

from support.advice import command_in
from support.lab import IGNORES_NCONNECT, OPEN_EXPORT
from support.paths import (A, B, FENCED, Disks, QemuDisk, await_states,
                           await_takeover, cut, destinations, join_twice, move_guest)
from support.programs import TOP

KEEPER = "pve-nfs-rdma@fast"
KEEPERS = f"{KEEPER} pve-nfs-rdma@spare"
LINK = "/var/lib/pve-nfs-rdma/fast"
BUFFERED = "images/101/vm-101-disk-0.raw"
LOOPED = "images/102/vm-102-disk-0.raw"
SLOW_PATH = f"""tc qdisc add dev eth1 root handle 1: prio bands 4
tc qdisc add dev eth1 parent 1:4 netem delay 150ms
tc filter add dev eth1 parent 1: protocol ip u32 match ip src {A}/32 flowid 1:4"""
IDLE_CONNECTIONS = f"""python3 -c 'import socket, time
held = [socket.create_connection(("{A}", 2049)) for _ in range(80)]; time.sleep(2)'"""
# The kernel tries to reconnect every 3 s.
CHANCE_TO_RECONNECT = 4


def refusal(node, *arguments):
    return node.pnr(*arguments, "--json", status=1).json["error"]["code"]


def start_buffered_guest(node, storage):
    """Like an EFI disk: its writes stay in this node's memory until the kernel sends them."""
    path = f"/mnt/pve/{storage}/{BUFFERED}"
    node.run(f"mkdir -p $(dirname {path})")
    node.start_guest(101, f"{storage}:101/vm-101-disk-0.raw",
                     f"exec >{path}; while date +%N; do sleep 0.5; done")
    node.wait_until(f"test -s {path}")


def kill_guests(node, *vmids):
    node.run("systemctl kill --signal KILL " + " ".join(f"guest-{vmid}" for vmid in vmids))


def await_fault(node, storage, fault):
    node.wait_until(f"""grep '"fault": "{fault}"' /run/pve-nfs-rdma/{storage}.keeper""", 60)


def await_path(node):
    node.wait_until("""grep '"has_path": true' /run/pve-nfs-rdma/fast.hold""", 30)
    time.sleep(CHANCE_TO_RECONNECT)


def await_health(node):
    node.wait_until(f"test -L {LINK} && ! ls /run/pve-nfs-rdma/*.hold && pve-nfs-rdma status")
    assert not node.succeeds(FENCED)


def a_path_that_works_is_left_alone(node, nas):
    assert refusal(node, "abandon", "fast") == "not-cut-off"
    assert refusal(node, "release", "fast") == "nothing-held"
    node.wait_until("test -e /run/pve-nfs-rdma/.answered.*")
    watcher = node.run("pgrep -x pnr-path").out
    assert len(watcher.split()) == 1
    nas.run(IDLE_CONNECTIONS)
    assert node.run("pgrep -x pnr-path").out == watcher

    nas.run(f"systemd-run -q rping -s -P -a {A} -p 7777; {SLOW_PATH}")
    time.sleep(1)
    node.run(f"for try in 1 2 3 4; do timeout 20 rping -c -a {A} -p 7777 -C 1; done")
    nas.run("tc qdisc del dev eth1 root")
    assert node.status("fast")["takeover"] is None


def nobody_with_pending_writes_leaves(node, nas, disk):
    """VM 101 is stopped and stays, and VM 103 leaves with nothing to write."""
    node.start_guest(103, "spare:103/disk.raw", "exec sleep infinity 3>/mnt/pve/spare/idle")
    start_buffered_guest(node, "fast")
    cut(nas, A)
    await_takeover(node, "fast", "safe")
    status = node.status("fast")
    assert (status["fault"], status["linked"]) == ("hung", False)
    assert "may be stopped here and started on another node" in status["remedy"]
    kill_guests(node, 101, 103)
    move_guest(node, 103, "pve2")
    nas.heal()
    disk.await_progress()
    await_health(node)
    assert "held back, as" not in node.run(f"journalctl -u {KEEPER}").out


def checksums(nas):
    return nas.run("sha256sum /export/*/images/10[012]/*").out


def guests_leave(node, nas, disk):
    """VM 100 is killed first. The other two only have their configuration moved, as by hand."""
    node.wait_until("! systemctl is-active guest-101")
    start_buffered_guest(node, "spare")
    node.run(f"start-container 102 fast:102/vm-102-disk-0.raw /mnt/pve/fast/{LOOPED}")
    cut(nas, A, only_rdma=True)
    await_takeover(node, "spare", "safe")
    kill_guests(node, 100)
    node.run(f"systemctl kill --signal KILL {KEEPERS}; {FENCED}")
    for vmid in 100, 101, 102:
        move_guest(node, vmid, "pve2")
    disk.run_on_server()
    nas.run(f"echo elsewhere | tee /export/spare/{BUFFERED} >/export/vm/{LOOPED}")
    before = checksums(nas)
    await_fault(node, "fast", "writes-held")
    assert refusal(node, "release", "fast") == "hung"
    node.run(f"systemctl restart {KEEPERS}")
    nas.heal()
    await_path(node)
    status = node.status("fast")
    assert (status["state"], status["fault"], status["linked"]) == ("hung", "writes-held", False)
    for name in "VM 100", "VM 101", "CT 102":
        assert f"{name} has been on pve2" in status["cause"]

    node.run(f"systemctl stop {KEEPERS}; {FENCED}; test ! -L {LINK}")
    node.wait_until("journalctl -n 20 -t pve-nfs-rdma | grep 'pve-nfs-rdma abandon'", 10)
    assert node.status("spare")["fault"] == "writes-held"
    node.run(f"systemctl start {KEEPERS}")

    plan = node.run(f"{status['next_command']} --dry-run --json").json
    assert sorted(guest["name"] for guest in plan["guests"]) == ["CT 102", "VM 101"]
    assert plan["storages"] == ["fast", "spare"]
    node.run("systemctl is-active guest-101")
    done = node.run(status["next_command"]).out
    assert "stop VM 101" in done and "stop CT 102" in done
    node.wait_until(f"journalctl -u {KEEPER} | grep 'fast is abandoned' | grep 'CT 102'", 10)
    await_health(node)
    assert not node.succeeds("test -e /proc/$(cat /run/qemu-server/101.pid)")
    node.run("grep 'populated 0' /sys/fs/cgroup/lxc/102/cgroup.events")
    assert not node.run("losetup").out and node.connections("/mnt/pve/fast")[0] == "rdma"
    assert checksums(nas) == before
    disk.verify_on_server()


def test_an_outage_ends_without_a_late_write(lab):
    node, nas = lab.pve1, lab.nas
    nas.run("mkdir /export/spare; mount -t tmpfs spare /export/spare")
    nas.export("/export/spare", f"{OPEN_EXPORT},fsid=7")
    node.pnr("add", "fast", f"{A}:/export/vm", "--nconnect", 1 if IGNORES_NCONNECT else 4)
    node.pnr("add", "spare", f"{A}:/export/spare")
    a_path_that_works_is_left_alone(node, nas)
    disk = QemuDisk(node, nas, 100)
    nobody_with_pending_writes_leaves(node, nas, disk)
    guests_leave(node, nas, disk)


def test_a_move_waits_for_the_word_that_nobody_has_used_the_disk(lab):
    """While no keeper runs, the guest goes to another node and comes back."""
    node, nas = lab.pve1, lab.nas
    join_twice(nas, node)
    node.pnr("add", "fast", f"{A}:/export/vm", "--standby", B)
    disks = Disks(node, nas, fast=2)
    start_buffered_guest(node, "fast")
    await_states(node, "fast", {A: "active", B: "ready"})
    cut(nas, A, B)
    await_takeover(node, "fast", "safe")
    node.run(f"systemctl kill --signal STOP {KEEPER}")
    kill_guests(node, 101)
    move_guest(node, 101, "pve2")
    move_guest(node, 101, "pve1")
    node.run(f"systemctl kill --signal KILL {KEEPER}")
    before = nas.read(f"/export/vm/{BUFFERED}")
    cut(nas, A)
    await_path(node)
    status = node.status("fast")
    assert status["fault"] == "writes-held" and "VM 101 has stopped" in status["cause"]
    assert refusal(node, "switch", "fast", B) == "writes-held"
    assert destinations(node) == [A] and nas.read(f"/export/vm/{BUFFERED}") == before

    released = node.run(command_in(status["remedy"], "pve-nfs-rdma release %s")).out
    assert "send the writes of VM 101" in released
    await_states(node, "fast", {B: "active"})
    disks.await_progress()
    node.wait_until(f"test -L {LINK}")
    assert len(nas.read(f"/export/vm/{BUFFERED}")) > len(before) and not node.succeeds(FENCED)
    disks.finish()


@pytest.mark.long
def test_over_ipv6_the_writes_wait_until_etc_pve_shows_that_the_guest_stayed(lab):
    node, nas = lab.pve1, lab.nas
    node.pnr("add", "fast", "[2001:db8::1]:/export/vm", "--nconnect", 1 if IGNORES_NCONNECT else 16)
    rules = node.run("ip -6 rule").out
    start_buffered_guest(node, "fast")
    nas.drop("rdma")
    await_takeover(node, "fast", "safe")
    node.run("ping -c 1 2001:db8::1")
    kill_guests(node, 101)
    before = nas.read(f"/export/vm/{BUFFERED}")
    # A lazy unmount ends the watch, but not the queue.
    node.run("umount -c -i -l /mnt/pve/fast")
    await_fault(node, "fast", "unmounted")
    node.run("ip -6 rule | grep 'iif lo .* proto 249'")
    node.run("mv /etc/pve/local /run/local")  # As if pmxcfs had stopped.
    nas.heal()
    await_path(node)
    await_fault(node, "fast", "writes-held")
    assert nas.read(f"/export/vm/{BUFFERED}") == before

    node.run("mv /run/local /etc/pve/local")
    await_health(node)
    assert len(nas.read(f"/export/vm/{BUFFERED}")) > len(before)
    assert node.run("ip -6 rule").out == rules


@pytest.mark.long
def test_the_fence_outlasts_a_stopped_keeper_and_a_shutdown(lab):
    """The guests' disks are used elsewhere only after the last keeper has looked."""
    node, nas = lab.pve1, lab.nas
    node.pnr("add", "fast", f"{A}:/export/vm")
    disk = QemuDisk(node, nas, 100)
    start_buffered_guest(node, "fast")
    cut(nas, A)
    await_takeover(node, "fast", "safe")
    kill_guests(node, 100)
    node.run(f"systemctl stop {KEEPER}; {FENCED}; test ! -L {LINK}; systemctl start {KEEPER}")
    await_fault(node, "fast", "hung")

    written = disk.written()
    node.run("systemctl --no-block poweroff", status=None)
    time.sleep(15)
    disk.run_on_server()
    nas.run(f"echo elsewhere >/export/vm/{BUFFERED}")
    before = checksums(nas)
    nas.heal()
    node.wait_until_off(180)
    assert checksums(nas) == before
    disk.verify_on_server(written)


@pytest.mark.long
def test_a_guest_ends_unseen_and_its_hold_outlasts_an_upgrade_and_a_server_restart(lab):
    """VM 104 stays, and only a child of its process has a file open."""
    node, nas = lab.pve1, lab.nas
    node.pnr("add", "fast", f"{A}:/export/vm")
    start_buffered_guest(node, "fast")
    node.start_guest(104, "fast:104/tpm.raw", "sleep inf 3>/mnt/pve/fast/tpm; exec sleep inf")
    time.sleep(6)
    node.run(f"systemctl kill --signal STOP {KEEPER}")
    cut(nas, A)
    time.sleep(1)
    kill_guests(node, 101)
    node.run(f"systemctl kill --signal CONT {KEEPER}")
    await_takeover(node, "fast", "safe")
    move_guest(node, 101, "pve2")
    nas.run(f"echo elsewhere >/export/vm/{BUFFERED}")
    await_fault(node, "fast", "writes-held")

    nas.run("systemctl restart nfs-server")
    nas.heal()
    node.run("sh -s configure 0.2.0", input=(TOP / "debian/pve-nfs-rdma.postinst").read_bytes())
    await_path(node)
    assert "VM 101 has been on pve2" in node.status("fast")["cause"]
    assert refusal(node, "add", "other", f"{A}:/export/other") == "writes-held"
    assert "stopping VM 104" in node.pnr("abandon", "fast", "-v").err
    node.wait_until("! systemctl is-active guest-104", 10)
    await_health(node)
    assert nas.read(f"/export/vm/{BUFFERED}") == "elsewhere\n"
