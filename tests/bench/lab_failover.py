"""Cuts the path in use again and again, and compares the guests' pauses with those on a bond.

The writers check every byte, so this fails if a cut harms one. Arguments: [WAY] [CUTS].
"""
import functools
import statistics
import sys
import time

from support.lab import open_lab
from support.paths import A, B, Disks, allow_delegations, await_states, cut, join_twice
from support.qemu import HOSTS

CUTS = 20
WRITERS = 4
BONDED = "198.51.100.1"
# Two tunnels, each with its own outer addresses, so that either can be cut.
LEGS = """
ip link add both type {kind}
for link in 1 2; do
    ip address add 203.0.113.$((link * 100 + {own}))/24 dev eth1
    ip link add leg$link type gretap local 203.0.113.$((link * 100 + {own})) \\
        remote 203.0.113.$((link * 100 + {peer}))
    ip link set leg$link mtu 8900 master both
    ip link set leg$link up
done
ip link set both mtu 8900 up
ip address add 198.51.100.{own}/24 dev both
rdma link add rxe1 type rxe netdev both
"""
# A silent cut leaves the carrier up, so the bond must ask by ARP, as often as the keeper calls.
BOND = f"bond mode active-backup arp_interval 250 arp_validate active arp_ip_target {BONDED}"
ACTIVE_LEG = "/sys/class/net/both/bonding/active_slave"


def seconds(pause):
    """The writers do not record a pause below a second."""
    return f"{pause:.1f}" if pause >= 1 else "<1"


def report(name, pauses, node):
    rounds = [line.split() for line in node.read("/run/rounds").splitlines() if line != "begin"]
    print(f"{name}: {len(pauses)} cuts; pause in s: least {seconds(min(pauses))}, "
          f"median {seconds(statistics.median_high(pauses))}, most {seconds(max(pauses))}; "
          f"longest round of Proxmox VE {max(float(took) for _, took in rounds):.1f}")
    print("  each:", *map(seconds, pauses))


def start_guests(node, nas):
    node.run("systemd-run -q -p StandardOutput=file:/run/rounds poll-storage.py fast")
    return Disks(node, nas, fast=WRITERS)


def with_standby(connections, node, nas, cuts):
    join_twice(nas, node)
    allow_delegations(nas, False)
    node.pnr("add", "fast", f"{A}:/export/vm", "--standby", B, "--nconnect", connections)
    disks, pauses, (active, standby) = start_guests(node, nas), [], (A, B)
    for _ in range(cuts):
        await_states(node, "fast", {active: "active", standby: "ready"}, 120)
        disks.longest_pause()
        cut(nas, active)
        await_states(node, "fast", {standby: "active"}, 180)
        disks.await_progress(120)
        pauses.append(disks.longest_pause())
        nas.heal()
        active, standby = standby, active
    disks.read_elsewhere()
    disks.finish()
    report(f"standby, nconnect={connections}", pauses, node)


def with_bond(node, nas, cuts):
    """The node has the bond. A bridge on the server stands for two switches and their link."""
    for guest, peer, kind in ((nas, node, "bridge"), (node, nas, BOND)):
        guest.run("sysctl -q net.ipv4.conf.all.arp_ignore=1"
                  + LEGS.format(kind=kind, own=HOSTS[guest.name], peer=HOSTS[peer.name]))
    node.wait_until(f"grep leg {ACTIVE_LEG}")
    node.pnr("add", "fast", f"{BONDED}:/export/vm", "--nconnect", 4)
    disks, pauses = start_guests(node, nas), []
    for _ in range(cuts):
        leg = int(node.read(ACTIVE_LEG)[3:])
        disks.longest_pause()
        cut(nas, f"203.0.113.{leg * 100 + 1}")
        node.wait_until(f"grep leg{3 - leg} {ACTIVE_LEG}")
        disks.await_progress(180)
        pauses.append(disks.longest_pause())
        nas.heal()
        time.sleep(2)
    disks.finish()
    report("bond, nconnect=4", pauses, node)


WAYS = {"standby-1": functools.partial(with_standby, 1),
        "standby-4": functools.partial(with_standby, 4), "bond": with_bond}


def main(way=None, cuts=CUTS):
    with open_lab() as lab:
        for name, measure in WAYS.items():
            if way in (None, name):
                lab.start([lab.pve1])
                measure(lab.pve1, lab.nas, int(cuts))
                lab.stop()


if __name__ == "__main__":
    main(*sys.argv[1:])
