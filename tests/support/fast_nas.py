"""The fast tier's server: its exports, their faults, and what the kernel would say of a mount."""
import collections
import errno
import os
import re
import time

from support import nfs_server
from support.fuse import FileSystem, Later, refuse
from support.programs import execute

ADDRESSES = ("192.0.2.1", "192.0.2.2")
HOST_NAME = "nas"
NOBODY = 65534
NEEDS_SPACE = ("create", "mkdir", "mknod", "symlink", "write", "fallocate")
# What mount(8) or the kernel takes out of the options, so that NFS never lists it.
GENERAL_OPTIONS = {"ro", "rw", "nosuid", "nodev", "noexec", "noatime", "nodiratime", "relatime"}
HIDDEN_OPTIONS = {"retry", "bg", "fg", "nofail", "_netdev", "defaults", "noauto"}

Operation = collections.namedtuple("Operation", "node name path")


class Export:
    """Its faults are attributes, which take effect at once, also on live mounts."""

    def __init__(self, nas, path, directory):
        self.path, self.directory, self.nas = path, directory, nas
        self.source = f"{nas.address}:{path}"
        self.log = []  # an Operation for each call that reached it
        self.mounts = []
        self.cache_seconds = 0  # for how long nodes may keep names and attributes
        self._busy_since, self._earlier_calls = None, 0
        self.heal()

    def heal(self):
        """Ends every fault. A stale mount stays stale, and a replaced directory replaced."""
        self.read_only = self.root_squashed = self.owner_is_nobody = self.full = False
        self.locks_hang = self.closed = self.users_mapped = False
        self.errors = {}  # an errno for each operation that is to fail: {"write": errno.EIO}
        self.hangs_at = None  # the one operation, such as "write", that hangs
        self.stale_at = None  # a name; the mount that asks for it turns stale at that moment
        self.mount_error = None  # what mount.nfs says as it fails
        self.mount_hangs = False
        self.connections = None  # how many a mount has, if not nconnect
        self.pnfs = "not configured"  # or the layout, as in mountstats
        self.claims = {}  # options that mounts show, whatever was asked for: {"proto": "rdma"}
        self._hung, self._silent = set(), set()
        self._earlier_calls, self._busy_since = self.other_calls(), None

    def hang(self, node=None, probe_answers=False, busy=False):
        """
        Calls block until heal(), for one node or all. The whole server then ignores that node's
        probes, unless told otherwise. On a `busy` share, other calls seem to get through.
        """
        self._hung.add(node and node.name)
        if not (probe_answers or busy):
            self._silent.add(node and node.address)
        if busy and not self._busy_since:
            self._busy_since = time.monotonic()

    def hangs_for(self, node):
        return bool(self._hung & {None, node.name})

    def silences(self, address):
        return bool(self._silent & {None, address})

    def other_calls(self):
        since = self._busy_since
        return self._earlier_calls + (int(100 * (time.monotonic() - since)) if since else 0)

    def make_stale(self):
        """Today's mounts answer ESTALE from now on. New ones work."""
        for mount in self.mounts:
            mount.stale = True

    def replace(self, directory=None):
        """Leads to another directory, by default an empty one. Returns the former one."""
        former, self.directory = self.directory, directory or self.nas.new_directory()
        return former

    def operations(self, *names):
        return [operation for operation in self.log if operation.name in names]


