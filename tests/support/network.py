"""A network with nothing in it but loopback, where test servers can take the well-known ports."""
import contextlib
import ctypes
import os

from support.programs import execute

CLONE_NEWNET = 0x40000000
LIBC = ctypes.CDLL(None, use_errno=True)


@contextlib.contextmanager
def private_network():
    """Moves this thread there, and with it the threads and programs that it starts. Needs root."""
    with open("/proc/thread-self/ns/net") as home:
        assert LIBC.unshare(CLONE_NEWNET) == 0, os.strerror(ctypes.get_errno())
        try:
            execute(["ip", "link", "set", "lo", "up"])
            yield
        finally:
            assert LIBC.setns(home.fileno(), CLONE_NEWNET) == 0
