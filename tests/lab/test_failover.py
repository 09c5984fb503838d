"""Failover between two paths, under guests that check every byte. Scenarios share a set-up."""
import pytest

from support.advice import command_in
from support.image import siw_module
from support.lab import IGNORES_NCONNECT, SUITE
from support.paths import (A, B, FENCED, FULL_LOAD, LEG_ENDS, Disks, QemuDisk, add_second_path,
                           await_states, cut, destinations, join_by_bond, join_twice)
from support.qemu import wait_for

SOURCE = f"{A}:/export/vm"
KEEPER = "pve-nfs-rdma@fast"
ON_A, ON_B = {A: "active", B: "ready"}, {A: "ready", B: "active"}
ON_BOTH = {A: "active", B: "active"}
CONNECTIONS = 1 if IGNORES_NCONNECT else 4
SET_STANDBY = "pve-nfs-rdma set %s --standby %s"
RECALL_SECONDS = 90
# A kernel that ignores nconnect has nothing to spread.
SPREADS = [0] if IGNORES_NCONNECT else [0, 1]


def set_up(lab, spread=0, connections=None):
    node, nas = lab.pve1, lab.nas
    join_twice(nas, node)
    node.pnr("add", "fast", SOURCE, "--standby", B, "--spread", spread,
             "--nconnect", connections or (CONNECTIONS if spread else 1))
    return node, nas


def at_home(spread):
    return ON_BOTH if spread else ON_A


def refusal(node, *arguments, status=1):
    return node.pnr(*arguments, "--json", status=status).json["error"]


def follow(guest, error, template, flags=""):
    return guest.run(f"{command_in(error['remedy'], template)} {flags}")


def addresses(status):
    return [(item["address"], item["adapter"], item["state"]) for item in status["addresses"]]


def moves(node):
    return node.status("fast")["moves"]


def running_guests_get_a_standby(node, nas, spread):
    """The server has its default settings, and has granted delegations."""
    node.pnr("add", "fast", SOURCE, "--nconnect", CONNECTIONS)
    disks = Disks(node, nas, fast=1)
    nas.run("grep -q 'type: deleg' /proc/fs/nfsd/clients/*/states")
    error = refusal(node, "switch", "fast", B, status=2)
    assert not follow(node, error, SET_STANDBY, f"--spread {spread} --json").json["warnings"]
    await_states(node, "fast", at_home(spread))
    disks.read_elsewhere()
    disks.finish()
    nas.run("rm /export/vm/fast-0.raw")
    assert "degraded" not in node.run(f"journalctl -u {KEEPER}").out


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


def reports_tell_of_the_move(node):
    node.wait_until("grep 'fast .*has moved from 192.0.2.1 to 198.51.100.1' /run/changes")
    status = node.status("fast")
    assert (status["state"], status["fault"], status["drift"]) == ("degraded", "no-standby", [])
    assert addresses(status) == [(A, "rxe0", "down"), (B, "rxe1", "active")]
    assert (status["moves"], status["last_move"]["reason"]) == (1, "failure")
    assert status["identity"] == f"pve1-rdma-{A}"
    assert "a migration may fail once" in node.pnr("status", status=1).out
    assert "check the cable" in refusal(node, "switch", "fast", A)["remedy"]
    assert not node.pnr("add", "fast", "--json").json["changed"]
    checks = node.pnr("doctor", "fast", "--json", "--timeout", 2, status=None).json["checks"]
    assert [check["state"] for check in checks if check["id"] == "standbys"] == ["warning"]


def switch_stays(node, disks):
    result = node.pnr("switch", "fast", B, "--json").json
    assert result["pinned"] and result["last_move"]["reason"] == "request"
    assert set(destinations(node)) == {B}
    disks.await_progress()
    # As in an upgrade, the next keeper finds a memory of another format.
    keepers = f"{KEEPER} pve-nfs-rdma@spare"
    node.run(f"systemctl stop {keepers}; echo 'mover 1' >/run/pve-nfs-rdma/.mover.{A}-rdma-4.2; "
             f"systemctl start {keepers}")
    node.wait_until("""grep '"moves": 0' /run/pve-nfs-rdma/fast.failover""")
    assert not node.pnr("switch", "fast", B, "--json").json["changed"]
    await_states(node, "fast", ON_B)
    assert "pinned" in node.pnr("list", "fast").out
    result = node.pnr("switch", "fast", "auto", "--json").json
    assert result["changed"] and not result["pinned"] and not result["away"]


