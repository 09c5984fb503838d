"""
Serves a directory through FUSE, from a thread of the test, with nothing cached.

It speaks the kernel's protocol (linux/fuse.h) itself, because a hang must leave requests unread:
only then can their callers be killed, as on a hard NFS mount.
"""
import contextlib
import errno
import fcntl
import os
import select
import stat
import struct
import threading

HEADER = struct.Struct("IIQQIIII")
FLOCK = struct.Struct("hhqqi4x")
ROOT = 1
MAX_WRITE = 1 << 20
POLL_SECONDS = 0.02
# POSIX_LOCKS, ATOMIC_O_TRUNC, BIG_WRITES, FLOCK_LOCKS, PARALLEL_DIROPS and MAX_PAGES
FEATURES = 1 << 1 | 1 << 3 | 1 << 5 | 1 << 10 | 1 << 18 | 1 << 22
# DIRECT_IO, and NOFLUSH because nothing can kill a process that waits for a flush.
OPEN_FLAGS = 1 << 0 | 1 << 5
OPERATIONS = {
    1: "lookup", 2: "forget", 3: "getattr", 4: "setattr", 5: "readlink", 6: "symlink", 8: "mknod",
    9: "mkdir", 10: "unlink", 11: "rmdir", 12: "rename", 13: "link", 14: "open", 15: "read",
    16: "write", 17: "statfs", 18: "release", 20: "fsync", 26: "init", 27: "opendir",
    28: "readdir", 29: "release", 31: "getlk", 32: "lock", 33: "lock", 34: "access", 35: "create",
    36: "interrupt", 42: "forget", 43: "fallocate",
}
BATCH_FORGET, WAITING_LOCK = 42, 33
HOUSEKEEPING = {"init", "forget", "release", "interrupt"}
CHANGES = {"setattr", "symlink", "mknod", "mkdir", "unlink", "rmdir", "rename", "link", "write",
           "create", "fallocate"}
# Where the name starts, in the requests that have one.
NAME_AT = {"lookup": 0, "symlink": 0, "mknod": 16, "mkdir": 8, "unlink": 0, "rmdir": 0,
           "rename": 8, "link": 8, "create": 16}


class Later(Exception):
    """Puts a request off. It is tried again until it succeeds or its caller gets a signal."""


def refuse(number):
    raise OSError(number, os.strerror(number))


class Request:
    def __init__(self, data):
        _, self.opcode, self.unique, self.node, self.uid, _, self.pid, _ = HEADER.unpack_from(data)
        self.operation = OPERATIONS.get(self.opcode)
        self.body = data[HEADER.size:]
        self.name = self.second_name = ""
        if self.operation in NAME_AT:
            names = os.fsdecode(self.body[NAME_AT[self.operation]:]).split("\0")
            self.name, self.second_name = names[:2]

    def fields(self, layout):
        return struct.unpack_from(layout, self.body)

    @property
    def writes(self):
        """Whether it changes something, or asks for the right to."""
        mask = {"open": os.O_WRONLY | os.O_RDWR, "access": os.W_OK}.get(self.operation)
        return bool(self.fields("I")[0] & mask) if mask else self.operation in CHANGES


