"""Cuts the path in use again and again, and compares the guests' pauses with those on a bond.

The writers check every byte, so this fails if a cut harms one. The "loaded" ways keep the links
full too, and "throughput" compares two limited links with one. Arguments: [WAY,...] [CUTS].
"""
import functools
import json
import statistics
import sys
import time

from support.lab import open_lab
from support.paths import (A, ACTIVE_LEG, B, FULL_LOAD, LEG_ENDS, Disks, await_states, cut,
                           join_by_bond, join_twice)
from support.qemu import HOSTS

CUTS = 20
WRITERS = 4


def report(name, pauses, node):
    rounds = [line.split() for line in node.read("/run/rounds").splitlines() if line != "begin"]
    print(f"{name}: {len(pauses)} cuts; pause in s: least {min(pauses):.2f}, "
          f"median {statistics.median_high(pauses):.2f}, most {max(pauses):.2f}; "
          f"longest round of Proxmox VE {max(float(took) for _, took in rounds):.1f}")
    print("  each:", *pauses)


def start_guests(node, nas):
    node.run("systemd-run -q -p StandardOutput=file:/run/rounds poll-storage.py fast")
    return Disks(node, nas, fast=WRITERS)


def with_standby(connections, spread, node, nas, cuts, loaded=False):
    join_twice(nas, node)
    node.pnr("add", "fast", f"{A}:/export/vm", "--standby", B, "--nconnect", connections,
             "--spread", spread)
    disks, pauses, moves, returns = start_guests(node, nas), [], [], []
    if loaded:
        node.run(f"systemd-run -q {FULL_LOAD} --filename=/mnt/pve/fast/load")
    for number in range(cuts):
        victim, other = (B, A) if spread and number % 2 else (A, B)
        await_states(node, "fast", {A: "active", B: "active" if spread else "ready"}, 120)
        disks.await_progress()
        returns.append(disks.longest_pause())
        cut(nas, victim)
        await_states(node, "fast", {victim: "down", other: "active"}, 180)
        disks.await_progress(120)
        pauses.append(disks.longest_pause())
        moves.append(node.status("fast")["last_move"]["milliseconds"])
        nas.heal()
        node.pnr("switch", "fast", "auto")  # This spares the wait before the return.
    disks.finish()
    report(f"standby, nconnect={connections}, spread={spread}, loaded={loaded}", pauses, node)
    print("  from the last answer to the end of each move, in ms:", *moves)
    print("  pause of each return, in s:", *returns[1:])


def throughput(node, nas, _):
    """Each link is a tunnel, slow enough for emulated processors to fill it."""
    def shape(verb, limit=""):
        for guest in (nas, node):
            guest.run(f"for link in eth2 eth3; do tc qdisc {verb} dev $link root {limit}; done")

    first = "198.18.0.1"
    join_twice(nas, node)
    for guest, peer in ((nas, node), (node, nas)):
        own = HOSTS[guest.name]
        guest.run(f"ip link add eth3 type gretap key 3 local 203.0.113.{own} "
                  f"remote 203.0.113.{HOSTS[peer.name]}; ip link set eth3 mtu 8900 up; "
                  f"ip address add 198.18.0.{own}/24 dev eth3; "
                  "rdma link add rxe2 type rxe netdev eth3")
    node.pnr("add", "fast", f"{first}:/export/vm", "--standby", B, "--nconnect", 4)
    nas.run("head -c 8M /dev/urandom >/export/vm/fio")
    rates = {}
    for spread in (0, 1):
        node.pnr("set", "fast", "--spread", spread)
        await_states(node, "fast", {first: "active", B: "active" if spread else "ready"})
        # The trial of set would time out on so slow a link.
        shape("add", "tbf rate 1mbit burst 10k limit 8m")
        for way in ("read", "write"):
            result = node.run(f"fio --name=fio --filename=/mnt/pve/fast/fio --rw=rand{way} --bs=8k "
                              "--direct=1 --ioengine=libaio --iodepth=6 --ramp_time=2 --runtime=12 "
                              "--time_based --output-format=json").out
            rates[way, spread] = json.loads(result)["jobs"][0][way]["bw"]
        shape("del")
    for way in ("read", "write"):
        print(f"{way}: {rates[way, 0]} KiB/s on one link, {rates[way, 1]} on both; "
              f"ratio {rates[way, 1] / rates[way, 0]:.2f}; moves {node.status('fast')['moves']}")


def with_bond(node, nas, cuts, kept=False):
    """The yardstick is the bond by itself, since the keeper's fence makes its pause longer."""
    join_by_bond(nas, node)
    node.pnr("add", "fast", f"{B}:/export/vm", "--nconnect", 4)
    if not kept:
        node.run("systemctl stop pve-nfs-rdma-sync pve-nfs-rdma@fast")
    disks, pauses = start_guests(node, nas), []
    for _ in range(cuts):
        leg = int(node.read(ACTIVE_LEG)[3:])
        disks.longest_pause()
        cut(nas, LEG_ENDS[leg])
        node.wait_until(f"grep leg{3 - leg} {ACTIVE_LEG}")
        disks.await_progress(180)
        pauses.append(disks.longest_pause())
        nas.heal()
        time.sleep(2)
    disks.finish()
    report(f"bond, nconnect=4, kept={kept}", pauses, node)


WAYS = {"standby-1": functools.partial(with_standby, 1, 0),
        "standby-4": functools.partial(with_standby, 4, 0),
        "spread-4": functools.partial(with_standby, 4, 1), "bond": with_bond,
        "bond-kept": functools.partial(with_bond, kept=True),
        "loaded": functools.partial(with_standby, 1, 0, loaded=True),
        "spread-loaded": functools.partial(with_standby, 4, 1, loaded=True),
        "throughput": throughput}


def main(ways=",".join(WAYS), cuts=CUTS):
    with open_lab() as lab:
        for name, measure in WAYS.items():
            if name in ways.split(","):
                lab.start([lab.pve1])
                measure(lab.pve1, lab.nas, int(cuts))
                lab.stop()


if __name__ == "__main__":
    main(*sys.argv[1:])