@pytest.mark.parametrize("spread", [0, pytest.param(1, marks=pytest.mark.long)][:len(SPREADS)])
def test_a_silent_cut_moves_every_storage_and_keeps_the_locks(lab, spread):
    node, nas = lab.pve1, lab.nas
    join_twice(nas, node)
    running_guests_get_a_standby(node, nas, spread)
    a_neighbour_needs_the_standby_too(node, nas)
    node.write("/etc/pve-nfs-rdma/notify.d/record", '#!/bin/sh\necho "$*" >>/run/changes\n', "755")
    node.run("systemd-run -q -p StandardOutput=file:/run/rounds poll-storage.py fast")
    disks = Disks(node, nas, locks=True, fast=3, spare=1)
    qemu = QemuDisk(node, nas, 101)
    await_states(node, "spare", at_home(spread))
    assert destinations(node).count(A) == CONNECTIONS // (1 + spread)

    silent_cut(node, nas, disks)
    reports_tell_of_the_move(node)
    nas.heal()
    await_states(node, "fast", at_home(spread))
    assert destinations(node)[0] == A and "migration" not in node.pnr("status").out
    disks.read_elsewhere()
    switch_stays(node, disks)

    await_states(node, "fast", at_home(spread))
    node.run("rdma link del rxe0")
    await_states(node, "fast", {A: "down", B: "active"})
    disks.await_progress()
    print("pause after the adapter's removal:", disks.longest_pause())
    qemu.await_progress()
    qemu.finish()
    disks.finish()
    rounds = [line.split() for line in node.read("/run/rounds").splitlines() if line != "begin"]
    assert max(float(seconds) for _, seconds in rounds) < 5


@pytest.mark.long
def test_a_bond_that_asks_the_server_by_arp_finds_its_port_behind_the_fence(lab):
    node, nas = lab.pve1, lab.nas
    join_by_bond(nas, node)
    node.pnr("add", "fast", f"{B}:/export/vm")
    disks = Disks(node, nas, fast=1)
    routing = node.run("ip rule; ip -4 route show table all").out
    cut(nas, *LEG_ENDS.values())
    node.wait_until(FENCED)
    node.wait_until("""grep '"state": "hung"' /run/pve-nfs-rdma/fast.keeper""")
    cut(nas, LEG_ENDS[1])
    disks.await_progress(120)
    node.wait_until(f"! {FENCED}")
    assert node.run("ip rule; ip -4 route show table all").out == routing
    disks.finish()


def fence_spares_tcp_and_the_rules_of_the_node(node):
    node.run(f"ip rule add pref 2 to {A} ipproto udp lookup 7; ip route add {A} dev eth2 table 7")
    assert "table 7" in node.run(f"ip route get {A} ipproto udp").out
    node.run("ip rule del pref 2 lookup 7")
    assert "eth1" in node.run(f"ip route get {A} ipproto tcp").out
    node.run(f"{FENCED}; ping -c 1 {A}; mount -o vers=4.1 {SOURCE} /media; umount /media")
    node.run("dd if=/dev/zero of=/srv/tcp bs=64k count=4 oflag=direct status=none")


