"""
A test server with rpcbind, MOUNT and as much of NFSv3 and NFSv4 as a scan uses, over TCP.

It takes the well-known ports, so run it inside support.network.private_network():

    with private_network(), NfsServer([Export("/tank/vm")]) as server:
        run("pve-nfs-rdma", "scan", server.address)

support.hostile has its ill-behaved relatives.
"""
import collections
import dataclasses
import itertools

from support.rpc import NoSuchVersion, RpcServer, chain, hypers, opaque, words

RPCBIND, NFS, MOUNT = 100000, 100003, 100005
MOUNT_PORT = 20048
AUTH_SYS, KRB5 = 1, 390003
NOENT, ACCESS, ROFS, DELAY, WRONGSEC, MINOR_VERS_MISMATCH = 2, 13, 30, 10008, 10016, 10021
SEQ_MISORDERED, TOO_MANY_OPS, OP_NOT_IN_SESSION = 10063, 10070, 10071
SIZE, AVAILABLE = 8 << 30, 3 << 30
MAX_OPERATIONS = 16


@dataclasses.dataclass
class Export:
    path: str
    clients: tuple = ("*",)
    access: str = "read-write"  # or read-only, root-squashed, closed, kerberos
    folders: tuple = ("data",)


class Refusal(Exception):
    """An NFS status other than OK."""


class Folder:
    def __init__(self, server, fsid, access):
        self.fsid, self.access, self.children = fsid, access, {}
        self.handle = b"test" + words(len(server.folders))
        server.folders[self.handle] = self

    def entries(self, start):
        """The names and folders from the position `start` on."""
        return itertools.islice(self.children.items(), start, None)

    def child(self, name):
        return self.children.get(name)


class Compound:
    """Runs the operations of one NFSv4 call. Each method returns the body of its result."""

    def __init__(self, server, call):
        self.server, self.call, self.folder = server, call, None

    def run(self):
        call, results = self.call, []
        tag, minor, count = call.opaque(), call.word(), call.word()
        status = 0 if f"4.{minor}" in self.server.versions else MINOR_VERS_MISMATCH
        while len(results) < count and not status:
            number = call.word()
            try:
                if minor and not results and number not in (42, 43, 44, 53, 57):
                    raise Refusal(OP_NOT_IN_SESSION)
                if minor and count > MAX_OPERATIONS:
                    raise Refusal(TOO_MANY_OPS)
                body = self.OPERATIONS[number](self)
            except Refusal as refusal:
                status, body = refusal.args[0], b""
            results.append(words(number, status) + body)
        return words(status) + opaque(tag) + words(len(results)) + b"".join(results)

    def wanted(self):
        return sum(self.call.word() << 32 * i for i in range(self.call.word()))

    def attributes(self, folder, wanted):
        values = {1: words(2), 8: hypers(folder.fsid, 0), 19: opaque(folder.handle),
                  36: opaque("o" * 200), 42: hypers(AVAILABLE), 44: hypers(SIZE)}
        if folder.access == "kerberos":
            values = {11: words(WRONGSEC)}
        given = [number for number in values if wanted >> number & 1]
        bitmap = sum(1 << number for number in given)
        body = b"".join(values[number] for number in given)
        return words(2, bitmap & 0xffffffff, bitmap >> 32) + opaque(body)

    def enter(self, folder):
        if not folder or folder.access == "kerberos":
            raise Refusal(WRONGSEC if folder else NOENT)
        self.folder = folder
        return b""

    def access(self):
        asked = self.call.word()
        return words(asked, asked if self.folder.access == "read-write" else 0)

    def lookup(self):
        if self.server.delays:
            self.server.delays -= 1
            raise Refusal(DELAY)
        return self.enter(self.folder.child(self.call.string()))

    def readdir(self):
        start, _, _, room = self.call.hyper(), self.call.hyper(), self.call.word(), self.call.word()
        wanted, page, finished = self.wanted(), [], True
        self.server.read_folders.add(self.folder)
        for cookie, (name, folder) in enumerate(self.folder.entries(start), start + 1):
            entry = hypers(cookie) + opaque(name) + self.attributes(folder, wanted)
            room -= 4 + len(entry)
            if room < 16:
                finished = False
                break
            page.append(entry)
        return hypers(0) + chain(page) + words(finished)

    def setattr(self):
        assert self.call.fixed(24) == bytes(24), "a scan must set nothing"
        raise Refusal(ROFS if self.folder.access == "read-only" else ACCESS)

    def exchange_id(self):
        client = self.call.hyper()
        self.server.owners.append(self.call.string())
        self.server.state.add(client)
        vendor = self.server.vendor
        return (hypers(client) + words(7, 0, 0) + hypers(0) + opaque("test") * 2
                + (words(1) + opaque(vendor) + opaque("1.0") + bytes(12) if vendor else words(0)))

    def create_session(self):
        session = hypers(self.call.hyper(), 1)
        assert self.call.word() == 7
        self.server.state.add(session)
        self.server.sequences[session] = 0
        return session + words(7, 0) + words(0, 8192, 32768, 0, MAX_OPERATIONS, 1, 0) * 2

    def sequence(self):
        session, number = self.call.fixed(16), self.call.word()
        self.call.fixed(12)
        if number != self.server.sequences[session] + 1:
            raise Refusal(SEQ_MISORDERED)
        self.server.sequences[session] = number
        return session + words(number, 0, 0, 0, 0)

    def destroy(self, what):
        self.server.state.remove(what)
        return b""

    OPERATIONS = {
        3: access, 15: lookup, 26: readdir, 34: setattr, 42: exchange_id, 43: create_session,
        53: sequence,
        9: lambda self: self.attributes(self.folder, self.wanted()),
        22: lambda self: self.enter(self.server.folders[self.call.opaque()]),
        24: lambda self: self.enter(self.server.root),
        44: lambda self: self.destroy(self.call.fixed(16)),
        57: lambda self: self.destroy(self.call.hyper()),
    }


