"""Failover between two paths, under guests that check every byte. Scenarios share a set-up."""
import pytest

from support.advice import command_in
from support.lab import IGNORES_NCONNECT
from support.paths import (A, B, FENCED, Disks, QemuDisk, add_second_path, allow_delegations,
                           await_states, cut, destinations, join_twice)

SOURCE = f"{A}:/export/vm"
KEEPER = "pve-nfs-rdma@fast"
ON_A, ON_B = {A: "active", B: "ready"}, {A: "ready", B: "active"}
CONNECTIONS = 1 if IGNORES_NCONNECT else 4
SET_STANDBY = "pve-nfs-rdma set %s --standby %s"


def set_up(lab, *flags):
    node, nas = lab.pve1, lab.nas
    join_twice(nas, node)
    allow_delegations(nas, False)
    node.pnr("add", "fast", SOURCE, "--standby", B, *flags)
    return node, nas


def refusal(node, *arguments, status=1):
    return node.pnr(*arguments, "--json", status=status).json["error"]


def follow(guest, error, template, flags=""):
    return guest.run(f"{command_in(error['remedy'], template)} {flags}")


def addresses(status):
    return [(item["address"], item["adapter"], item["state"]) for item in status["addresses"]]


def moves(node):
    return node.status("fast")["moves"]


def delegations_are_refused_and_outwaited(node, nas):
    traces = node.traces()
    error = refusal(node, "add", "fast", SOURCE, "--standby", B)
    assert error["code"] == "delegations" and node.traces() == traces

    node.pnr("add", "fast", SOURCE, "--nconnect", CONNECTIONS)
    disks = Disks(node, nas, fast=1)
    follow(nas, error, "sysctl fs.leases-enable=0")
    error = refusal(node, "switch", "fast", B, status=2)
    result = follow(node, error, SET_STANDBY, "--json").json
    assert "fast-0.raw open under a delegation" in " ".join(result["warnings"])
    node.wait_until("grep delegation-held /run/pve-nfs-rdma/fast.failover")
    assert refusal(node, "switch", "fast", B)["code"] == "delegation-held"
    disks.finish()
    nas.run("rm /export/vm/fast-0.raw")


def a_neighbour_needs_the_standby_too(node, nas):
    nas.export("/export/spare")
    result = node.pnr("add", "spare", f"{A}:/export/spare", "--standby", "", "--json").json
    error = refusal(node, "switch", "fast", B)
    assert command_in(error["remedy"], SET_STANDBY) in " ".join(result["warnings"])
    follow(node, error, SET_STANDBY)


def silent_cut(node, nas, disks):
    rules = node.run("ip rule").out
    cut(nas, A, only_rdma=True)
    await_states(node, "fast", {A: "down", B: "active"})
    disks.await_progress()
    assert set(destinations(node)) == {B} and node.run("ip rule").out == rules
    print("pause of a silent cut:", disks.longest_pause())
    disks.read_elsewhere()


def reports_tell_of_the_move(node):
    node.wait_until("grep 'fast .*has moved from 192.0.2.1 to 198.51.100.1' /run/changes")
    status = node.status("fast")
    assert (status["state"], status["fault"], status["drift"]) == ("degraded", "no-standby", [])
    assert addresses(status) == [(A, "rxe0", "down"), (B, "rxe1", "active")]
    assert (status["moves"], status["last_move"]["reason"]) == (1, "failure")
    assert status["identity"] == f"pve1-rdma-{A}"
    assert "check the cable" in refusal(node, "switch", "fast", A)["remedy"]
    assert not node.pnr("add", "fast", "--json").json["changed"]
    checks = node.pnr("doctor", "fast", "--json", "--timeout", 2, status=None).json["checks"]
    assert [check["state"] for check in checks if check["id"] == "standbys"] == ["warning"]


def switch_stays(node, disks):
    result = node.pnr("switch", "fast", A, "--json").json
    assert result["pinned"] and result["last_move"]["reason"] == "request"
    assert set(destinations(node)) == {A}
    disks.await_progress()
    assert not node.pnr("switch", "fast", A, "--json").json["changed"]
    assert not node.pnr("switch", "fast", "auto", "--json").json["pinned"]


