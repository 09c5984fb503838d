"""The serving side of XDR and of RPC over TCP, for test servers."""
import contextlib
import socket
import struct
import threading

LAST_FRAGMENT = 1 << 31


def words(*values):
    return struct.pack(f">{len(values)}I", *values)


def hypers(*values):
    return struct.pack(f">{len(values)}Q", *values)


def opaque(value):
    value = value.encode(errors="surrogateescape") if isinstance(value, str) else value
    return words(len(value)) + value + bytes(-len(value) % 4)


def chain(items):
    """XDR's linked list."""
    return b"".join(words(1) + item for item in items) + words(0)


def record(message):
    return words(LAST_FRAGMENT | len(message)) + message


class Reader:
    def __init__(self, data):
        self.data, self.at = data, 0

    def fixed(self, length):
        assert self.at + length <= len(self.data), "the call is cut short"
        value = self.data[self.at:self.at + length]
        self.at += length + -length % 4
        return value

    def word(self):
        return int.from_bytes(self.fixed(4), "big")

    def hyper(self):
        return int.from_bytes(self.fixed(8), "big")

    def opaque(self):
        return self.fixed(self.word())

    def string(self):
        return self.opaque().decode(errors="surrogateescape")


class Call(Reader):
    """A call whose header has been read."""

    def __init__(self, data, peer):
        super().__init__(data)
        self.peer = peer
        self.xid, _, _, self.program, self.version, self.procedure = (self.word() for _ in range(6))
        for _ in ("credentials", "verifier"):
            self.word()
            self.opaque()


class NoSuchVersion(Exception):
    pass


class RpcServer:
    """Serves until the `with` block ends. Subclasses give answer(), and may replace send()."""

    def __init__(self, address, ports):
        self.address, self._ports = address, ports
        self._sockets, self._threads = [], []
        self.stopping = threading.Event()

    def answer(self, call):
        raise NotImplementedError

    def send(self, connection, call, reply):
        connection.sendall(record(reply))

    def _reply(self, call):
        try:
            return words(call.xid, 1, 0, 0, 0, 0) + self.answer(call)
        except NoSuchVersion:
            return words(call.xid, 1, 0, 0, 0, 2, 0, 0)

    def _converse(self, connection, peer):
        with contextlib.suppress(OSError), connection, connection.makefile("rb") as stream:
            while len(mark := stream.read(4)) == 4:
                call = Call(stream.read(Reader(mark).word() & ~LAST_FRAGMENT), peer)
                self.send(connection, call, self._reply(call))

    def _accept(self, listener):
        with contextlib.suppress(OSError), listener:
            while True:
                self._start(self._converse, *listener.accept())

    def _start(self, target, own_socket, *arguments):
        thread = threading.Thread(target=target, args=(own_socket, *arguments), daemon=True)
        self._sockets.append(own_socket)
        thread.start()
        self._threads.append(thread)

    def __enter__(self):
        family = socket.AF_INET6 if ":" in self.address else socket.AF_INET
        for port in self._ports:
            self._start(self._accept, socket.create_server((self.address, port), family=family))
        return self

    def __exit__(self, *_):
        self.stopping.set()
        for own_socket in self._sockets:
            with contextlib.suppress(OSError):
                own_socket.shutdown(socket.SHUT_RDWR)
        for thread in self._threads:
            thread.join(5)
