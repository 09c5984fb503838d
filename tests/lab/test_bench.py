"""bench and tune on real mounts. The figures come from emulation, and mean nothing."""
import json

import pytest

from support.lab import IGNORES_NCONNECT

SOURCE = "192.0.2.1:/export/vm"
SHORT = ["--runtime", "1", "--size", "16M", "--json"]
# The real fio, with a copy of its last result.
WITNESS = '#!/bin/sh\n/usr/bin/fio "$@" >/tmp/fio.json && cat /tmp/fio.json\n'
NOTHING_LEFT = """test -z "$(pgrep -x fio)"; test ! -e /run/pve-nfs-rdma-bench
    test -z "$(grep -ls pve-nfs-rdma-bench /proc/[0-9]*/mountinfo /run/mount/utab)" """


def mounts(result):
    return [(mount["transport"], mount["version"], mount["connections"])
            for mount in result["mounts"]]


def expect_clean_run(lab, result, jobs):
    assert len(result["jobs"]) == jobs
    for job in result["jobs"]:
        for item in job["results"]:
            assert item["credible"] and "other-traffic" not in item["flags"], job
    expect_nothing_left(lab)


def expect_nothing_left(lab):
    lab.pve1.run(NOTHING_LEFT)
    assert "bench" not in lab.nas.run("ls -A /export/vm").out


def run_profiles(lab, node):
    node.start_guest(100, "fast:100/vm-100-disk-0.raw")
    for target in ("fast", SOURCE):
        error = node.pnr("bench", target, *SHORT, status=1).json["error"]
        assert error["code"] == "in-use" and "100" in error["cause"]
    assert "/dev/vda (ext4" in node.pnr("bench", "/var/lib/vz", status=1).err

    node.write("/usr/local/bin/fio", WITNESS, "755")
    result = node.pnr("bench", "fast", "--force", "--profile", "vm", *SHORT).json
    expect_clean_run(lab, result, jobs=8)
    assert mounts(result) == [("rdma", "4.2", 1)] and result["node"]["adapter"] == "rxe0"
    told = json.loads(node.read("/tmp/fio.json"))["jobs"][0]["mixed"]
    [shown] = result["jobs"][-1]["results"]
    assert shown["bytes_per_second"] == told["bw_bytes"]
    assert abs(shown["iops"] - told["iops"]) < 0.1
    assert abs(shown["p99_ms"] - told["lat_ns"]["percentile"]["99.000000"] / 1e6) < 0.001

    node.stop_guest(100)
    node.run("rm /usr/local/bin/fio")
    result = node.pnr("bench", "/mnt/pve/fast/images", "--profile", "matrix",
                      "--jobs", "sync-4k-1x1,sync-128k-4x4", *SHORT).json
    expect_clean_run(lab, result, jobs=2)


def tune(lab, node):
    done = node.pnr("tune", "fast", "--jobs", "many-guests", "--repeat", "2", "--apply", *SHORT,
                    status=None)
    result = done.json
    expect_clean_run(lab, result, jobs=1)
    wanted = [1] * 5 if IGNORES_NCONNECT else [1, 2, 4, 8, 16]
    assert mounts(result) == [("rdma", "4.1", count) for count in wanted]
    # Emulation is nearly always too noisy for advice. tests/fast/test_tune.py has both outcomes.
    best, too_noisy = (result["recommendation"][key] for key in ("nconnect", "too_noisy"))
    assert (best is None) == (IGNORES_NCONNECT or too_noisy) == ("applied" not in result)
    done.expect(int(best is None))
    assert best or result["error"]["code"] == "no-recommendation"
    fstab = node.read("/etc/fstab")
    assert f"nconnect={best}," in fstab if best not in (None, 1) else "nconnect" not in fstab
    assert node.connections("/mnt/pve/fast") == ["rdma"] * (best or 1)


def interrupt_a_run_without_rdma(lab, node):
    node.run("rdma link del rxe0")
    assert "--transport tcp" in node.pnr("bench", SOURCE, status=1).err
    node.run(f"systemd-run -q -u bench -p KillSignal=SIGINT -p KillMode=process pve-nfs-rdma bench "
             f"{SOURCE} --transport prefer-rdma --size 16M --runtime 600")
    node.wait_until("ls -l /proc/$(pgrep -f '^fio.*time_based')/fd | grep bench")
    node.run("systemctl stop bench")
    expect_nothing_left(lab)


def test_a_storage(lab):
    lab.pve1.pnr("add", "fast", SOURCE, "--content", "images")
    run_profiles(lab, lab.pve1)
    tune(lab, lab.pve1)
    interrupt_a_run_without_rdma(lab, lab.pve1)


@pytest.mark.long
def test_temporary_mounts_beside_a_live_one(lab):
    node = lab.pve1
    node.run(f"mount -o vers=4.2,proto=tcp {SOURCE} /mnt")
    result = node.pnr("bench", "/mnt", "--compare", "--jobs", "latency", "--repeat", "2",
                      "--nconnect", "4", *SHORT)
    expect_clean_run(lab, result.json, jobs=1)
    assert mounts(result.json) == [("rdma", "4.1", 1), ("tcp", "4.1", 1), ("tcp", "4.1", 4)]
    order = [line.split()[-1] for line in result.err.splitlines() if "latency over" in line]
    assert order == ["rdma", "tcp", "tcp-4", "tcp", "tcp-4", "rdma"]
    assert node.connections("/mnt") == ["tcp"]

    result = node.pnr("bench", "[2001:db8::1]:/export/vm", "--options", "vers=3", *SHORT).json
    expect_clean_run(lab, result, jobs=4)
    assert mounts(result) == [("rdma", "3", 1)]

    node.run(f"mkdir /a /b; mount -o vers=4.1 {SOURCE} /a; mount -o vers=4.0 {SOURCE} /b")
    error = node.pnr("bench", SOURCE, "--compare", *SHORT, status=1).json["error"]
    assert error["code"] == "no-free-version" and "4.0 is used by /b" in error["cause"]

    # A lazily unmounted share is in no table of mounts, but still has its connection.
    hidden = node.run(f"cd /a; umount -l /a; pve-nfs-rdma bench {SOURCE} --options tcp", 1)
    assert "hidden NFS 4.1 mount" in hidden.err
    expect_nothing_left(lab)
