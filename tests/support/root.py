"""A folder that stands for a node's files, for the commands' --root."""
import json
import os

from support.programs import run

FSTAB = b"# <file system> <mount point>\n/dev/pve/root / ext4 errors=remount-ro 0 1\n"
CONFIG = b"dir: local\n\tpath /var/lib/vz\n\tcontent iso,vztmpl,backup\n\n"


class Root:
    def __init__(self, path, fstab=FSTAB, config=CONFIG):
        self.path = path
        self.fstab = path / "etc/fstab"
        self.config = path / "etc/pve/storage.cfg"
        self.write("etc/fstab", fstab)
        self.write("etc/pve/storage.cfg", config)

    def write(self, name, content):
        file = self.path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())

    def append(self, file, text):
        file.write_bytes(file.read_bytes() + text.encode())

    def join_cluster(self):
        nodes = {name: {"id": number, "online": 1, "ip": f"192.0.2.1{number}"}
                 for number, name in ((1, "pve1"), (2, "pve2"))}
        self.write("etc/pve/.members", json.dumps({"nodename": "pve1", "nodelist": nodes}))

    def pnr(self, command, *arguments, **more):
        return run("pve-nfs-rdma", command, "--root", self.path, *arguments, **more)

    def files(self):
        """Every file's content and every link's target."""
        return {str(file.relative_to(self.path)):
                os.readlink(file) if file.is_symlink() else file.read_bytes()
                for file in self.path.rglob("*") if file.is_symlink() or file.is_file()}
