"""The lab as tests see it: a server, one or two stand-ins for Proxmox nodes, and faults."""
import contextlib
import functools
import json
import os
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

from support.image import KERNEL, booted_disks, image_folder, locked, staged_product
from support.packages import built_packages
from support.programs import TOP, execute
from support.qemu import Guest, Network, together

SUITE = os.environ.get("LAB_SUITE", "trixie")
SERVER_SUITE = os.environ.get("LAB_SERVER_SUITE", SUITE)
# Linux 6.1, which is Debian 12's own kernel, does so for NFSv4 over RDMA.
IGNORES_NCONNECT = KERNEL.startswith("6.1.") if KERNEL else SUITE == "bookworm"
INSTALL = os.environ.get("LAB_INSTALL", "make")
STAND_INS = TOP / "tests/lab/proxmox"
OPEN_EXPORT = "rw,no_root_squash"


def archive(folder):
    return subprocess.check_output(["tar", "-C", folder, "--owner=0", "--group=0", "-c", "."])


class Server(Guest):
    def export(self, path, options=OPEN_EXPORT, clients="*"):
        """Makes the folder, and exports it for good."""
        line = f'"{path}" {clients}({options},no_subtree_check)'
        self.run(f"mkdir -p {shlex.quote(path)}; echo {shlex.quote(line)} >>/etc/exports; "
                 "exportfs -ra")


class Node(Guest):
    def pnr(self, *arguments, status=0, **more):
        return self.run(shlex.join(["pve-nfs-rdma", *map(str, arguments)]), status, **more)

    def unpack(self, folder):
        self.run("tar -C / -x --touch --no-overwrite-dir --keep-directory-symlink",
                 input=archive(folder))

    def start_guest(self, vmid, disk, command="sleep infinity"):
        """A stand-in for a running VM, whose configuration names the volume `disk`."""
        self.run(shlex.join(["start-guest", str(vmid), disk, "sh", "-c", command]))

    def stop_guest(self, vmid):
        self.run(f"systemctl stop guest-{vmid}")

    def status(self, name):
        """The storage's entry in the result of `status`."""
        return self.pnr("status", name, "--json", status=None).json["storages"][0]

    def traces(self):
        """All that `add` could leave behind, to compare before and after."""
        return self.run("cat /etc/fstab /etc/pve/storage.cfg; grep ' nfs' /proc/mounts || true; "
                        "find /etc/systemd/system /mnt -xdev; ls -A /var/lib/pve-nfs-rdma || true"
                        ).out

    def start_writer(self, vmid, storage, folder):
        """A guest that writes and checks `folder`/disk.raw, until finish_writer()."""
        self.start_guest(vmid, f"{storage}:{vmid}/disk.raw",
                         f"exec checked-writer.py write {folder}/disk.raw")
        self.wait_for_writer()

    def wait_for_writer(self, seconds=60):
        """Returns once the writer has got another block through."""
        self.run("rm -f /run/written")
        self.wait_until("test -s /run/written", seconds)

    def finish_writer(self, vmid, server, folder):
        """Asserts that it saw no error, and that `folder` on the server has each of its bytes."""
        self.stop_guest(vmid)
        count = self.run("rm /run/written.cleanly; cat /run/written").out.strip()
        server.run(f"python3 - verify {folder}/disk.raw {count}",
                   input=(STAND_INS / "usr/local/bin/checked-writer.py").read_bytes())

    def connections(self, path):
        """The transport of each connection of the mount at path, by the kernel's own word."""
        blocks = self.read("/proc/self/mountstats").split("\ndevice ")
        block = next((b for b in reversed(blocks) if f" mounted on {path} with " in b), "")
        return [line.split()[1] for line in block.splitlines() if line.strip().startswith("xprt:")]


