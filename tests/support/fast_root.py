"""The files of a fresh node in the fast tier. Of this machine it gets /usr, without the units."""
import os
import shutil
import stat
import uuid
from pathlib import Path

from support.fast_nas import ADDRESSES, HOST_NAME
from support.programs import BUILD, TOP, execute

SYSTEMD = Path("/usr/lib/systemd")
PROXMOX = TOP / "tests/lab/proxmox"
HIDDEN = ("local", "lib/systemd/system", "lib/systemd/system-generators", "lib/modules-load.d")
UNITS = ("*.target", "systemd-journald.service", "systemd-journald.socket",
         "systemd-journald-dev-log.socket", "systemd-poweroff.service")
FROM_ETC = ("alternatives", "debian_version", "group", "ld.so.cache", "os-release", "passwd")
STAND_INS = ("sbin/mount.nfs", "sbin/mount.nfs4", "sbin/pvesm", "bin/ssh")
DIRECTORIES = ("dev", "etc/pve", "mnt/pve", "proc", "root", "run", "sys", "test", "tmp", "usr",
               "var/lib/vz", "var/log", "var/tmp", "etc/systemd/system/multi-user.target.wants")


def make_usr(usr, product):
    """The upper layer of the node's /usr."""
    for name in HIDDEN:
        (usr / name).mkdir(parents=True)
        os.setxattr(usr / name, "trusted.overlay.opaque", b"y")
    execute(["cp", "-P", "-t", usr / "lib/systemd/system",
             *(unit for pattern in UNITS for unit in (SYSTEMD / "system").glob(pattern))])
    shutil.copy(SYSTEMD / "system-generators/systemd-fstab-generator",
                usr / "lib/systemd/system-generators")
    for name in STAND_INS:
        (usr / name).parent.mkdir(exist_ok=True)
        shutil.copy(TOP / "tests/fast/node/stand-in", usr / name)
    for name in ("sbin/umount.nfs", "sbin/umount.nfs4"):
        os.mknod(usr / name, stat.S_IFCHR)  # which an overlay takes for "deleted"
    shutil.copy(BUILD / "mount-tables.so", usr / "lib")
    for tree in filter(None, (PROXMOX, product)):
        execute(["cp", "-R", tree / "usr", usr.parent])


def make_etc(etc, name):
    execute(["cp", "-RP", "-t", etc, PROXMOX / "etc/systemd", *(f"/etc/{n}" for n in FROM_ETC)])
    for unit in ("pve-guests.service", "remote-fs.target", "systemd-journald.service"):
        (etc / "systemd/system/multi-user.target.wants" / unit).symlink_to(f"../{unit}")
    # cp would notice that what it opened is not the file in /proc.
    guests = etc / "systemd/system/pve-guests.service"
    guests.write_text(guests.read_text().replace("=cp /proc/self/mounts ",
                                                 "=dd status=none if=/proc/self/mounts of="))
    (etc / "mtab").symlink_to("/proc/self/mounts")
    for file, text in {
        "fstab": "# The root is mounted before the boot.\n",
        "hostname": f"{name}\n",
        "hosts": f"127.0.0.1 localhost\n{ADDRESSES[0]} {HOST_NAME}\n",
        "ld.so.preload": "/usr/lib/mount-tables.so\n",
        "machine-id": f"{uuid.uuid4().hex}\n",
        "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\n",
        "systemd/journald.conf": "[Journal]\nReadKMsg=no\nAudit=\nRuntimeMaxUse=16M\n",
    }.items():
        (etc / file).write_text(text)


def make_files(folder, name, product):
    """Fills `folder` with what tests/fast/node/init mounts."""
    root = folder / "root"
    for directory in (folder / "work", folder / "test", *(root / name for name in DIRECTORIES)):
        directory.mkdir(parents=True)
    for directory in ("tmp", "var/tmp"):
        (root / directory).chmod(0o1777)
    for directory in ("bin", "sbin", "lib", "lib64"):
        (root / directory).symlink_to(f"usr/{directory}")
    (root / "var/run").symlink_to("/run")
    (folder / "local").symlink_to(f"nodes/{name}")
    make_usr(folder / "usr", product)
    make_etc(root / "etc", name)
    if product:
        for other in set(product.iterdir()) - {product / "usr"}:
            execute(["cp", "-R", other, root])
