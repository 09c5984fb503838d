"""Originals and copies of a share in the fast tier, and which of them a node would give a guest."""
import json
import shutil

from support.cluster import FAST, settle
from support.fast import wait_for
from support.programs import TOP, execute

DISK = "images/disk.raw"


def replicate(source, target):
    """As a replication job would, with the marker directory and all that is in it."""
    for entry in target.directory.iterdir():
        shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
    shutil.copytree(source.directory, target.directory, dirs_exist_ok=True,
                    ignore=shutil.ignore_patterns(".pve-nfs-rdma.witness-*", "*-trial.*"))
    return target


def copy_of(lab, export, path="/export/copy"):
    return replicate(export, lab.nas.export(path))


def active_on(node):
    """The server's directory on which Proxmox VE would start a guest on that node, or None."""
    def mounted():
        return [mount for export in node.lab.nas.exports.values() for mount in export.mounts
                if mount.node is node and mount.target == FAST and mount.is_mounted]

    before, is_guarded = mounted(), node.is_on and node.is_guarded("fast")
    return before[-1].export.directory if is_guarded and before and before == mounted() else None


def wait_until_active(directory, *nodes):
    wait_for(lambda: all(active_on(node) == directory for node in nodes), 90, "an active storage")


def generation(lab):
    return json.loads((lab.etc_pve / "pve-nfs-rdma/fast.generation").read_text())


def names_in(export):
    return [entry.name for entry in (export.directory / ".pve-nfs-rdma.fast").iterdir()]


def start_guest(node, vmid=100):
    node.start_guest(vmid, f"fast:{vmid}/disk.raw", f"exec sleep infinity >>{FAST}/{DISK}")


def hurry(*nodes):
    """Returns once each node's sync service and keeper have had their say."""
    def checks(node):
        return json.loads(node.read("/run/pve-nfs-rdma/fast.keeper"))["checks"]

    settle(*nodes)
    for node in nodes:
        before = checks(node)
        wait_for(lambda: node.check_now("fast") or checks(node) >= before + 2, 60, "two checks")


def point_fstab_at(node, source):
    node.run(f"sed -i '/id=fast[, ]/s,^[^ ]*,{source},' /etc/fstab")


def upgrade(node):
    """As dpkg would."""
    node.unpack(node.lab.product)
    node.write("/run/postinst", (TOP / "debian/pve-nfs-rdma.postinst").read_text().replace(
        "#DEBHELPER#", "systemd-tmpfiles --create pve-nfs-rdma.conf"))
    node.run("sh /run/postinst configure")
    node.wait_until("systemctl is-active pve-nfs-rdma-sync")


def reinstall(node, product=True, fstab=""):
    """Another machine takes the node's name."""
    node.close()
    execute(["chattr", "-i", *node.folder.glob("root/mnt/pve/*")])
    shutil.rmtree(node.folder)
    node.install(node.lab.product if product else None)
    if fstab:
        (node.folder / "root/etc/fstab").write_text(fstab)
    node.lab.announce()
    node.power_on()
    node.wait_for_boot(50)
