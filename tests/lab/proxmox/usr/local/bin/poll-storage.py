#!/usr/bin/python3
"""poll-storage.py ID: activates a storage every 10 s as Proxmox VE does, and times each round."""
import os
import select
import signal
import sys
import time


def within_two_seconds(call):
    child = os.fork()
    if not child:
        os._exit(0 if call() else 1)
    watch = os.pidfd_open(child)
    if not select.select([watch], [], [], 2)[0]:
        os.kill(child, signal.SIGKILL)
    os.close(watch)
    return os.waitpid(child, 0)[1] == 0


def activate(name):
    path = f"/mnt/pve/{name}"
    mount_point = os.path.realpath(f"/var/lib/pve-nfs-rdma/{name}")
    with open("/proc/mounts") as mounts:
        if mount_point not in (line.split()[1] for line in mounts):
            return False
    return (within_two_seconds(lambda: os.path.isdir(path))
            and all(os.path.isdir(f"{path}/{folder}") for folder in ("images", "private", "dump"))
            and within_two_seconds(lambda: os.statvfs(path)))


while True:
    print("begin", flush=True)
    start = time.monotonic()
    state = "active" if activate(sys.argv[1]) else "inactive"
    print(state, time.monotonic() - start, flush=True)
    time.sleep(10)
