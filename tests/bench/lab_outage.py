"""How soon a dead path makes a storage inactive, and what an idle keeper costs, with and without
the watcher. A TCP storage has none, so it is the yardstick. Arguments: [CUTS] [SECONDS].
"""
import statistics
import sys
import time

from support.lab import open_lab
from support.paths import A, Disks

STORAGES = {"fast": "rdma", "plain": "tcp"}
CPU = "grep usage_usec /sys/fs/cgroup/system.slice/*/pve-nfs-rdma@{}.service/cpu.stat"
# The node cuts the path itself, so that one clock times it all.
TIME_A_CUT = f"""python3 - <<END
import os, subprocess, time
subprocess.run(["nft", "table ip fault {{ chain in {{ type filter hook input priority 0; "
                       "ip saddr {A} drop; }}; }}"], check=True)
start, took = time.monotonic(), {{}}
while len(took) < 2 and time.monotonic() < start + 60:
    time.sleep(0.1)
    for name in {list(STORAGES)}:
        if not os.path.islink(f"/var/lib/pve-nfs-rdma/{{name}}"):
            took.setdefault(name, time.monotonic() - start)
print(took["fast"], took["plain"])
END"""


def cpu_seconds(node):
    lines = node.run("; ".join(map(CPU.format, STORAGES))).out.splitlines()
    return [int(line.split()[1]) / 1e6 for line in lines]


def measure_idleness(node, seconds):
    time.sleep(10)
    before = cpu_seconds(node)
    time.sleep(seconds)
    watched, plain = ((now - then) / seconds for now, then in zip(cpu_seconds(node), before))
    print(f"an idle keeper, of an emulated core: with the watcher {watched:.2%}, "
          f"without {plain:.2%}; ratio {watched / plain:.2f}")


def measure_cuts(node, nas, cuts):
    disks, times = Disks(node, nas, fast=2), []
    for number in range(cuts):
        node.wait_until("pve-nfs-rdma status", 180)
        time.sleep(2 * number / cuts)  # The keepers check every 2 s.
        times.append(list(map(float, node.run(TIME_A_CUT).out.split())))
        node.heal()
        disks.await_progress(180)
    disks.finish()
    watched, plain = map(statistics.median, zip(*times))
    print(f"inactive after, as the median of {cuts} cuts: with the watcher {watched:.1f} s, "
          f"without {plain:.1f} s; ratio {watched / plain:.2f}")
    print("  each, with the watcher:", *(f"{took:.1f}" for took, _ in times))


def main(cuts=9, seconds=60):
    with open_lab() as lab:
        lab.start([lab.pve1])
        lab.nas.export("/export/plain")
        for (name, transport), export in zip(STORAGES.items(), ("vm", "plain")):
            lab.pve1.pnr("add", name, f"{A}:/export/{export}", "--transport", transport)
        measure_idleness(lab.pve1, int(seconds))
        measure_cuts(lab.pve1, lab.nas, int(cuts))


if __name__ == "__main__":
    main(*sys.argv[1:])