def test_a_silent_cut_moves_every_storage_and_keeps_the_locks(lab):
    node, nas = lab.pve1, lab.nas
    join_twice(nas, node)
    delegations_are_refused_and_outwaited(node, nas)
    a_neighbour_needs_the_standby_too(node, nas)
    node.write("/etc/pve-nfs-rdma/notify.d/record", '#!/bin/sh\necho "$*" >>/run/changes\n', "755")
    node.run("systemd-run -q -p StandardOutput=file:/run/rounds poll-storage.py fast")
    disks = Disks(node, nas, locks=True, fast=3, spare=1)
    qemu = QemuDisk(node, nas, 101)
    await_states(node, "spare", ON_A)
    assert destinations(node) == [A] * CONNECTIONS

    silent_cut(node, nas, disks)
    reports_tell_of_the_move(node)
    nas.heal()
    await_states(node, "fast", ON_B)
    node.pnr("status")
    switch_stays(node, disks)

    await_states(node, "fast", ON_A)
    node.run("rdma link del rxe0")
    await_states(node, "fast", {A: "down", B: "active"})
    disks.await_progress()
    print("pause after the adapter's removal:", disks.longest_pause())
    qemu.await_progress()
    qemu.finish()
    disks.finish()
    rounds = [line.split() for line in node.read("/run/rounds").splitlines() if line != "begin"]
    assert max(float(seconds) for _, seconds in rounds) < 5


def fence_spares_tcp_and_the_rules_of_the_node(node):
    node.run(f"ip rule add pref 2 to {A} ipproto udp lookup 7; ip route add {A} dev eth2 table 7")
    assert "table 7" in node.run(f"ip route get {A} ipproto udp").out
    node.run("ip rule del pref 2 lookup 7")
    assert "eth1" in node.run(f"ip route get {A} ipproto tcp").out
    node.run(f"{FENCED}; ping -c 1 {A}; mount -o vers=4.1 {SOURCE} /media; umount /media")
    node.run("dd if=/dev/zero of=/srv/tcp bs=64k count=4 oflag=direct status=none")


@pytest.mark.long
def test_a_late_move_survives_its_keepers(lab):
    """The kernel is in an attempt to reconnect, which nothing ends for 78 s."""
    node, nas = set_up(lab)
    node.run(f"sysctl -q net.ipv4.conf.all.rp_filter=2; mount -o vers=4.2 {SOURCE} /srv")
    disks = Disks(node, nas, fast=3)
    await_states(node, "fast", ON_A)
    rules = node.run(f"systemctl stop {KEEPER}; ip rule").out
    cut(nas, A, only_rdma=True)
    node.wait_until("grep CONNECTING /sys/kernel/sunrpc/xprt-switches/*/xprt-*-rdma/xprt_state")

    node.run(f"systemctl start {KEEPER}")
    node.wait_until(FENCED)
    fence_spares_tcp_and_the_rules_of_the_node(node)
    assert node.status("fast")["takeover"] == "reset"
    node.run(f"systemctl kill --signal KILL {KEEPER}; "
             f"for look in $(seq 15); do {FENCED}; sleep 0.2; done")
    assert node.run(f"systemctl stop {KEEPER}; ip rule").out == rules

    node.run(f"systemctl start {KEEPER}")
    await_states(node, "fast", {B: "active", A: "down"}, 120)
    disks.await_progress()
    print("pause of a late move:", disks.longest_pause())
    assert node.run("ip rule").out == rules and node.connections("/srv") == ["tcp"]
    disks.read_elsewhere()

    # A new address for a busy storage: the first is taken off, and the standby goes with it.
    nas.heal()
    result = node.pnr("add", "fast", "--standby", "", "--json").json
    assert not result["pending"] and destinations(node) == [A]
    result = node.pnr("add", "fast", f"{B}:/export/vm", "--json").json
    assert not result["pending"] and destinations(node) == [B]
    disks.await_progress()
    node.wait_until("pve-nfs-rdma status")
    disks.finish()
    assert "proof" not in nas.run("ls -A /export/vm").out


