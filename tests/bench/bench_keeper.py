#!/usr/bin/python3
"""
bench_keeper.py [SECONDS]: shows what an idle keeper costs, on nodes of the fast tier.

The keeper's figure includes its side of that tier's FUSE share and stand-in mount tables.
"""
import sys
import time

from support.fast import installed_product, open_lab

KEEPER = r"system.slice/system-pve\x2dnfs\x2drdma.slice/pve-nfs-rdma@fast.service"
SETTLE_SECONDS = 3


def cpu_seconds(cgroup):
    """Of all that ever ran in it, so of the keeper's children too."""
    fields = dict(map(str.split, (cgroup / "cpu.stat").read_text().splitlines()))
    return int(fields["usage_usec"]) / 1e6


def shares_of_a_core(cgroups, seconds):
    start, before = time.monotonic(), list(map(cpu_seconds, cgroups))
    time.sleep(seconds)
    elapsed = time.monotonic() - start
    return [(cpu_seconds(cgroup) - used) / elapsed for cgroup, used in zip(cgroups, before)]


def main(seconds=30):
    with installed_product() as product, open_lab(product) as lab:
        keeping, plain = lab.pve1, lab.pve2
        lab.start([keeping])
        keeping.add("fast", lab.nas.exports["/export/vm"])
        lab.start([plain])
        time.sleep(SETTLE_SECONDS)
        keeper, with_it, without = shares_of_a_core(
            [keeping.cgroup / KEEPER, keeping.cgroup / "init.scope", plain.cgroup / "init.scope"],
            seconds)
        assert keeping.status("fast")["state"] == "ok"
        assert keeping.keeper("fast", "NRestarts") == "0"
    print(f"Shares of one core, over the same {seconds} s:")
    print(f"  an idle keeper and its children  {keeper:.3%}")
    print(f"  PID 1 of a node with a keeper    {with_it:.3%}")
    print(f"  PID 1 of a node without one      {without:.3%}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
