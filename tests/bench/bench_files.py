#!/usr/bin/python3
"""Shows how the time and memory of `add` grow with fstab and storage.cfg. Run it after make."""
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

BUILD = Path(__file__).resolve().parents[2] / "build"
RUNS = 9
FILES = [
    ("etc/fstab", "lines", (0, 1000, 10000),
     "192.0.2.2:/export/{0} /mnt/s{0} nfs proto=rdma,vers=4.2,hard,nofail,_netdev 0 0\n"),
    ("etc/pve/storage.cfg", "stanzas", (0, 500, 5000),
     "dir: s{0}\n\tpath /mnt/s{0}\n\tcontent images,rootdir\n\tis_mountpoint yes\n\tshared 1\n\n"),
]


def add_once(file, text):
    """Milliseconds and MiB. GNU time is small, whereas a child of Python starts from its peak."""
    root = Path(tempfile.mkdtemp(dir="/dev/shm"))  # so that no disk's fsync is measured
    try:
        (root / "etc/pve").mkdir(parents=True)
        (root / file).write_text(text)
        start = time.perf_counter()
        done = subprocess.run(["time", "-f", "%M", BUILD / "pve-nfs-rdma", "add", "fast",
                               "192.0.2.1:/export/vm", "--root", root],
                              check=True, capture_output=True)
        return 1000 * (time.perf_counter() - start), int(done.stderr.split()[-1]) / 1024
    finally:
        subprocess.run(["chattr", "-i", root / "mnt/pve/fast"], capture_output=True)
        shutil.rmtree(root)


def main():
    for file, unit, sizes, entry in FILES:
        texts = ["".join(map(entry.format, range(size))) for size in sizes]
        rounds = [[add_once(file, text) for text in texts] for _ in range(RUNS)]
        empty, small, large = ([min(figures) for figures in zip(*runs)] for runs in zip(*rounds))
        for size, (milliseconds, mebibytes) in zip(sizes, (empty, small, large)):
            print(f"{Path(file).name} {size:5} {unit}: {milliseconds:6.1f} ms {mebibytes:5.1f} MiB")
        growth = [(big - base) / (little - base) for base, little, big in zip(empty, small, large)]
        print("  ten times the input, less the empty run: time x{:.1f}, memory x{:.1f}"
              .format(*growth))


if __name__ == "__main__":
    main()