class NfsServer(RpcServer):
    def __init__(self, exports=(), address="127.0.0.1", versions=("3", "4.0", "4.1", "4.2"),
                 rpcbind=True, mountd=True):
        """Without versions, nothing listens on the NFS port."""
        ports = {111: rpcbind, MOUNT_PORT: rpcbind and mountd, 2049: versions}
        super().__init__(address, [port for port, wanted in ports.items() if wanted])
        self.exports, self.versions, self.mountd = list(exports), versions, mountd
        self.vendor = None  # the domain that it names itself by
        self.delays = 0  # how many lookups are yet to be answered with "try later"

        # What clients have done, and left behind.
        self.owners, self.read_folders, self.mount_ports = [], set(), []
        self.state, self.sequences, self.mounts = set(), {}, collections.Counter()

        self.folders, self.by_path = {}, {}
        self.root = Folder(self, 0, "read-only")
        for fsid, export in enumerate(self.exports, 1):
            if export.access != "closed":
                self._plant(export, fsid)

    def _plant(self, export, fsid):
        folder = self.root
        for name in filter(None, export.path.split("/")):
            if name not in folder.children:
                folder.children[name] = Folder(self, folder.fsid, "read-only")
            folder = folder.children[name]
        folder.fsid, folder.access = fsid, export.access
        self.by_path[export.path] = folder
        for name in export.folders:
            folder.children[name] = Folder(self, fsid, export.access)
            self.by_path[f"{export.path}/{name}"] = folder.children[name]

    def answer(self, call):
        if call.program == NFS and not any(v[0] == str(call.version) for v in self.versions):
            raise NoSuchVersion
        if call.procedure == 0:
            return b""
        if call.program == NFS:
            return self.nfs3(call) if call.version == 3 else Compound(self, call).run()
        return self.rpcbind(call) if call.program == RPCBIND else self.mount(call)

    def rpcbind(self, call):
        port = MOUNT_PORT if self.mountd and call.word() == MOUNT else 0
        if call.version == 2:
            return words(port)
        return opaque(f"{self.address}.{port >> 8}.{port & 255}" if port else "")

    def export_list(self):
        return chain(opaque(e.path) + chain(map(opaque, e.clients)) for e in self.exports)

    def mount(self, call):
        self.mount_ports.append(call.peer[1])
        if call.procedure == 5:
            return self.export_list()
        path = call.string()
        if call.procedure == 3:
            self.mounts -= collections.Counter([path])
            return b""
        if not (folder := self.by_path.get(path)):
            return words(NOENT if path.rpartition("/")[0] in self.by_path else ACCESS)
        self.mounts[path] += 1
        flavour = KRB5 if folder.access == "kerberos" else AUTH_SYS
        return words(0) + opaque(folder.handle) + words(1, flavour)

    def nfs3(self, call):
        folder = self.folders[call.opaque()]
        if call.procedure == 2:
            assert call.fixed(24) == bytes(24), "a scan must set nothing"
            return words(ROFS if folder.access == "read-only" else ACCESS, 0, 0)
        attributes = words(0, 1, 2) + bytes(80)
        if call.procedure == 4:
            return attributes + words(call.word() if folder.access == "read-write" else 0)
        if call.procedure == 17:
            return attributes + hypers(0) + chain([]) + words(1)
        return attributes + hypers(SIZE, SIZE, AVAILABLE, 0, 0, 0) + words(0)