class FileSystem:
    """One mount. Subclasses give directory(), and may replace the other public methods."""

    cache_seconds = 0

    def __init__(self):
        self.device = os.open("/dev/fuse", os.O_RDWR | os.O_NONBLOCK)
        self.mount_options = f"fd={self.device},rootmode=40000,user_id=0,group_id=0,allow_other"
        self.is_mounted, self.has_begun = True, False
        self._nodes, self._lookups, self._paths = {}, {}, {ROOT: "/"}
        self._handles, self._put_off = {}, {}
        self._wake, self._stop = os.pipe()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def directory(self):
        raise NotImplementedError

    def is_stalled(self):
        return False

    def admit(self, request, path):
        """Sees each request first, and may raise OSError or Later."""

    def present(self, status):
        """The mode, owner and group to show."""
        return status.st_mode, status.st_uid, status.st_gid

    def space(self):
        """The size and the free bytes."""
        return 8 << 30, 3 << 30

    def locate(self, request):
        """The real path of the name in a request."""
        return f"{self._real(request.node)}/{request.name}"

    @property
    def keeps_a_call_waiting(self):
        return bool(self._put_off)

    def mode(self, request):
        """That of the file which a request is about."""
        return os.stat(self._real(request.node)).st_mode

    def close(self):
        if self._stop is not None:
            os.close(self._stop)
            self._stop = None
            self._thread.join()

    def _serve(self):
        poller = select.poll()
        for fd in (self.device, self._wake):
            poller.register(fd, select.POLLIN)
        try:
            while self._step(dict(poller.poll(1000 * POLL_SECONDS if self._put_off else None))):
                pass
        finally:
            self.is_mounted = False
            for fd in (self.device, self._wake, *self._nodes.values(), *self._handles):
                os.close(fd)

    def _step(self, events):
        if self._wake in events:
            return False
        if self.is_stalled() and not events.get(self.device, 0) & select.POLLERR:
            return self._pause()
        for unique in list(self._put_off):
            self._answer(self._put_off.pop(unique))
        try:
            data = os.read(self.device, MAX_WRITE + 4096)
        except (BlockingIOError, FileNotFoundError):  # The caller was killed.
            return True
        except PermissionError:  # The mount has yet to be made.
            return self._pause(0.002)
        except OSError as error:
            assert error.errno in (errno.ENODEV, errno.ECONNABORTED), error
            return False
        self._answer(Request(data))
        return True

    def _pause(self, seconds=POLL_SECONDS):
        poller = select.poll()
        poller.register(self._wake, select.POLLIN)
        return not poller.poll(1000 * seconds)

    def _answer(self, request):
        try:
            if not request.operation:
                refuse(errno.ENOSYS)
            if request.operation not in HOUSEKEEPING:
                self.admit(request, self._path(request))
            body = getattr(self, f"_{request.operation}")(request)
        except Later:
            self._put_off[request.unique] = request
        except OSError as error:
            self._reply(request.unique, error.errno)
        else:
            if request.operation not in ("forget", "interrupt"):
                self._reply(request.unique, 0, body or b"")

    def _reply(self, unique, error, body=b""):
        with contextlib.suppress(FileNotFoundError):  # It was unmounted meanwhile.
            os.write(self.device, struct.pack("IiQ", 16 + len(body), -error, unique) + body)

    def _path(self, request):
        return os.path.normpath(os.path.join(self._paths[request.node], request.name))

    def _real(self, node):
        return self.directory() if node == ROOT else f"/proc/self/fd/{self._nodes[node]}"

    def _attributes(self, status):
        times = [divmod(time, 10 ** 9)
                 for time in (status.st_atime_ns, status.st_mtime_ns, status.st_ctime_ns)]
        mode, owner, group = self.present(status)
        return struct.pack("6Q10I", status.st_ino, status.st_size, status.st_blocks,
                           *(time[0] for time in times), *(time[1] for time in times),
                           mode, status.st_nlink, owner, group, 0, 4096, 0)

    def _init(self, request):
        self.has_begun = True
        return struct.pack("4I2H2I2H32x", 7, 31, 0, FEATURES, 0, 0, MAX_WRITE, 1, 256, 0)

    def _lookup(self, request):
        fd = os.open(self.locate(request), os.O_PATH | os.O_NOFOLLOW)
        status = os.fstat(fd)
        node = status.st_ino
        if self._nodes.setdefault(node, fd) != fd:
            os.close(fd)
        self._lookups[node] = self._lookups.get(node, 0) + 1
        self._paths[node] = self._path(request)
        return (struct.pack("4Q2I", node, 0, self.cache_seconds, self.cache_seconds, 0, 0)
                + self._attributes(status))

    def _forget(self, request):
        pairs = (struct.iter_unpack("QQ", request.body[8:]) if request.opcode == BATCH_FORGET
                 else [(request.node, *request.fields("Q"))])
        for node, count in pairs:
            if node != ROOT:
                self._lookups[node] -= count
                if not self._lookups[node]:
                    os.close(self._nodes.pop(node))

    def _interrupt(self, request):
        if waiting := self._put_off.pop(request.fields("Q")[0], None):
            self._reply(waiting.unique, errno.EINTR)

    def _getattr(self, request):
        status = os.stat(self._real(request.node))
        if stat.S_ISDIR(status.st_mode) and not status.st_nlink:
            refuse(errno.ESTALE)
        return struct.pack("Q2I", self.cache_seconds, 0, 0) + self._attributes(status)

    def _setattr(self, request):
        valid, size, atime, mtime, mode, owner, group = request.fields("I12xQ8xQQ20xI4xII")
        real = self._real(request.node)
        if valid & 1:
            os.chmod(real, stat.S_IMODE(mode))
        if valid & 6:
            os.chown(real, owner if valid & 2 else -1, group if valid & 4 else -1)
        if valid & 8:
            os.truncate(real, size)
        if valid & 32:
            os.utime(real, None if valid & 256 else (atime, mtime))
        return self._getattr(request)

    def _access(self, request):
        pass

    def _statfs(self, request):
        size, free = (amount // 4096 for amount in self.space())
        return struct.pack("5Q4I24x", size, free, free, 1 << 20, 1 << 19, 4096, 255, 4096, 0)

    def _readlink(self, request):
        return os.readlink(b"", dir_fd=self._nodes[request.node])

    def _symlink(self, request):
        os.symlink(request.second_name, self.locate(request))
        return self._lookup(request)

    def _mknod(self, request):
        os.mknod(self.locate(request), request.fields("I")[0])
        return self._lookup(request)

    def _mkdir(self, request):
        os.mkdir(self.locate(request), request.fields("I")[0])
        return self._lookup(request)

    def _link(self, request):
        # Without a directory, Python would call link(), which does not follow the name in /proc.
        os.link(self._real(request.fields("Q")[0]), self.locate(request), src_dir_fd=self.device)
        return self._lookup(request)

    def _unlink(self, request):
        os.unlink(self.locate(request))

    def _rmdir(self, request):
        os.rmdir(self.locate(request))

    def _rename(self, request):
        os.rename(self.locate(request),
                  f"{self._real(request.fields('Q')[0])}/{request.second_name}")

    def _handle(self, path, flags, mode=0, entries=None):
        fd = os.open(path, flags & ~(os.O_DIRECT | os.O_NOFOLLOW), mode)
        self._handles[fd] = entries
        return struct.pack("Q2I", fd, OPEN_FLAGS, 0)

    def _open(self, request):
        return self._handle(self._real(request.node), request.fields("I")[0])

    def _create(self, request):
        handle = self._handle(self.locate(request), *request.fields("II"))
        return self._lookup(request) + handle

    def _opendir(self, request):
        real = self._real(request.node)
        return self._handle(real, os.O_RDONLY, entries=[".", "..", *sorted(os.listdir(real))])

    def _release(self, request):
        fd = request.fields("Q")[0]
        del self._handles[fd]
        os.close(fd)

    def _readdir(self, request):
        fd, start, room = request.fields("QQI")
        page = b""
        for position, name in enumerate(self._handles[fd][start:], start + 1):
            with contextlib.suppress(FileNotFoundError):
                status, name = os.lstat(name, dir_fd=fd), os.fsencode(name)
                entry = struct.pack("QQII", status.st_ino, position, len(name),
                                    status.st_mode >> 12) + name + bytes(-len(name) % 8)
                if len(page) + len(entry) > room:
                    break
                page += entry
        return page

    def _read(self, request):
        fd, offset, size = request.fields("QQI")
        return os.pread(fd, size, offset)

    def _write(self, request):
        fd, offset = request.fields("QQ")
        return struct.pack("II", os.pwrite(fd, request.body[40:], offset), 0)

    def _fsync(self, request):
        pass

    def _fallocate(self, request):
        fd, offset, length, mode = request.fields("QQQI")
        if mode:
            refuse(errno.EOPNOTSUPP)
        os.posix_fallocate(fd, offset, length)

    def _ask_about_lock(self, request, command):
        """Every kind of lock belongs to its open file, and holds against all mounts."""
        fd, start, end, kind = request.fields("Q8xQQI")
        length = 0 if end == (1 << 63) - 1 else end - start + 1
        return fcntl.fcntl(fd, command, FLOCK.pack(kind, os.SEEK_SET, start, length, 0))

    def _getlk(self, request):
        kind, _, start, length, _ = FLOCK.unpack(self._ask_about_lock(request, fcntl.F_OFD_GETLK))
        return struct.pack("QQII", start, (start + length if length else 1 << 63) - 1, kind, 0)

    def _lock(self, request):
        try:
            self._ask_about_lock(request, fcntl.F_OFD_SETLK)
        except BlockingIOError:
            if request.opcode == WAITING_LOCK:
                raise Later from None
            raise
