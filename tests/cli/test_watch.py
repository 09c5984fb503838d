"""status --watch, on counters that the test writes."""
import json
import subprocess

import pytest

from support.programs import BUILD
from support.root import Root

MOUNT = "36 1 0:50 / /mnt/pve/fast rw - nfs4 192.0.2.1:/export/vm rw,vers=4.2,addr=192.0.2.1\n"


@pytest.fixture
def root(tmp_path):
    root = Root(tmp_path)
    root.pnr("add", "fast", "192.0.2.1:/export/vm")
    (root.path / "proc/self").mkdir(parents=True)
    (root.path / "proc/self/mountinfo").write_text(MOUNT)
    count(root, 1)
    return root


def count(root, rounds):
    """In each round, 100 reads take 0.1 + 0.4 ms each, and 10 writes 3 + 2 ms."""
    def line(name, calls, queue, server, total):
        return f"\t{name}: {calls * rounds} {calls * rounds} 0 9 9 " + " ".join(
            str(value * rounds) for value in (queue, server, total)) + " 0\n"

    draft = root.path / "proc/self/draft"
    draft.write_text(
        "device 192.0.2.1:/export/vm mounted on /mnt/pve/fast with fstype nfs4 statvers=1.1\n"
        f"\tbytes:\t1 2 3 4 {409600 * rounds} {10485760 * rounds} 7 8\n\tper-op statistics\n"
        + line("READ", 60, 1, 30, 35) + line("READ_PLUS", 40, 1, 10, 15)
        + line("WRITE", 10, 25, 20, 50) + line("READDIR", 999, 999, 999, 999))
    draft.rename(root.path / "proc/self/mountstats")


def test_each_sample_has_the_averages_since_the_last(root):
    argv = [BUILD / "pve-nfs-rdma", "status", "--watch", "--json", "--root", root.path]
    with subprocess.Popen(argv, stdout=subprocess.PIPE) as watch:
        def next_unlike(io):
            samples = (json.loads(line) for line in watch.stdout)
            return next(sample for sample in samples if sample["storages"][0]["read"] != io)

        try:
            idle = json.loads(watch.stdout.readline())["storages"][0]["read"]
            count(root, 3)
            sample = next_unlike(idle)
            count(root, 1)
            remounted = next_unlike(idle)
        finally:
            watch.kill()
    assert idle == {"iops": 0, "bytes_per_second": 0, "node_ms": None, "server_ms": None}
    fast, seconds = sample["storages"][0], sample["seconds"]
    assert fast["read"] == pytest.approx({"iops": 200 / seconds, "node_ms": 0.1, "server_ms": 0.4,
                                          "bytes_per_second": 819200 / seconds}, rel=0.01)
    assert (fast["write"]["node_ms"], fast["write"]["server_ms"]) == (3, 2)
    assert fast["write"]["bytes_per_second"] == pytest.approx(20971520 / seconds, rel=0.01)
    assert remounted["storages"][0]["read"] is None


def test_the_table_and_the_mistakes(root):
    lines = root.pnr("status", "--watch", "--interval", 1, "--count", 1).out.splitlines()
    assert [line.split() for line in lines[2:4]] == [
        ["fast", "-", kind, "0", "0", "B/s", "-", "-"] for kind in ("read", "write")]
    assert "no such storage" in root.pnr("status", "--watch", "slow", status=1).err
    assert "need --watch" in root.pnr("status", "--count", 1, status=2).err
    (root.path / "etc/fstab").write_text("")
    (root.path / "etc/pve/storage.cfg").write_text("")
    assert "no storage yet" in root.pnr("status", "--watch", "--interval", 1, "--count", 1).out


def test_storages_on_one_superblock_are_marked(root):
    mounts = MOUNT
    for number, (name, device) in enumerate([("iso", "0:50"), ("far", "0:51")], 37):
        root.pnr("add", name, f"192.0.2.1:/export/{name}")
        mounts += (MOUNT.replace("36", str(number)).replace("0:50", device)
                   .replace("fast", name).replace("/vm", f"/{name}"))
    (root.path / "proc/self/mountinfo").write_text(mounts)
    once = ("status", "--watch", "--interval", 1, "--count", 1)
    assert {each["id"]: each["counted_with"] for each in root.pnr(*once, "--json").json["storages"]
            } == {"fast": ["iso"], "iso": ["fast"], "far": []}
    *rows, note = root.pnr(*once, "fast", "far").out.strip().splitlines()[2:]
    assert {(row.split()[0], row.split()[2]) for row in rows} == {
        ("fast", "read*"), ("fast", "write*"), ("far", "read"), ("far", "write")}
    assert note == "* The figures of fast include the I/O of iso."
