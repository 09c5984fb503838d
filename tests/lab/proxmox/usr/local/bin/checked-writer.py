#!/usr/bin/python3
"""checked-writer.py write|write-locked FILE | verify FILE COUNT

A guest that would notice any error or lost byte. Proxmox VE's QEMU takes no locks, but programs in
containers do.
"""
import hashlib
import os
import signal
import sys
import time

BLOCK = 64 * 1024


def block(number):
    return hashlib.sha256(str(number).encode()).digest() * (BLOCK // 32)


def write(path):
    """Goes on until SIGTERM, with the count of blocks that were acknowledged in /run/written."""
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    disk = os.open(path, os.O_RDWR | os.O_CREAT | os.O_SYNC)
    if sys.argv[1] == "write-locked":
        os.lockf(disk, os.F_LOCK, 0)
    count = 0
    while signal.SIGTERM not in signal.sigpending():
        assert os.write(disk, block(count)) == BLOCK
        count += 1
        with open("/run/written.new", "w") as progress:
            print(count, file=progress)
        os.rename("/run/written.new", "/run/written")
        time.sleep(0.3)
    os.close(disk)
    open("/run/written.cleanly", "w").close()


def verify(path, count):
    with open(path, "rb") as disk:
        assert all(disk.read(BLOCK) == block(number) for number in range(int(count)))
        assert not disk.read()


{"write": write, "write-locked": write, "verify": verify}[sys.argv[1]](*sys.argv[2:])
