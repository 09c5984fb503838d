"""Compares a full scan in the lab with the usual way to learn as much: showmount, then a mount."""
import statistics

from support.lab import open_lab

RUNS = 9
WAYS = {
    "full scan": "pve-nfs-rdma scan 192.0.2.1",
    "showmount and one trial mount":
        "showmount -e 192.0.2.1; mount -o proto=rdma 192.0.2.1:/export/vm /mnt; umount /mnt",
}


def milliseconds(node, script):
    """Timed inside the guest, so that SSH is left out."""
    timed = f"start=$EPOCHREALTIME; {{ {script}; }} >/dev/null; echo $start $EPOCHREALTIME"
    start, end = map(float, node.run(timed).out.split())
    return 1000 * (end - start)


def compare(node):
    node.pnr("scan", "-o", "rdma", "--timeout", 60, "192.0.2.1")  # fails unless RDMA works
    rounds = [[milliseconds(node, way) for way in WAYS.values()] for _ in range(RUNS)]
    ours, usual = figures = [statistics.median(times) for times in zip(*rounds)]
    print("; ".join(f"{way}: {figure:.0f} ms" for way, figure in zip(WAYS, figures)) +
          f"; x{ours / usual:.2f}")


if __name__ == "__main__":
    with open_lab() as lab:
        lab.start([lab.pve1])
        compare(lab.pve1)
