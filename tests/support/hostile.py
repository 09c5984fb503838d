"""Test servers that misbehave. Each is an NfsServer, and is started like one."""
import ctypes
import itertools
import socket
import struct

from support.nfs_server import NFS, Export, Folder, NfsServer
from support.rpc import LAST_FRAGMENT, opaque, record, words

# For Export(f"/{name}"), and for lists of clients.
HOSTILE_NAMES = ["new\nline", "com,ma", "\x1b]0;title\x07\x1b[2J", "<script>alert(1)<\\script>",
                 "quote\"'`id`$(id)", "back\\040slash #", "\u202eright-to-left", "latin\udce9",
                 "%s%n", "\u009b2J"]


class Misbehaving(NfsServer):
    """Answers `after` calls of `program` properly on each connection. None stands for all."""

    def __init__(self, exports=(Export("/tank/vm"),), program=None, after=0, **more):
        super().__init__(exports, **more)
        self.program, self.after, self._calls = program, after, {}

    def send(self, connection, call, reply):
        count = next(self._calls.setdefault(connection, itertools.count()))
        if self.program in (None, call.program) and count >= self.after:
            self.misbehave(connection, reply)
        else:
            super().send(connection, call, reply)


class Stalls(Misbehaving):
    def misbehave(self, connection, reply):
        pass


class Drips(Misbehaving):
    def misbehave(self, connection, reply):
        for byte in record(reply):
            connection.sendall(bytes([byte]))
            self.stopping.wait(0.2)


class HangsUp(Misbehaving):
    def misbehave(self, connection, reply):
        connection.sendall(record(reply)[:-6])
        raise ConnectionAbortedError


class Truncates(Misbehaving):
    def misbehave(self, connection, reply):
        connection.sendall(record(reply[:-8]))


class LiesAboutTheRecord(Misbehaving):
    def misbehave(self, connection, reply):
        connection.sendall(words(LAST_FRAGMENT | 0x7ffffff0) + reply)


class LiesAboutLengths(Misbehaving):
    """The second word of a result is a length in a COMPOUND, a list of exports and a handle."""

    def misbehave(self, connection, reply):
        at = 28 if len(reply) >= 32 else 16
        connection.sendall(record(reply[:at] + words(0xfffffffc) + reply[at + 4:]))


class AnswersAnotherCall(Misbehaving):
    def misbehave(self, connection, reply):
        connection.sendall(record(bytes([reply[0] ^ 1]) + reply[1:]))


class NeverEnds(Misbehaving):
    fragment = words(60000) + bytes(60000)

    def misbehave(self, connection, reply):
        while not self.stopping.is_set():
            connection.sendall(self.fragment)


class SendsEmptyFragments(NeverEnds):
    fragment = bytes(60000)


class SpeaksHttp(Misbehaving):
    def misbehave(self, connection, reply):
        connection.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")


BAD_SPEAKERS = [Stalls, Drips, HangsUp, Truncates, LiesAboutTheRecord, LiesAboutLengths,
                AnswersAnotherCall, NeverEnds, SendsEmptyFragments, SpeaksHttp]


class DropsLargePackets(NfsServer):
    """Its kernel drops them unacknowledged, as a switch without jumbo frames would."""
    SO_ATTACH_FILTER = 26
    # Classic BPF: load the length; if it is over 1500, keep nothing; else keep all.
    PROGRAM = [(0x80, 0, 0, 0), (0x25, 0, 1, 1500), (0x06, 0, 0, 0), (0x06, 0, 0, 0xffffffff)]

    def _converse(self, connection, peer):
        code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *i) for i in self.PROGRAM))
        connection.setsockopt(socket.SOL_SOCKET, self.SO_ATTACH_FILTER,
                              struct.pack("HP", len(self.PROGRAM), ctypes.addressof(code)))
        super()._converse(connection, peer)


class LosesLargeReplies(NfsServer):
    def __init__(self, exports, times=100):
        super().__init__(exports)
        self.times = times

    def send(self, connection, call, reply):
        if call.program == NFS and len(reply) > 1500 and self.times:
            self.times -= 1
        else:
            super().send(connection, call, reply)


class Picky(NfsServer):
    """Hangs up on the NFS calls that `dislikes` picks, or else ignores them."""

    def __init__(self, exports, dislikes, hangs_up=True):
        super().__init__(exports)
        self.dislikes, self.hangs_up, self.disliked = dislikes, hangs_up, 0

    def send(self, connection, call, reply):
        if call.program != NFS or not self.dislikes(call):
            return super().send(connection, call, reply)
        self.disliked += 1
        if self.hangs_up:
            raise ConnectionAbortedError


class Slow(NfsServer):
    def __init__(self, exports, seconds, **more):
        super().__init__(exports, **more)
        self.seconds = seconds

    def send(self, connection, call, reply):
        self.stopping.wait(self.seconds)
        super().send(connection, call, reply)


class OverflowsTheStack(NfsServer):
    """Lists so many clients that a decoder which recurses along the list must fall over."""

    def export_list(self):
        return words(1) + opaque("/") + words(1, 0) * 130000 + words(0, 0)


class StrangeNamespace(NfsServer):
    """An NFSv4 server whose root a subclass shapes."""

    def __init__(self, **more):
        super().__init__([Export("/tank/vm")], **{"rpcbind": False, **more})
        self.shape(self.root)


class LoopsItsFolders(StrangeNamespace):
    def shape(self, root):
        root.children["tank"].children.update(up=root, same=root.children["tank"])


class Bottomless(StrangeNamespace):
    """Each folder holds `width` new ones."""
    width = 1

    def shape(self, root):
        root.children["well"] = self.deeper()

    def deeper(self):
        folder = Folder(self, 0, "read-only")
        folder.child = lambda name: folder.children.setdefault(name, self.deeper())
        folder.entries = lambda start: ((str(i), self.root) for i in range(start, self.width))
        return folder


class BottomlessAndWide(Bottomless):
    width = 50


class EndlessFolder(StrangeNamespace):
    def shape(self, root):
        root.entries = lambda start: ((f"{i:0200}", root) for i in itertools.count(start))


class RepeatsItsPage(StrangeNamespace):
    """Its one entry fits no page, so each is empty and none is the last."""

    def shape(self, root):
        root.entries = lambda start: [("x" * 9000, root)]


class NamesNoFile(StrangeNamespace):
    def shape(self, root):
        for name in ("", ".", "..", "a/b", "nul\0byte", "x" * 256):
            root.children[name] = Folder(self, 9, "read-write")
