#!/usr/bin/python3
"""Shows how the time of `status --root` grows with the number of storages. Run it after make."""
import json
import resource
import subprocess
import tempfile
from pathlib import Path

BUILD = Path(__file__).resolve().parents[2] / "build"
RUNS = 7
SIZES = (0, 400, 4000)
LINE = ("192.0.2.1:/export/s{0} /mnt/pve/s{0} nfs proto=rdma,port=20049,vers=4.2,hard,nofail,"
        "_netdev,x-pve-nfs-rdma.id=s{0} 0 0\n")
STANZA = ("dir: s{0}\n\tpath /mnt/pve/s{0}\n\tcontent images\n\tshared 1\n"
          "\tis_mountpoint /var/lib/pve-nfs-rdma/s{0}\n\n")


def make_root(root, size):
    """Each storage has its line, its stanza and one guest."""
    guests = root / "etc/pve/nodes/pve1/qemu-server"
    guests.mkdir(parents=True)
    (root / "etc/fstab").write_text("".join(map(LINE.format, range(size))))
    (root / "etc/pve/storage.cfg").write_text("".join(map(STANZA.format, range(size))))
    for number in range(size):
        (guests / f"{100 + number}.conf").write_text(f"scsi0: s{number}:100/disk.raw\n")


def processor_ms():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return 1000 * (usage.ru_utime + usage.ru_stime)


def status_once(root, size):
    before = processor_ms()
    done = subprocess.run([BUILD / "pve-nfs-rdma", "status", "--root", root, "--json"],
                          capture_output=True)
    assert len(json.loads(done.stdout)["storages"]) == size
    return processor_ms() - before


def main():
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        roots = [Path(folder, str(size)) for size in SIZES]
        for root, size in zip(roots, SIZES):
            make_root(root, size)
        rounds = [list(map(status_once, roots, SIZES)) for _ in range(RUNS)]
    empty, small, large = times = [min(runs) for runs in zip(*rounds)]
    for size, milliseconds in zip(SIZES, times):
        print(f"status {size:4} storages: {milliseconds:6.1f} ms of processor time")
    print(f"  ten times the input, less the empty run: x{(large - empty) / (small - empty):.1f}")


if __name__ == "__main__":
    main()
