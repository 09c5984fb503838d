#!/usr/bin/python3
"""Shows how the time and memory for an fstab grow with its lines. Run it after make."""
import os
import subprocess
import tempfile
import time
from pathlib import Path

BUILD = Path(__file__).resolve().parents[2] / "build"
LINE = ("192.0.2.1:/export/{0} /mnt/pve/s{0} nfs proto=rdma,vers=4.2,hard,nofail,_netdev,"
        "x-pve-nfs-rdma.id=s{0} 0 0\n")


def milliseconds(argv):
    """The least of five runs."""
    times = []
    for _ in range(5):
        start = time.perf_counter()
        subprocess.run(argv, check=True, stdout=subprocess.DEVNULL)
        times.append(1000 * (time.perf_counter() - start))
    return min(times)


def mebibytes(argv):
    """GNU time is small, whereas a child of Python would start from Python's own peak."""
    done = subprocess.run(["time", "-f", "%M", *argv], check=True, capture_output=True)
    return int(done.stderr.split()[-1]) / 1024


def main():
    with tempfile.TemporaryDirectory() as root:
        fstab = Path(root, "etc/fstab")
        os.mkdir(fstab.parent)
        argv = [BUILD / "pve-nfs-rdma-fstab", "--check", fstab]
        for lines in (1000, 10000, 100000):
            fstab.write_text("".join(map(LINE.format, range(lines))))
            print(f"{lines:7} lines: {milliseconds(argv):7.1f} ms {mebibytes(argv):6.1f} MiB")


if __name__ == "__main__":
    main()
