"""`tune --apply` from start to end, with a fio whose figures the test chooses."""
import itertools
import json
import os

import pytest

from support.fast_nas import ADDRESSES

FLAGS = ["--jobs", "many-guests", "--repeat", "2", "--size", "16M", "--apply", "--json"]
STEADY = {1: [1000], 2: [1900], 4: [3000, 3030], 8: [3100], 16: [3050]}


@pytest.fixture
def storage(node, export):
    node.add("fast", export)
    # The kernel lists a client for as long as the temporary mount exists, and so does this link.
    address = bytes(map(int, ADDRESSES[0].split("."))).hex()
    (export.directory / "clients").write_text(f"v4 {address}  801   1 nas\n")
    node.run("mount -t tmpfs none /proc/fs; mkdir /proc/fs/nfsfs; "
             "ln -s /run/pve-nfs-rdma-bench/clients /proc/fs/nfsfs/servers; "
             "install -D $(realpath /sbin/mount.nfs) /usr/local/bin/fio")


def let_fio_report(node, iops_by_nconnect):
    """Each value of nconnect gets its figures in turn."""
    figures = {count: itertools.cycle(runs) for count, runs in iops_by_nconnect.items()}

    def fio(call):
        options = next(words[-1] for words in reversed(node.calls) if "mount.nfs" in words[0])
        nconnect = int(options.partition("nconnect=")[2].partition(",")[0] or 1)
        idle = {"io_bytes": 0, "bw_bytes": 0, "iops": 0}
        mixed = {"io_bytes": 1, "bw_bytes": 1, "iops": next(figures[nconnect]), "lat_ns": {
            "mean": 1e6, "max": 1e6, "percentile": {"95.000000": 1e6, "99.000000": 1e6}}}
        result = json.dumps({"jobs": [{"error": 0, "read": idle, "write": idle, "mixed": mixed}]})
        os.write(call.streams[1], b"fio-3.39\n" if "--version" in call.arguments
                 else result.encode())
        return 0

    node.stand_ins["fio"] = fio


def test_steady_figures_are_applied(node, storage):
    let_fio_report(node, STEADY)
    result = node.pnr("tune", "fast", *FLAGS).json

    assert result["recommendation"]["nconnect"] == 4 and result["applied"]["changed"]
    assert "nconnect=4," in node.read("/etc/fstab")
    assert "nconnect=4" in node.run("grep ' /mnt/pve/fast ' /proc/mounts").out


def test_noisy_figures_change_nothing(node, storage):
    let_fio_report(node, STEADY | {4: [3000, 11250]})
    before = node.traces()
    result = node.pnr("tune", "fast", *FLAGS, status=1).json

    assert result["error"]["code"] == "no-recommendation"
    assert "too noisy" in result["error"]["cause"] and "--runtime 30" in result["error"]["remedy"]
    assert result["recommendation"]["nconnect"] is None and "applied" not in result
    assert node.traces() == before
