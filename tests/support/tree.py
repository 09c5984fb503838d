"""A node as a folder, for `doctor --root`: the files, /proc and /sys that it would have."""
import ipaddress
import shutil

from support.programs import run

KERNEL = "6.14.8-2-pve"
OPTIONS = "proto=rdma,port=20049,vers=4.2,hard"
STANZA = "dir: fast\n\tpath /mnt/pve/fast\n\tcontent images\n\tshared 1\n\tis_mountpoint yes\n\n"


class Tree:
    def __init__(self, root):
        self.root = root
        self.write("etc/hostname", "pve1\n")
        self.write("etc/pve/storage.cfg", "")

    def write(self, path, text=""):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        # In one step, since some tests rewrite a file while doctor reads it.
        temp_file = self.root / ".new"
        temp_file.write_bytes(text.encode())
        temp_file.rename(file)

    def remove(self, path):
        file = self.root / path
        shutil.rmtree(file) if file.is_dir() else file.unlink()

    def software(self):
        """All that a node needs but an adapter."""
        self.write("proc/sys/kernel/osrelease", f"{KERNEL}\n")
        self.write("sys/module/rpcrdma/initstate", "live\n")
        for path in ("usr/sbin/mount.nfs", "usr/lib/systemd/system/rdma-hw.target",
                     "etc/libibverbs.d/mlx5.driver", "dev/infiniband/rdma_cm",
                     "sys/class/net/lo/uevent"):
            self.write(path)

    def port(self, adapter="mlx5_0", number=1, gid=None, interface=None, **files):
        """Returns the port's folder."""
        folder = f"sys/class/infiniband/{adapter}/ports/{number}"
        files = {"state": "4: ACTIVE", "phys_state": "5: LinkUp", "link_layer": "Ethernet"} | files
        for name, value in files.items():
            self.write(f"{folder}/{name}", f"{value}\n")
        if gid:
            self.write(f"{folder}/gids/3", f"{ipaddress.IPv6Address(gid).exploded}\n")
        if interface:
            self.write(f"{folder}/gid_attrs/ndevs/3", f"{interface}\n")
        return folder

    def interface(self, name, kind=None, lower=(), mtu=9000, mode=None):
        folder = f"sys/class/net/{name}"
        self.write(f"{folder}/mtu", f"{mtu}\n")
        self.write(f"{folder}/uevent", f"DEVTYPE={kind}\n" if kind else "")
        if not kind:
            self.write(f"{folder}/device")
        if mode:
            self.write(f"{folder}/bonding/mode", f"{mode} 4\n")
        for other in lower:
            self.write(f"{folder}/lower_{other}")

    def hardware(self, name, address, driver, adapter=None, master=None):
        """An interface on a PCI function."""
        folder, device = self.root / "sys/class/net" / name, f"sys/devices/{address}"
        self.interface(name)
        self.write(f"{device}/infiniband/{adapter}" if adapter else f"{device}/uevent")
        (folder / "device").unlink()
        (folder / "device").symlink_to(f"../../../devices/{address}")
        if not (link := self.root / device / "driver").is_symlink():
            link.symlink_to(f"../../bus/pci/drivers/{driver}")
        if master:
            (folder / "master").symlink_to(f"../{master}")

    def share(self, options=OPTIONS, server="192.0.2.1", stanza=STANZA):
        """A hand-made storage."""
        self.write("etc/fstab", f"{server}:/export/vm /mnt/pve/fast nfs {options} 0 0\n")
        self.write("etc/pve/storage.cfg", stanza)

    def mounted(self, *transports, connects=1, transmissions=10, pnfs="not configured"):
        """Its live mount, with a connection for each of the transports."""
        self.write("proc/self/mountinfo",
                   "20 1 0:25 / / rw - zfs rpool/ROOT/pve-1 rw\n"
                   "50 20 0:60 / /mnt/pve/fast rw - nfs4 192.0.2.1:/export/vm "
                   f"rw,vers=4.2,hard,proto={transports[0]},port=20049,addr=192.0.2.1\n")
        lines = "".join(f"\txprt:\t{name} 0 0 {connects} 0 0 10 10{' 0' * 20}\n"
                        for name in transports)
        self.write("proc/self/mountstats",
                   "device rpool/ROOT/pve-1 mounted on / with fstype zfs\n"
                   "device 192.0.2.1:/export/vm mounted on /mnt/pve/fast with fstype nfs4 "
                   f"statvers=1.1\n\tnfsv4:\tbm0=0x1,sessions,pnfs={pnfs},lease_time=90\n"
                   f"{lines}\tper-op statistics\n"
                   f"\t        READ: 10 {transmissions} 0 0 0 0 0 0 0\n\n")

    def doctor(self, *arguments, **more):
        result = run("pve-nfs-rdma", "doctor", "--root", self.root, "--json", *arguments,
                     status=None, **more)
        return Report(result)


class Report:
    """What `doctor --json` said."""

    def __init__(self, result):
        self.result = result
        self.checks = result.json["checks"]
        assert result.status == (0 if result.json["ok"] else 1), result
        assert result.json["ok"] == all(check["state"] != "failed" for check in self.checks)
        # The adoption only sums up other findings.
        self.troubles = [check for state in ("failed", "warning") for check in self.checks
                         if check["state"] == state and check["id"] != "adoption"]

    def __getitem__(self, name):
        return next(check for check in self.checks if check["id"] == name)

    def expect_nothing(self):
        assert not self.troubles, self.troubles
        return self

    def expect_first(self, name, state, *words):
        """The first cause is that check, and its texts hold the words."""
        assert self.troubles, self.result
        first = self.troubles[0]
        assert (first["id"], first["state"]) == (name, state) and first["remedy"], self.troubles
        for word in words:
            assert word in f"{first['seen']} {first['remedy']}", first
        return self
