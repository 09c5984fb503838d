"""The live I/O figures, beside those of fio and nfsiostat."""
import json
import re

import pytest

FAST = "/mnt/pve/fast"


def test_the_figures_agree_with_fio_and_nfsiostat(lab):
    node = lab.pve1
    node.pnr("add", "fast", "192.0.2.1:/export/vm")
    lab.nas.run("truncate -s 16M /export/vm/data")
    node.run("systemd-run -q -u watch -p StandardOutput=file:/run/samples "
             "pve-nfs-rdma status --watch --json --interval 1")
    node.wait_until("test -s /run/samples")
    fio = node.run(f"fio --name io --filename {FAST}/data --rw randrw --bs 64k --direct 1 "
                   "--number_ios 600 --io_size 1G --output-format json",
                   timeout=200).json["jobs"][0]
    seen = len(node.read("/run/samples").splitlines())
    node.wait_until(f"test $(wc -l </run/samples) -gt {seen + 1}")
    node.run("systemctl stop watch")
    samples = [json.loads(line) for line in node.read("/run/samples").splitlines()]
    reference = node.run(f"nfsiostat {FAST}").out
    metrics = node.pnr("status", "--output-format", "prometheus").out

    for kind in ("read", "write"):
        rows = [(sample["storages"][0][kind], sample["seconds"]) for sample in samples]
        calls = sum(io["iops"] * seconds for io, seconds in rows)

        def mean(key):
            return sum((io[key] or 0) * io["iops"] * seconds for io, seconds in rows) / calls

        def metric(name):
            return float(re.search(rf'pve_nfs_rdma_{kind}{name}_total{{.*}} (.*)', metrics)[1])

        assert calls == pytest.approx(fio[kind]["total_ios"], rel=0.02)
        assert sum(io["bytes_per_second"] * seconds for io, seconds in rows) == pytest.approx(
            fio[kind]["io_bytes"], rel=0.02)
        total, by_fio = mean("node_ms") + mean("server_ms"), fio[kind]["lat_ns"]["mean"] / 1e6
        print(f"{kind}: {mean('node_ms'):.2f} + {mean('server_ms'):.2f} ms; fio {by_fio:.2f} ms")
        # fio also counts the system call, which an emulated processor makes slow.
        assert 0.4 * by_fio < total < 1.02 * by_fio

        # Like nfsiostat, the metrics count from the mount on, with add's own trial.
        columns = re.search(rf"^{kind}:.*\n(.*)", reference, re.MULTILINE)[1].split()
        assert [1000 * metric("_server_seconds") / metric("s"),
                1000 * (metric("_node_seconds") + metric("_server_seconds")) / metric("s")
                ] == pytest.approx([float(columns[5]), float(columns[6])], rel=0.01)