class Mount(FileSystem):
    """One NFS mount on a node."""

    def __init__(self, node, export, beneath, options, identity):
        self.node, self.export, self.options, self.identity = node, export, options, identity
        self.stale, self.target = False, None
        self._beneath, self._calls = beneath, collections.Counter()
        super().__init__()

    @property
    def cache_seconds(self):
        return self.export.cache_seconds

    def directory(self):
        return self.export.directory / self._beneath

    def is_stalled(self):
        return self.has_begun and (self.export.hangs_for(self.node)
                                   or self.options["addr"] in self.export.nas.lost)

    def admit(self, request, path):
        export, name = self.export, request.operation
        if export.hangs_at == name or (export.locks_hang and name in ("lock", "getlk")):
            raise Later
        export.log.append(Operation(self.node.name, name, path))
        self._calls[name] += 1
        self.stale |= bool(export.stale_at) and str(path).endswith(export.stale_at)
        if self.stale or not self.directory().is_dir():
            refuse(errno.ESTALE)
        if name in export.errors:
            refuse(export.errors[name])
        if export.closed or (request.writes and export.root_squashed):
            refuse(errno.EACCES)
        if export.users_mapped and name == "access" and not self.mode(request) & 0o700:
            refuse(errno.EACCES)
        if request.writes and export.read_only:
            refuse(errno.EROFS)
        if export.full and name in NEEDS_SPACE:
            refuse(errno.ENOSPC)

    def present(self, status):
        if self.export.owner_is_nobody or self.export.users_mapped:
            return status.st_mode, NOBODY, NOBODY
        return super().present(status)

    def space(self):
        return nfs_server.SIZE, 0 if self.export.full else nfs_server.AVAILABLE

    def shown(self):
        return {**self.options, **self.export.claims}

    def type(self):
        return "nfs" if self.shown()["vers"] == "3" else "nfs4"

    def option_text(self):
        return ",".join(key if value is None else f"{key}={value}"
                        for key, value in self.shown().items())

    def statistics(self):
        """Its lines in mountstats. The first connection carries every call."""
        shown, calls = self.shown(), dict(self._calls)
        calls["getattr"] = calls.get("getattr", 0) + self.export.other_calls()
        total = sum(calls.values())
        lines = [f"opts:\trw,{self.option_text()}", "bytes:\t0 0 0 0 0 0 0 0"]
        if self.type() == "nfs4":
            lines.append(f"nfsv4:\tsessions,pnfs={self.export.pnfs},lease_time=90")
        for number in range(self.export.connections or int(shown.get("nconnect", 1))):
            count, rest = 0 if number else total, 14 if shown["proto"] == "rdma" else 3
            lines.append(f"xprt:\t{shown['proto']} 0 0 1 0 0 {count} {count} 0 {count} 0"
                         + " 0" * rest)
        lines.append("per-op statistics")
        lines += [f"{name.upper():>12}: {count} {count} 0 0 0 0 0 0 0"
                  for name, count in calls.items()]
        return "".join(f"\t{line}\n" for line in lines)


class Responder(nfs_server.NfsServer):
    """Answers the product's probes at one address, from the exports as they are now."""

    def __init__(self, nas, address):
        super().__init__(address=address)
        self.nas, self._planted = nas, None

    def answer(self, call):
        while self.nas.ignores(call.peer[0]):
            if self.stopping.wait(0.02):
                raise ConnectionAbortedError
        self._follow_exports()
        return super().answer(call)

    def _follow_exports(self):
        exports = [nfs_server.Export(export.path, folders=(), access=(
            "closed" if export.closed else "read-only" if export.read_only
            else "root-squashed" if export.root_squashed else "read-write"))
            for export in list(self.nas.exports.values())]
        if exports != self.exports:
            fresh = nfs_server.NfsServer(exports)
            self.exports, self.root, self.by_path = exports, fresh.root, fresh.by_path
            self.folders = fresh.folders


def kernel_options(asked, address, node):
    """The options as the kernel would list them."""
    options = {"vers": "4.2", "rsize": "1048576", "wsize": "1048576", "namlen": "255",
               "hard": None, "proto": "tcp", "timeo": "600", "retrans": "2", "sec": "sys"}
    for option in asked:
        key, equals, value = option.partition("=")
        if key in ("tcp", "rdma"):
            options["proto"] = key
        elif key not in GENERAL_OPTIONS | HIDDEN_OPTIONS and not key.startswith("x-"):
            options["vers" if key == "nfsvers" else key] = value if equals else None
    if options["vers"] == "4":
        options["vers"] = "4.2"
    if "soft" in options or "softerr" in options:
        del options["hard"]
    if options["vers"] != "3":
        options["clientaddr"] = node.address
    return {**options, "local_lock": "none", "addr": address}


