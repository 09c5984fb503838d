#!/usr/bin/python3
"""
bench_keeper.py [SECONDS]: shows what an idle keeper costs, on nodes of the fast tier.

The keeper's figure includes its side of that tier's FUSE share and stand-in mount tables.
"""
import sys
import time

from support.fast import installed_product, open_lab, released_product

KEEPER = r"system.slice/system-pve\x2dnfs\x2drdma.slice/pve-nfs-rdma@fast.service"
RELEASE = "0.2.0"
SETTLE_SECONDS = 6


def cpu_seconds(cgroup):
    """Of all that ever ran in it, so of the keeper's children too."""
    fields = dict(map(str.split, (cgroup / "cpu.stat").read_text().splitlines()))
    return int(fields["usage_usec"]) / 1e6


def shares_of_a_core(cgroups, seconds):
    start, before = time.monotonic(), list(map(cpu_seconds, cgroups))
    time.sleep(seconds)
    elapsed = time.monotonic() - start
    return [(cpu_seconds(cgroup) - used) / elapsed for cgroup, used in zip(cgroups, before)]


def main(seconds=60):
    release = released_product(RELEASE)
    with installed_product() as product, open_lab(product) as lab:
        today, former, plain = lab.nodes
        lab.start([today])
        today.add("fast", lab.nas.exports["/export/vm"])
        lab.start([former], release)
        former.add("fast", lab.nas.exports["/export/vm"])
        lab.start([plain])
        time.sleep(SETTLE_SECONDS)
        cgroups = {"an idle keeper and its children": today.cgroup / KEEPER,
                   f"that keeper in {RELEASE}": former.cgroup / KEEPER,
                   "PID 1 of a node with a keeper": today.cgroup / "init.scope",
                   f"that PID 1 with {RELEASE}": former.cgroup / "init.scope",
                   "PID 1 of a node without one": plain.cgroup / "init.scope"}
        shares = shares_of_a_core(cgroups.values(), seconds)
        for node in (today, former):
            assert node.status("fast")["state"] == "ok"
            assert node.keeper("fast", "NRestarts") == "0"
    print(f"Shares of one core, over the same {seconds} s:")
    for name, share in zip(cgroups, shares):
        print(f"  {name:35}{share:.3%}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
