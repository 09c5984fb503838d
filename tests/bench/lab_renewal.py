"""How soon after a file was made a stat() of its directory no longer needs the server."""
from support.lab import open_lab

# A stat() that asks the server sleeps, which counts as a voluntary context switch.
MEASURE = """
import os, random, resource, time
FOLDER, TRIES = "/mnt/pve/fast/images", 30

def is_cached(delay):
    time.sleep(random.uniform(0.1, 0.2))
    os.mknod(f"{FOLDER}/{time.time_ns()}")
    time.sleep(delay / 1000)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw
    os.stat(FOLDER)
    return resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw == before

print(", ".join(f"{delay} ms: {sum(is_cached(delay) for _ in range(TRIES))}/{TRIES}"
                for delay in (0, 10, 30, 100)))
"""

if __name__ == "__main__":
    with open_lab() as lab:
        lab.start([lab.pve1])
        lab.pve1.pnr("add", "fast", "192.0.2.1:/export/vm")
        for label, command in (("with the keeper", "sleep 5"),
                               ("without", "systemctl stop pve-nfs-rdma@fast")):
            cached = lab.pve1.run(f"{command}; python3 -", input=MEASURE.encode()).out
            print(f"cached, {label}, after {cached}", end="")