@pytest.mark.long
@pytest.mark.parametrize("spread", SPREADS)
def test_a_late_move_survives_its_keepers(lab, spread):
    """The kernel is in an attempt to reconnect, which nothing ends for 78 s."""
    node, nas = set_up(lab, spread)
    node.run(f"sysctl -q net.ipv4.conf.all.rp_filter=2; mount -o vers=4.2 {SOURCE} /srv")
    disks = Disks(node, nas, fast=3)
    await_states(node, "fast", at_home(spread))
    rules = node.run(f"systemctl stop {KEEPER}; ip rule").out
    cut(nas, A, only_rdma=True)
    node.wait_until("grep CONNECTING /sys/kernel/sunrpc/xprt-switches/*/xprt-*-rdma/xprt_state")

    node.run(f"systemctl start {KEEPER}")
    node.wait_until(FENCED)
    await_states(node, "fast", {A: "down"})
    assert node.status("fast")["state"] != "ok"
    fence_spares_tcp_and_the_rules_of_the_node(node)
    wait_for(lambda: node.status("fast")["takeover"] == "reset", 30, "the advice to reset")
    node.run(f"systemctl kill --signal KILL {KEEPER}; "
             f"for look in $(seq 15); do {FENCED}; sleep 0.2; done")
    assert node.run(f"systemctl stop {KEEPER}; ip rule").out == rules

    node.run(f"systemctl start {KEEPER}")
    await_states(node, "fast", {B: "active", A: "down"}, 120)
    disks.await_progress(120)
    print("pause of a late move:", disks.longest_pause())
    assert node.run("ip rule").out == rules and node.connections("/srv") == ["tcp"]
    disks.read_elsewhere(RECALL_SECONDS)

    # Without its standby, a busy storage goes home, pinned or not. A new address then waits for the
    # next mount, and is used before that only if the old one fails.
    nas.heal()
    node.pnr("switch", "fast", B)
    node.pnr("add", "fast", "--standby", "", "--spread", 0)
    node.wait_until(f"! grep {B} /sys/kernel/sunrpc/xprt-switches/*/xprt-*-rdma/dstaddr", 90)
    node.wait_until("pve-nfs-rdma status")
    assert node.pnr("add", "fast", f"{B}:/export/vm", "--json").json["pending"]
    await_states(node, "fast", ON_A)
    cut(nas, A)
    await_states(node, "fast", {B: "active"})
    disks.await_progress()
    assert node.pnr("add", "fast", "--json").json["pending"]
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
@pytest.mark.parametrize("spread", SPREADS)
def test_outages_of_the_whole_server(lab, spread):
    node, nas = set_up(lab, spread, CONNECTIONS)
    disks = Disks(node, nas, fast=3)
    await_states(node, "fast", at_home(spread))

    nas.reboot()
    disks.await_progress(240)
    await_states(node, "fast", at_home(spread), 90)
    assert moves(node) == 0

    cut(nas, A, B)
    await_states(node, "fast", {A: "down", B: "down"})
    assert node.succeeds(FENCED)
    cut(nas, B)
    await_states(node, "fast", {A: "active", B: "down"})
    disks.await_progress(120)
    assert moves(node) == spread

    cut(nas, A, B)
    await_states(node, "fast", {A: "down", B: "down"})
    cut(nas, A)
    await_states(node, "fast", {A: "down", B: "active"}, 150)
    disks.await_progress()
    disks.read_elsewhere(RECALL_SECONDS)
    disks.finish()

    # What the keeper does at boot.
    node.run(f"systemctl stop {KEEPER}; umount /mnt/pve/fast; systemctl start {KEEPER}")
    node.wait_until("test -L /var/lib/pve-nfs-rdma/fast && findmnt /mnt/pve/fast")
    status = node.status("fast")
    assert (status["address"], status["identity"], status["drift"]) == (B, f"pve1-rdma-{A}", [])

    # The server restarts, and only the standby comes back.
    nas.heal()
    node.wait_until(f"pve-nfs-rdma switch fast {B}")
    await_states(node, "fast", ON_B)
    nas.run("systemctl stop nfs-server")
    cut(nas, B)
    nas.run("systemctl start nfs-server")
    await_states(node, "fast", {A: "unsafe", B: "down"})
    follow(node, node.status("fast")["addresses"][0], "pve-nfs-rdma switch %s %s --restarted")
    assert destinations(node) == [A] * CONNECTIONS
    node.run("touch /mnt/pve/fast/written")


def calls(node):
    return [item["calls"] for item in node.status("fast")["addresses"]]


def one_lost_packet_moves_nothing(node, nas):
    """Soft-RoCE would send it again only after 0.54 s, which is longer than the keeper waits."""
    port = node.run("rdma res show qp link rxe0 | grep pnr-path").out.split()
    watcher = port[port.index("rqpn") + 1]
    for _ in range(3):
        nas.run("nft 'flush ruleset; table ip fault { chain in { type filter hook input priority 0;"
                f" ip daddr {A} udp dport 4791 @th,104,24 {watcher} numgen inc mod 1000000 0 "
                "counter drop; }; }'")
        nas.wait_until("nft list ruleset | grep 'packets 1 '")
        node.run("sleep 1")
    assert moves(node) == 0


def a_crowd_evicts_no_watcher(node):
    """As many connections as 32 nodes with four addresses have. The server keeps 64 of these."""
    watchers = "pgrep -x pnr-path"
    before = node.run(watchers).out
    node.run(f"for n in $(seq 128); do exec {{socket}}<>/dev/tcp/{A}/2049; done; sleep 2")
    assert node.run(watchers).out == before


