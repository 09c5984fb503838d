#!/usr/bin/python3
"""bench_list.py [PROGRAM]: shows how `list --root` grows with the nodes and with the storages."""
import resource
import sys
import tempfile
import time
from pathlib import Path

from support.programs import BUILD, execute
from support.reports import ClusterRoot

RUNS = 15
EMPTY, USUAL = (1, 0), (32, 50)
LARGER = {"nodes": (128, 50), "storages": (32, 200)}


def processor_ms():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return 1000 * (usage.ru_utime + usage.ru_stime)


def list_once(argv):
    """The time on the clock, and the processor's."""
    start, before = time.monotonic(), processor_ms()
    execute(argv)
    return 1000 * (time.monotonic() - start), processor_ms() - before


def measure(commands):
    rounds = [list(map(list_once, commands.values())) for _ in range(RUNS)]
    used = {}
    for (nodes, storages), runs in zip(commands, zip(*rounds)):
        elapsed, used[nodes, storages] = map(min, zip(*runs))
        print(f"  {nodes:3} nodes, {storages:3} storages: {elapsed:6.1f} ms, "
              f"{used[nodes, storages]:6.1f} ms of processor time")
    for name, size in LARGER.items():
        print(f"  four times the {name}, less the empty run: "
              f"x{(used[size] - used[EMPTY]) / (used[USUAL] - used[EMPTY]):.1f}")


def main(program=BUILD / "pve-nfs-rdma"):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        commands = {}
        for nodes, storages in (EMPTY, USUAL, *LARGER.values()):
            root = ClusterRoot(Path(folder, f"{nodes}-{storages}"), nodes,
                               [f"s{number}" for number in range(storages)])
            argv = commands[nodes, storages] = [program, "list", "--root", root.path]
            assert [row["sync"] for storage in execute([*argv, "--json"]).json["storages"]
                    for row in storage["nodes"]] == ["applied"] * nodes * storages
        for flags in ([], ["--json"]):
            print("list", *flags)
            measure({size: argv + flags for size, argv in commands.items()})


if __name__ == "__main__":
    main(*sys.argv[1:])
