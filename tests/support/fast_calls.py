"""The test's end of the socket over which a node's stand-in programs ask what to do."""
import contextlib
import json
import os
import select
import socket
import struct
import threading


class CallerGone(Exception):
    pass


class Call:
    """One run of a stand-in. `streams` are pipes to its stdin, stdout and stderr."""

    def __init__(self, node, connection, message, streams):
        self.node, self.streams, self._connection = node, streams, connection
        self.program, self.arguments, self.host_name = json.loads(message)
        self.pid = struct.unpack("iII", connection.getsockopt(socket.SOL_SOCKET,
                                                              socket.SO_PEERCRED, 12))[0]

    def fail(self, status, message):
        os.write(self.streams[2], os.fsencode(f"{message}\n"))
        return status

    def wait_while(self, condition):
        """Ends the call if the program is killed meanwhile."""
        poller = select.poll()
        poller.register(self._connection, select.POLLHUP)
        while condition():
            if poller.poll(20):
                raise CallerGone


class Listener:
    """Gives each connection to `converse`, in a thread of its own."""

    def __init__(self, path, converse):
        self._socket, self._converse = socket.socket(socket.AF_UNIX), converse
        self._socket.bind(str(path))
        self._socket.listen(64)
        path.chmod(0o666)
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with contextlib.suppress(OSError), self._socket:
            while True:
                threading.Thread(target=self._serve, args=self._socket.accept()[:1],
                                 daemon=True).start()

    def _serve(self, connection):
        with connection, contextlib.suppress(CallerGone, ConnectionError):
            self._converse(connection)

    def close(self):
        self._socket.shutdown(socket.SHUT_RDWR)


def read_to_end(connection):
    return b"".join(iter(lambda: connection.recv(1 << 16), b""))


def answer_program(node, connection):
    """The other end is tests/fast/node/stand-in."""
    _, streams, _, _ = socket.recv_fds(connection, 1, 3)
    try:
        if not (message := read_to_end(connection)):
            raise CallerGone
        call = Call(node, connection, message, streams)
        node.calls.append([call.program, *call.arguments])
        connection.sendall(bytes([node.stand_ins[call.program](call)]))
    finally:
        for fd in streams:
            os.close(fd)