def test_spreading_is_switched_on_and_off_under_guests(lab):
    node, nas = set_up(lab, 0, CONNECTIONS)
    disks = Disks(node, nas, fast=2)
    await_states(node, "fast", ON_A)
    node.pnr("set", "fast", "--spread", 1)
    if IGNORES_NCONNECT:
        return disks.finish()
    await_states(node, "fast", ON_BOTH)
    assert destinations(node)[0] == A and sorted(destinations(node)) == [A, A, B, B]
    disks.read_elsewhere()
    node.wait_until("pve-nfs-rdma list | grep 'with 2 connections.*with 2 connections'")
    node.wait_until(f"pve-nfs-rdma status --output-format prometheus | "
                    f"grep 'calls_total.*{B}.* [1-9][0-9]'")

    # The connections to the first address are not touched.
    on_a = "rdma res show cm_id link rxe0 | grep rpcrdma | grep -oP 'lqpn \\K[0-9]+'"
    before = node.run(on_a).out
    cut(nas, B)
    await_states(node, "fast", {A: "active", B: "down"})
    disks.await_progress()
    assert destinations(node) == [A] * 4
    assert len(set(before.split()) & set(node.run(on_a).out.split())) == 2
    idle = calls(node)
    node.run("sleep 3")
    assert calls(node)[0] > idle[0] and calls(node)[1] == idle[1]
    nas.heal()
    await_states(node, "fast", ON_BOTH)
    assert node.status("fast")["last_move"]["reason"] == "return"

    node.pnr("set", "fast", "--spread", 0)
    await_states(node, "fast", ON_A)
    assert moves(node) == 2
    disks.await_progress()
    disks.finish()


@pytest.mark.long
def test_a_frozen_or_full_neighbour_stops_neither_guests_nor_their_move(lab):
    node, nas = lab.pve1, lab.nas
    join_twice(nas, node)
    node.pnr("add", "fast", SOURCE)
    nas.run("truncate -s 64M /frozen.img; mkfs.ext4 -q /frozen.img; mkdir /export/{frozen,full}; "
            "mount -o loop /frozen.img /export/frozen; mount -t tmpfs -o size=8m full /export/full")
    for number, name in enumerate(("frozen", "full"), 7):
        nas.export(f"/export/{name}", f"rw,no_root_squash,fsid={number}")
        node.pnr("add", name, f"{A}:/export/{name}", "--content", "backup")
    # They get the standby one after the other, which must raise no alarm.
    node.pnr("set", "fast", "--standby", B)
    for name in ("fast", "frozen", "full"):
        await_states(node, name, ON_A)
    disks = Disks(node, nas, fast=2)
    assert "degraded" not in node.run("journalctl -u 'pve-nfs-rdma@*'").out
    nas.run("rm -f /export/frozen/.pve-nfs-rdma-proof.*; fsfreeze -f /export/frozen")
    one_lost_packet_moves_nothing(node, nas)
    a_crowd_evicts_no_watcher(node)
    clients = "ls /proc/fs/nfsd/clients"
    before = nas.run(clients).out
    nas.run("sleep 30")
    assert nas.run(clients).out == before and len(before.split()) == 2
    assert int(nas.run("ps -C nfsd -o stat= | grep -c D || true").out) <= 1
    await_states(node, "fast", ON_A, 1)

    # The failed write changes the server's verifier.
    node.run("! dd if=/dev/zero of=/mnt/pve/full/fill bs=1M count=20 oflag=direct")
    cut(nas, A)
    await_states(node, "fast", {A: "down", B: "active"})
    disks.await_progress()
    nas.run("fsfreeze -u /export/frozen")
    disks.finish()


@pytest.mark.long
@pytest.mark.parametrize("hindrance", ["slow standby", "stalled standby", "restart"])
def test_nothing_keeps_the_guests_from_a_standby_that_is_well(lab, hindrance):
    """Without the fence and the move, they would wait for 78 s at least."""
    node, nas = set_up(lab)
    disks = Disks(node, nas, fast=2)
    await_states(node, "fast", ON_A)
    if hindrance == "slow standby":
        nas.run("tc qdisc add dev eth2 root netem delay 250ms")
    if hindrance == "stalled standby":
        # As on Linux 6.1, whose threads all sleep on the dead connection for some seconds.
        nas.run("tc qdisc add dev eth2 root netem delay 2s; "
                "systemd-run -q --on-active=4 --timer-property=AccuracySec=10ms "
                "tc qdisc del dev eth2 root")
    if hindrance == "restart":
        node.run(f"systemd-run -q sh -c 'until {FENCED}; do sleep 0.01; done; "
                 f"systemctl restart {KEEPER}'")
    cut(nas, A)
    await_states(node, "fast", {B: "active"}, 40)
    disks.await_progress(20)
    print(f"pause with a {hindrance}:", disks.longest_pause())
    disks.finish()


