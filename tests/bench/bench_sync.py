#!/usr/bin/python3
"""bench_sync.py [SECONDS]: shows what an idle pve-nfs-rdma-sync costs, in the fast tier."""
import sys
import time

from bench_keeper import SETTLE_SECONDS, shares_of_a_core
from support.cluster import SYNC, listed, settle
from support.fast import installed_product, open_lab

KEEPER = r"system.slice/system-pve\x2dnfs\x2drdma.slice/pve-nfs-rdma@s0.service"
SERVICE = f"system.slice/{SYNC}.service"
STORAGES = 10


def private_kib(node):
    return int(node.run(f"grep ^Anonymous /proc/$(systemctl show --value -p MainPID {SYNC})"
                        "/smaps_rollup").out.split()[1])


def main(seconds=60):
    with installed_product() as product, open_lab(product) as lab:
        few, many = lab.pve1, lab.pve2
        lab.start([few, many])
        for number in range(STORAGES):
            many.add(f"s{number}", lab.nas.export(f"/export/s{number}"), "--all-nodes",
                     *(["--nodes", many.name] if number else []))
        settle(few, many)
        time.sleep(SETTLE_SECONDS)
        cgroups = {"a keeper": few.cgroup / KEEPER,
                   "the service, with 1 storage": few.cgroup / SERVICE,
                   f"the service, with {STORAGES}": many.cgroup / SERVICE}
        shares = shares_of_a_core(cgroups.values(), seconds)
        memory = [private_kib(node) for node in (few, many)]
        assert [row["sync"] for row in listed(few, "s0").values()] == ["applied"] * 2
    print(f"Shares of one core, over the same {seconds} s, with {STORAGES} definitions:")
    for name, share in zip(cgroups, shares):
        print(f"  {name:35}{share:.3%}")
    print(f"The services' private memory: {memory[0]} and {memory[1]} KiB")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
