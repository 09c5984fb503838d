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
BOND = """
ip link add bond0 type bond mode active-backup miimon 100
for link in 1 2; do
    ip address add 203.0.113.$((link * 100 + {own}))/24 dev eth1
    ip link add leg$link type gretap local 203.0.113.$((link * 100 + {own})) \\
        remote 203.0.113.$((link * 100 + {peer}))
    ip link set leg$link master bond0
done
ip link set bond0 mtu 8900 up
ip address add 198.51.100.{own}/24 dev bond0
rdma link add rxe1 type rxe netdev bond0
"""
# A silent cut leaves the carrier up, so the bond must ask by ARP, as often as the keeper calls.
ARP_WATCH = "ip link set bond0 type bond miimon 0 arp_interval 250 arp_validate active " \
            "arp_ip_target 198.51.100.{peer}"


def report(name, pauses, node):
    rounds = [line.split() for line in node.read("/run/rounds").splitlines() if line != "begin"]
    print(f"{name}: {len(pauses)} cuts; pause in s: least {min(pauses):.1f}, "
          f"median {statistics.median(pauses):.1f}, most {max(pauses):.1f}; "
          f"longest round of Proxmox VE {max(float(took) for _, took in rounds):.1f}")
    print("  each:", " ".join(f"{pause:.1f}" for pause in pauses))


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
    for guest, peer in ((nas, node), (node, nas)):
        ends = {"own": HOSTS[guest.name], "peer": HOSTS[peer.name]}
        guest.run("sysctl -q net.ipv4.conf.all.arp_ignore=1" + BOND.format(**ends)
                  + ARP_WATCH.format(**ends))
    node.pnr("add", "fast", f"{BONDED}:/export/vm", "--nconnect", 4)
    disks, pauses = start_guests(node, nas), []
    for _ in range(cuts):
        leg = int(node.read("/sys/class/net/bond0/bonding/active_slave")[3:])
        disks.longest_pause()
        cut(nas, f"203.0.113.{leg * 100 + 1}")
        node.wait_until(f"grep leg{3 - leg} /sys/class/net/bond0/bonding/active_slave")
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
