#!/usr/bin/python3
"""checked-qemu.py write FILE | verify FILE COUNT: a VM's qcow2 disk, through QEMU's block layer.

The disk is opened as Proxmox VE opens it: without locks or cache, and with io_uring. Each block
takes a new cluster. /run/qemu-written holds the count of those that were acknowledged.
"""
import os
import signal
import subprocess
import sys

BLOCK = 64 * 1024
OPTIONS = "driver=qcow2,file.filename={},file.locking=off,file.aio=io_uring"


def request(verb, number):
    return f"{verb} -P {number % 255 + 1} {number * BLOCK} {BLOCK}"


def write(path):
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    subprocess.run(["qemu-img", "create", "-q", "-f", "qcow2", path, "1G"], check=True)
    qemu = subprocess.Popen(["qemu-io", "-t", "none", "--image-opts", OPTIONS.format(path)],
                            stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1)
    count = 0
    while not signal.sigtimedwait([signal.SIGTERM], 0.3):
        print(request("write -f", count), file=qemu.stdin)
        assert f"wrote {BLOCK}/{BLOCK}" in qemu.stdout.readline() and qemu.stdout.readline()
        count += 1
        with open("/run/qemu-written.new", "w") as progress:
            print(count, file=progress)
        os.rename("/run/qemu-written.new", "/run/qemu-written")
    qemu.communicate()
    assert qemu.returncode == 0
    open("/run/qemu-written.cleanly", "w").close()


def verify(path, count):
    subprocess.run(["qemu-img", "check", "-q", path], check=True)
    reads = [f"--cmd={request('read -q', number)}" for number in range(int(count))]
    subprocess.run(["qemu-io", "-r", "-f", "qcow2", *reads, path], check=True)


{"write": write, "verify": verify}[sys.argv[1]](*sys.argv[2:])