class Lab:
    def __init__(self, image, folder, product):
        network = Network()
        server_image = image_folder(SERVER_SUITE)
        self.nas = Server("nas", server_image, folder, network)
        self.pve1 = Node("pve1", image, folder, network)
        self.pve2 = Node("pve2", image, folder, network)
        self.nodes = self.pve1, self.pve2
        self.etc_pve = self.pve1.etc_pve
        self._booted = {Server: booted_disks(server_image, folder),
                        Node: booted_disks(image, folder)}
        self._product = product
        self._saved = set()

    def _install(self, node, product):
        node.unpack(STAND_INS)
        if product and INSTALL == "deb":
            node.run("mkdir /tmp/deb; tar -C /tmp/deb -x; dpkg -i /tmp/deb/*.deb",
                     input=archive(self._product), timeout=400)
        elif product:
            node.unpack(self._product)
        node.run("become-proxmox")

    def start(self, nodes, product=True):
        """Fresh guests within seconds: a node is prepared once, and then resumed."""
        snapshot = "with-product" if product else "bare"
        for guest in (self.nas, *nodes):
            if not guest.disk.exists():
                shutil.copyfile(self._booted[type(guest)] / guest.disk.name, guest.disk)
            guest.power_on(snapshot if (guest.name, snapshot) in self._saved else "booted")
        for guest in (self.nas, *nodes):
            guest.wait_for_login()

        def prepare(node):
            if (node.name, snapshot) not in self._saved:
                self._install(node, product)
                node.save(snapshot)
                self._saved.add((node.name, snapshot))

        together(*(functools.partial(prepare, node) for node in nodes))

    def form_cluster(self):
        """Shares /etc/pve between both nodes. This machine has it as `etc_pve`."""
        host_key = self.pve1.read("/etc/ssh/ssh_host_ed25519_key.pub")
        for node in self.nodes:
            own = self.etc_pve / "nodes" / node.name
            own.mkdir(parents=True)
            (own / "ssh_known_hosts").write_text(f"{node.name} {host_key}")
        self.announce()
        for node in self.nodes:
            node.run("join-cluster")

    def announce(self, offline=()):
        """Writes each node's .members, which lists these nodes as offline."""
        listed = {node.name: {"id": number, "online": int(node not in offline), "ip": node.address}
                  for number, node in enumerate(self.nodes, 1)}
        for node in self.nodes:
            draft = self.etc_pve / "nodes" / node.name / ".members.new"
            draft.write_text(json.dumps({
                "nodename": node.name, "version": 1, "nodelist": listed,
                "cluster": {"name": "lab", "version": 1, "nodes": 2, "quorate": 1}}))
            draft.rename(draft.with_name(".members"))

    def stop(self):
        for guest in (self.pve2, self.pve1, self.nas):
            guest.power_off()
        shutil.rmtree(self.etc_pve, ignore_errors=True)


def product_folder(image, scratch):
    """What the nodes get: the packages themselves, or the files to copy."""
    if INSTALL == "make":
        return staged_product(image, SUITE)
    packages = built_packages(SUITE)
    if INSTALL == "deb":
        return packages
    assert INSTALL == "unpack", "LAB_INSTALL must be make, deb or unpack"
    execute(["dpkg-deb", "--extract", next(packages.glob("pve-nfs-rdma_*.deb")), scratch / "files"])
    return scratch / "files"


@contextlib.contextmanager
def open_lab(announce=lambda stage: None):
    """Waits until no other lab runs on this machine: two would starve each other."""
    assert os.geteuid() == 0, "the lab needs root, to build its image and to compile inside it"
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="lab-")))
        announce("Preparing the guests' image. The first time, this takes a few minutes.")
        image = image_folder(SUITE)
        announce("Compiling pve-nfs-rdma for the guests.")
        product = product_folder(image, folder)
        announce("Starting the guests. The first time, they boot.")
        stack.enter_context(locked("lab"))
        lab = Lab(image, folder, product)
        stack.callback(lab.stop)
        yield lab


def fill_caches():
    """The guests boot while the product is compiled."""
    image = image_folder(SUITE)

    def boot():
        with locked("lab"):
            booted_disks(image, Path(scratch))

    with tempfile.TemporaryDirectory(prefix="lab-") as scratch:
        together(boot, lambda: product_folder(image, Path(scratch)))


if __name__ == "__main__":
    fill_caches()
