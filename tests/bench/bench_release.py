#!/usr/bin/python3
"""Compares the time of `list` and `status` with the last release's, in turns. It needs root."""
import subprocess
import tempfile
from pathlib import Path

from bench_status import make_root, processor_ms
from support.fast import installed_product, released_product
from support.reports import ClusterRoot

RELEASE = "0.2.0"
RUNS = 15
NODES, DEFINED, MOUNTED = 32, 50, 3000


def run_once(product, words, last_storage):
    program = next(path for path in product.rglob("*bin/pve-nfs-rdma"))
    before = processor_ms()
    done = subprocess.run([program, *words], capture_output=True, text=True)
    used = processor_ms() - before
    assert last_storage in done.stdout, done.stderr
    return used


def compare(products, title, words, last_storage):
    rounds = [[run_once(product, words, last_storage) for product in products]
              for _ in range(RUNS)]
    old, new = map(min, zip(*rounds))
    print(f"{title}: {new:.1f} ms of processor time, x{new / old:.2f} of {RELEASE}")


def main():
    with installed_product() as ours, tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        products = released_product(RELEASE), ours
        cluster = ClusterRoot(Path(folder, "cluster"), NODES, [f"s{n}" for n in range(DEFINED)])
        make_root(Path(folder, "node"), MOUNTED)
        for flags in ([], ["--json"]):
            compare(products, " ".join(["list", *flags, f"of {NODES} nodes, {DEFINED} storages"]),
                    ["list", "--root", cluster.path, *flags], f"s{DEFINED - 1}")
            compare(products, " ".join(["status", *flags, f"of {MOUNTED} storages"]),
                    ["status", "--root", Path(folder, "node"), *flags], f"s{MOUNTED - 1}")


if __name__ == "__main__":
    main()