def stays_when_cut(node, nas, disks, code):
    """The guests wait, though the standby answers, and go on when the first path is back."""
    before = moves(node)
    cut(nas, A)
    node.wait_until("grep 'not moved' /run/pve-nfs-rdma/fast.keeper", 40)
    status = node.status("fast")
    assert [(item["state"], item["code"]) for item in status["addresses"]][1] == ("unsafe", code)
    assert status["moves"] == before and set(destinations(node)) == {A}
    assert node.succeeds(FENCED)
    disks.assert_no_errors()


@pytest.mark.long
def test_a_standby_that_has_turned_unsafe_is_not_used(stopped_lab):
    """The first path stays cut throughout, and only the last fault is healed."""
    lab = stopped_lab
    lab.start([lab.pve1, lab.pve2])
    node, nas = set_up(lab)
    disks, clone = Disks(node, nas, fast=2), lab.pve2
    await_states(node, "fast", ON_A)

    allow_delegations(nas, True)
    await_states(node, "fast", {B: "unsafe"})
    assert refusal(node, "switch", "fast", B)["code"] == "delegations"
    allow_delegations(nas, False)
    node.pnr("switch", "fast", B)
    allow_delegations(nas, True)
    node.wait_until("grep '\"reason\": \"delegations\"' /run/pve-nfs-rdma/fast.failover")
    assert destinations(node) == [A]
    allow_delegations(nas, False)
    node.pnr("switch", "fast", B)
    node.pnr("switch", "fast", A)

    # Nothing has told the keeper of this before the cut.
    nas.run("exportfs -o rw,no_root_squash 192.0.2.0/24:/export/vm; exportfs -u '*:/export/vm'")
    stays_when_cut(node, nas, disks, "export-closed")
    nas.run("exportfs -o rw,root_squash 198.51.100.0/24:/export/vm")
    assert "cannot be written" in refusal(node, "switch", "fast", B)["cause"]

    clone.run("hostname nas; base64 -d | tar -C /export/vm -x",
              input=nas.run("tar -C /export/vm -c . | base64").out.encode())
    add_second_path(clone, node, posing_as=nas)
    clone.run("systemctl start nfs-server")
    node.run("ip link set eth2 type gretap local 203.0.113.11 remote 203.0.113.12")
    node.wait_until("grep other-server /run/pve-nfs-rdma/fast.failover")
    stays_when_cut(node, nas, disks, "other-server")

    nas.run("exportfs -r")
    node.run("ip link set eth2 type gretap local 203.0.113.11 remote 203.0.113.1")
    await_states(node, "fast", {B: "active"}, 150)
    disks.await_progress()
    disks.finish()


@pytest.mark.long
def test_outages_of_the_whole_server(lab):
    node, nas = set_up(lab, "--nconnect", CONNECTIONS)
    disks = Disks(node, nas, locks=True, fast=3)
    await_states(node, "fast", ON_A)

    nas.reboot()
    disks.await_progress(240)
    await_states(node, "fast", ON_A, 90)
    assert moves(node) == 0

    cut(nas, A, B)
    await_states(node, "fast", {A: "down", B: "down"})
    assert node.succeeds(FENCED)
    cut(nas, B)
    await_states(node, "fast", {A: "active", B: "down"})
    disks.await_progress(120)
    assert moves(node) == 0

    cut(nas, A, B)
    await_states(node, "fast", {A: "down", B: "down"})
    cut(nas, A)
    await_states(node, "fast", {A: "down", B: "active"}, 150)
    disks.await_progress()
    disks.read_elsewhere()
    disks.finish()

    # What the keeper does at boot.
    node.run(f"systemctl stop {KEEPER}; umount /mnt/pve/fast; systemctl start {KEEPER}")
    node.wait_until("test -L /var/lib/pve-nfs-rdma/fast && findmnt /mnt/pve/fast")
    status = node.status("fast")
    assert (status["address"], status["identity"], status["drift"]) == (B, f"pve1-rdma-{A}", [])

    # The server restarts, and only the standby comes back.
    nas.heal()
    await_states(node, "fast", ON_B)
    nas.run("systemctl stop nfs-server")
    cut(nas, B)
    nas.run("systemctl start nfs-server")
    await_states(node, "fast", {A: "unsafe", B: "down"})
    follow(node, node.status("fast")["addresses"][0], "pve-nfs-rdma switch %s %s --restarted")
    assert destinations(node) == [A] * CONNECTIONS
    node.run("touch /mnt/pve/fast/written")
