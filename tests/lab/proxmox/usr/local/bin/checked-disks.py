#!/usr/bin/python3
"""checked-disks.py write|write-locked FILE... | verify FILE COUNT...: guests side by side.

Proxmox VE's QEMU takes no locks, but programs in containers do. /run/disks/NAME holds the count of
a disk's blocks that were acknowledged, and /run/disks/pauses a line for each write that took long.
An error ends all.
"""
import fcntl
import hashlib
import mmap
import os
import signal
import struct
import sys
import threading
import time

BLOCK = 16 * 1024
LONG = 0.25
FOLDER = "/run/disks"


def block(path, number):
    seed = f"{os.path.basename(path)} {number}".encode()
    return hashlib.sha256(seed).digest() * (BLOCK // 32)


def write_disk(path, direct, stop):
    name = os.path.basename(path)
    disk = os.open(path, os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_DSYNC | direct)
    if sys.argv[1] == "write-locked":
        fcntl.fcntl(disk, fcntl.F_OFD_SETLK, struct.pack("hhqqi4x", fcntl.F_RDLCK, 0, 100, 1, 0))
    buffer, count = mmap.mmap(-1, BLOCK), 0
    while not stop.wait(0.2):
        buffer[:] = block(path, count)
        began = time.monotonic()
        assert os.write(disk, buffer) == BLOCK
        count += 1
        if (took := time.monotonic() - began) > LONG:
            with open(f"{FOLDER}/pauses", "a") as pauses:
                print(name, f"{took:.2f}", file=pauses)
        with open(f"{FOLDER}/.{name}", "w") as progress:
            print(count, file=progress)
        os.rename(f"{FOLDER}/.{name}", f"{FOLDER}/{name}")
    os.close(disk)


def fail(details):
    with open(f"{FOLDER}/errors", "a") as errors:
        print(repr(details.exc_value), file=errors)
    os._exit(1)


def write(*paths):
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    threading.excepthook = fail
    stop = threading.Event()
    # The kernel asks for no delegation with O_DIRECT, so only every second disk has that.
    threads = [threading.Thread(target=write_disk, args=(path, os.O_DIRECT * (number % 2), stop))
               for number, path in enumerate(paths)]
    for thread in threads:
        thread.start()
    signal.sigwait([signal.SIGTERM])
    stop.set()
    for thread in threads:
        thread.join()
    open(f"{FOLDER}/finished", "w").close()


def verify(*words):
    for path, count in zip(words[::2], words[1::2]):
        with open(path, "rb") as disk:
            assert all(disk.read(BLOCK) == block(path, number) for number in range(int(count)))
            assert not disk.read()


{"write": write, "write-locked": write, "verify": verify}[sys.argv[1]](*sys.argv[2:])
