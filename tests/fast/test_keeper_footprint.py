"""The keeper runs for years, so no check may leave memory or a descriptor behind."""
import json
import os
import signal
import time
from pathlib import Path


def footprint(node, checks):
    """The keeper's private KiB and its descriptors, once it has been hurried to so many checks."""
    root = Path(f"/proc/{node.pid}/root")
    process = root / "proc" / node.keeper("fast")
    handle = os.open(process, os.O_RDONLY)
    deadline = time.monotonic() + 900
    while json.loads((root / "run/pve-nfs-rdma/fast.keeper").read_text())["checks"] < checks:
        assert time.monotonic() < deadline
        signal.pidfd_send_signal(handle, signal.SIGHUP)
        time.sleep(0.02)
    os.close(handle)

    samples = [node.run(f"sleep 0.1; cd /proc/{process.name}; ls fd | wc -l; "
                        "awk '/^Anonymous/ { print $2 }' smaps_rollup").out.split()
               for _ in range(10)]
    return [min(int(sample[column]) for sample in samples) for column in (1, 0)]


def test_the_keeper_stays_small_over_a_thousand_checks(node, export):
    node.add("fast", export)
    keeper = node.keeper("fast")
    # The allocator's caches fill during the first checks. A leak in each would add 32 KiB.
    early, late = footprint(node, 200), footprint(node, 1200)
    print(f"private KiB and descriptors: {early} early, {late} late")
    assert late[0] < 2048 and late[0] <= early[0] + 16 and late[1] == early[1]
    assert node.keeper("fast") == keeper