@pytest.mark.long
def test_a_planned_move_sends_nothing_that_the_server_still_works_on(lab):
    """The server would answer NFS4ERR_DELAY, and the kernel would then wait 15 s."""
    node, nas = set_up(lab, 0, CONNECTIONS)
    nas.run("truncate -s 64M /slow.img; mkfs.ext4 -q /slow.img; mkdir /export/slow; "
            "mount -o loop /slow.img /export/slow")
    nas.export("/export/slow", "rw,no_root_squash,fsid=7")
    node.pnr("add", "slow", f"{A}:/export/slow")
    disks = Disks(node, nas, slow=3)
    await_states(node, "slow", ON_A)
    rules = node.run("ip rule").out
    node.run("mount -t tracefs none /sys/kernel/tracing; "
             "cd /sys/kernel/tracing/events/nfs4/nfs4_sequence_done; "
             "echo 'error == 10008' >filter; echo 1 >enable")
    nas.run("systemd-run -q -u stall sh -c 'while fsfreeze -f /export/slow; do sleep 0.7; "
            "fsfreeze -u /export/slow; test -e /run/enough && break; done'")
    for load in ("light", "heavy"):
        if load == "heavy":
            node.run(f"systemd-run -q -u load {FULL_LOAD} --filename=/mnt/pve/slow/load")
            node.wait_until("test $(grep -h pending_q_len=[1-9] /sys/kernel/sunrpc/xprt-switches/*/"
                            f"xprt-*-rdma/xprt_info | wc -l) = {CONNECTIONS}")
        for address in (B, A):
            node.wait_until(f"pve-nfs-rdma switch slow {address}")
            disks.await_progress()
        print(f"pause of a planned move under {load} load:", disks.longest_pause())
    nas.run("touch /run/enough")
    assert "DELAY" not in node.read("/sys/kernel/tracing/trace")
    assert node.run("ip rule").out == rules
    disks.finish()


@pytest.mark.long
def test_iwarp(lab):
    node, nas = lab.pve1, lab.nas
    join_twice(nas, node)
    for guest in (nas, node):
        guest.run("cat >/tmp/siw.ko; modprobe -a iw_cm libcrc32c; insmod /tmp/siw.ko; "
                  "for n in 0 1; do rdma link del rxe$n; "
                  "rdma link add siw$n type siw netdev eth$((n + 1)); done",
                  input=siw_module(SUITE))
    nas.run("systemctl restart nfs-server")
    node.pnr("add", "fast", SOURCE, "--standby", B, "--timeout", 60)
    disks = Disks(node, nas, fast=2)
    await_states(node, "fast", ON_A)
    assert addresses(node.status("fast")) == [(A, "siw0", "active"), (B, "siw1", "ready")]

    cut(nas, A, B)
    await_states(node, "fast", {A: "down", B: "down"})
    assert node.succeeds(FENCED)
    nas.heal()
    disks.await_progress(120)
    await_states(node, "fast", ON_A)
    disks.longest_pause()

    for delay in (0, 400):
        nas.run(f"tc qdisc replace dev eth2 root netem delay {delay}ms")
        cut(nas, A)
        await_states(node, "fast", {B: "active"})
        disks.await_progress()
        print(f"pause over iWARP with a standby {delay} ms away:", disks.longest_pause())
        nas.heal()
        node.wait_until(f"pve-nfs-rdma switch fast {A}")
        await_states(node, "fast", ON_A)
    disks.finish()


@pytest.mark.long
def test_tune_tries_both_links(lab):
    node, nas = set_up(lab)
    warning, = node.pnr("set", "fast", "--spread", 1, "--json").json["warnings"]
    node.run(command_in(warning, "pve-nfs-rdma set %s --nconnect 4") + " --spread 0")
    node.wait_until(f"test $(cat /sys/kernel/sunrpc/xprt-switches/*/*-rdma/dstaddr | wc -l) = "
                    f"{CONNECTIONS}")
    await_states(node, "fast", ON_A)
    sent = "cat /sys/class/net/eth2/statistics/tx_bytes"
    before = int(node.run(sent).out)
    result = node.pnr("tune", "fast", "--jobs", "many-guests", "--repeat", 2, "--runtime", 1,
                      "--size", "16M", "--json", timeout=400).json
    last = result["mounts"][-1]
    assert (last["name"], last["spread"], last["connections"]) == ("spread-4", True, CONNECTIONS)
    assert IGNORES_NCONNECT or int(node.run(sent).out) - before > 100_000
    advice = result["recommendation"]
    assert ("spread" in advice) == (advice["nconnect"] is not None)
    assert destinations(node) == [A] * CONNECTIONS