class Nas:
    address, second_address = ADDRESSES

    def __init__(self, folder):
        self.exports = {}
        self.shares_connections = False  # as in the kernel: a node's first mount sets nconnect
        self.elsewhere = {}  # an Export that an address serves in place of the one at a path
        self.lost = set()  # addresses that nothing answers at
        self.responders = [Responder(self, address) for address in ADDRESSES]
        self._folder, self._directories = folder, 0

    def new_directory(self):
        self._directories += 1
        directory = self._folder / str(self._directories)
        directory.mkdir(parents=True)
        return directory

    def export(self, path, directory=None):
        """Exports a new directory, or another export's, under `path`."""
        self.exports[path] = Export(self, path, directory or self.new_directory())
        return self.exports[path]

    def hang(self, node=None):
        for export in self.exports.values():
            export.hang(node)

    def lose(self, address):
        self.lost.add(address)
        execute(["ip", "address", "del", f"{address}/32", "dev", "lo"])  # in the lab's namespace

    def heal(self):
        self.lost.clear()
        for export in self.exports.values():
            export.heal()

    def ignores(self, address):
        return any(export.silences(address) for export in list(self.exports.values()))

    def _find(self, path):
        """The innermost export that holds `path`, and the rest of the path."""
        for export in sorted(self.exports.values(), key=lambda export: -len(export.path)):
            beneath = os.path.relpath(path, export.path)
            if not beneath.startswith("..") and (export.directory / beneath).is_dir():
                return export, beneath
        return None, None

    def _join_client(self, mount):
        for other in (other for export in self.exports.values() for other in export.mounts):
            if other.node is mount.node and other.is_mounted and all(
                    other.options[key] == mount.options[key] for key in ("addr", "vers")):
                mount.options["nconnect"] = other.options.get("nconnect", "1")

    def mount_nfs(self, call):
        """The stand-in for mount.nfs SOURCE TARGET [-o OPTIONS]."""
        source, target, *flags = call.arguments
        asked = flags[flags.index("-o") + 1].split(",") if "-o" in flags else []
        host, path = re.fullmatch("(.*?):(/.*)", source).groups()
        hosts = (call.node.folder / "root/etc/hosts").read_text().split()
        address = hosts[hosts.index(host) - 1] if host == HOST_NAME else host
        export, beneath = self._find(path)
        export = self.elsewhere.get((address, path), export)
        if address not in ADDRESSES:
            return call.fail(32, "mount.nfs: No route to host")
        call.wait_while(lambda: self.ignores(call.node.address) or (
            export and (export.mount_hangs or export.hangs_for(call.node))))
        if not export:
            return call.fail(32, f"mount.nfs: mounting {source} failed, reason given by server: "
                                 "No such file or directory")
        if export.closed:
            return call.fail(32, f"mount.nfs: access denied by server while mounting {source}")
        if export.mount_error:
            return call.fail(32, f"mount.nfs: {export.mount_error}")
        mount = Mount(call.node, export, beneath, kernel_options(asked, address, call.node),
                      call.host_name)
        mount.target = target
        if self.shares_connections:
            self._join_client(mount)
        export.mounts.append(mount)
        return call.node.attach(mount, "nfs", source, target, call.pid,
                                [option for option in asked if option in GENERAL_OPTIONS])


def mount_table(kind, mountinfo, mounts):
    """/proc/PID/`kind` as it would be with NFS. `mounts` has a Mount for each FUSE subtype."""
    table = ""
    for line in mountinfo.splitlines():
        front, _, back = line.partition(" - ")
        fields, (fs_type, source, options) = front.split(" "), back.split(" ")
        mount = mounts.get(fs_type)
        if isinstance(mount, Mount):
            # NFS shows the directory of a bind mount in the source.
            source, fields[3] = source + fields[3].rstrip("/"), "/"
            fs_type, options = mount.type(), f"{options[:2]},{mount.option_text()}"
        if kind == "mountinfo":
            table += f"{' '.join(fields)} - {fs_type} {source} {options}\n"
        elif kind == "mounts":
            table += f"{source} {fields[4]} {fs_type} {fields[5]}{options[2:]} 0 0\n"
        else:
            table += f"device {source} mounted on {fields[4]} with fstype {fs_type}"
            table += f" statvers=1.1\n{mount.statistics()}\n" if isinstance(mount, Mount) else "\n"
    return table
