"""Writing storage.cfg on a FUSE stand-in for pmxcfs: the lock, quorum and signals."""
import errno
import mmap
import os
import signal
import subprocess
import time

import pytest

from support.programs import BUILD, TOP, execute, run
from support.qemu import wait_for

OLD = "dir: local\n\tpath /var/lib/vz\n\tcontent iso\n\n"
NEW = OLD + "dir: fast\n\tpath /mnt/fast\n\n"
LOCK = "/priv/lock/file-storage_cfg"
DRAFT = "/storage.cfg.tmp.pve-nfs-rdma"
PROTOCOL = [f"mkdir {LOCK}", f"create {DRAFT}", f"write {DRAFT}", "rename /storage.cfg",
            f"rmdir {LOCK}"]
STEPS = range(1, len(PROTOCOL) + 1)


class Pmxcfs:
    def __init__(self, folder):
        self.root = folder / "root"
        self.state = folder / "state"
        self.mounted = self.root / "etc/pve"
        self.files = self.state / "files"
        self.lock = self.files / LOCK[1:]
        self.mounted.mkdir(parents=True)
        self.lock.parent.mkdir(parents=True)
        (self.state / "changes").touch()
        (self.files / "local").symlink_to("nodes/pve1")
        (self.files / "storage.cfg").write_text(OLD)
        self.daemon = subprocess.Popen([BUILD / "fake-pmxcfs", self.state, self.mounted])
        wait_for((self.mounted / "local").is_symlink, 20, "the FUSE mount")

    def steer(self, name, number):
        (self.state / "draft").write_text(str(number))
        (self.state / "draft").rename(self.state / name)

    def changes(self):
        return (self.state / "changes").read_text().splitlines()

    def text(self):
        return (self.files / "storage.cfg").read_text()

    def age_lock(self, seconds):
        os.utime(self.lock, (0, time.time() - seconds))

    def command(self, name="fast"):
        return [BUILD / "pve-nfs-rdma-stanza", "set", name, f"path=/mnt/{name}", "--json",
                "--root", self.root]

    def set(self, *more, status=0):
        return execute([*self.command(), *more], status)

    def start(self, name="fast"):
        return subprocess.Popen(self.command(name), stdout=subprocess.DEVNULL)

    def start_until(self, step):
        self.steer("stall", step)
        writer = self.start()
        wait_for(lambda: len(self.changes()) == step, 20, f"change {step}")
        return writer

    def resume(self):
        (self.state / "stall").unlink(missing_ok=True)


@pytest.fixture
def pmxcfs(tmp_path):
    fake = Pmxcfs(tmp_path)
    yield fake
    fake.resume()
    execute(["umount", "--lazy", fake.mounted])
    fake.daemon.kill()
    fake.daemon.wait()


@pytest.mark.parametrize("recording", ["quorate", "no-quorum"])
def test_the_stand_in_answers_as_pmxcfs_did(pmxcfs, recording, tmp_path):
    file, lock = pmxcfs.mounted / "storage.cfg", pmxcfs.mounted / LOCK[1:]
    other, spare = pmxcfs.mounted / "other", pmxcfs.mounted / "spare"
    pmxcfs.lock.mkdir()
    (pmxcfs.files / "other").touch()
    (pmxcfs.files / "spare").touch()
    if recording == "no-quorum":
        pmxcfs.steer("quorum", 0)

    def write(size):
        with open(file, "r+b", buffering=0) as stream:
            for done in range(0, size, 65536):
                stream.write(bytes(min(65536, size - done)))

    def opening(path, flags):
        return lambda: os.close(os.open(path, flags | os.O_WRONLY, 0o600))

    def map_file(flags):
        with open(file, "rb") as stream:
            mmap.mmap(stream.fileno(), 0, flags, mmap.PROT_READ).close()

    operations = {
        "read": file.read_text,
        "mmap shared": lambda: map_file(mmap.MAP_SHARED),
        "mmap private": lambda: map_file(mmap.MAP_PRIVATE),
        "open O_CREAT|O_EXCL, new name, mode 0600":
            opening(pmxcfs.mounted / "new", os.O_CREAT | os.O_EXCL),
        "open O_CREAT|O_EXCL, existing": opening(file, os.O_CREAT | os.O_EXCL),
        "open O_WRONLY": opening(file, 0),
        "open O_TRUNC": opening(file, os.O_TRUNC),
        "open O_TMPFILE": opening(pmxcfs.mounted, os.O_TMPFILE),
        "chmod 640": lambda: file.chmod(0o640),
        "chmod 644": lambda: file.chmod(0o644),
        "chmod 600": lambda: file.chmod(0o600),
        "fchown 0:33": lambda: os.chown(file, 0, 33),
        "fchown 0:0": lambda: os.chown(file, 0, 0),
        "symlink": lambda: os.symlink("x", pmxcfs.mounted / "link"),
        "setxattr": lambda: os.setxattr(file, "user.x", b""),
        "write 1048576 bytes": lambda: write(1048576),
        "write 1048577 bytes": lambda: write(1048577),
        "rename over an existing file": lambda: other.rename(file),
        "unlink": spare.unlink,
        "mkdir of a free lock": lock.with_name("free").mkdir,
        "mkdir of a held lock": lock.mkdir,
        "utime(0,0) on a fresh lock": lambda: os.utime(lock, (0, 0)),
        "rename a lock": lambda: lock.rename(lock.with_name("moved")),
        "rmdir a lock": lock.rmdir,
    }
    lines = (TOP / f"tests/recorded/pmxcfs/operations-{recording}.txt").read_text().splitlines()
    for name, operation in operations.items():
        wanted = next(line[len(name) + 2:].split()[0] for line in lines
                      if line.startswith(name + ": "))
        try:
            operation()
            assert wanted == "ok", name
        except OSError as error:
            assert error.errno == getattr(errno, wanted, 0), name


def test_follows_the_protocol_and_then_writes_nothing(pmxcfs):
    assert pmxcfs.set().json["changed"] is True
    assert pmxcfs.set().json["changed"] is False
    assert pmxcfs.changes() == PROTOCOL
    assert pmxcfs.text() == NEW


def test_makes_the_folder_of_locks_and_a_first_file(pmxcfs):
    pmxcfs.lock.parent.rmdir()
    (pmxcfs.files / "storage.cfg").unlink()
    pmxcfs.set()
    assert pmxcfs.text() == NEW.removeprefix(OLD)


@pytest.mark.parametrize("allowed", range(len(PROTOCOL)))
def test_quorum_lost_at_any_step_leaves_a_whole_file(pmxcfs, allowed):
    pmxcfs.steer("quorum", allowed)
    done = pmxcfs.set(status=None)
    if "rename /storage.cfg" in PROTOCOL[:allowed]:
        assert "cannot release the cluster lock" in done.expect(0).err
        assert pmxcfs.text() == NEW
        return
    assert done.expect(1).json["error"]["code"] == "no-quorum"
    assert pmxcfs.text() == OLD
    run("pve-nfs-rdma-stanza", "show", "local", "--root", pmxcfs.root)

    (pmxcfs.state / "quorum").unlink()
    if allowed:
        pmxcfs.age_lock(121)
    pmxcfs.set()
    assert pmxcfs.text() == NEW
    assert sorted(os.listdir(pmxcfs.files)) == ["local", "priv", "storage.cfg"]


@pytest.mark.parametrize("call", ["write", "fsync"])
def test_a_failed_write_is_not_published(pmxcfs, call):
    done = execute(["strace", "-f", "-o", "/dev/null", "-P", f"{pmxcfs.mounted}{DRAFT}",
                    f"--inject={call}:error=ENOSPC", *pmxcfs.command()], status=1)
    assert "No space" in done.json["error"]["cause"]
    assert pmxcfs.text() == OLD and not pmxcfs.lock.exists()


@pytest.mark.parametrize("number, step", [
    *((signal.SIGTERM, step) for step in STEPS),
    (signal.SIGINT, 2), (signal.SIGHUP, 2), (signal.SIGUSR1, 2), (signal.SIGALRM, 2)])
def test_a_signal_waits_until_the_lock_is_released(pmxcfs, number, step):
    writer = pmxcfs.start_until(step)
    writer.send_signal(number)
    pmxcfs.resume()
    assert writer.wait(20) == -number
    assert pmxcfs.changes() == PROTOCOL
    assert pmxcfs.text() == NEW


def test_a_signal_ends_the_wait_for_the_lock(pmxcfs):
    pmxcfs.lock.mkdir()
    writer = pmxcfs.start()
    time.sleep(0.3)
    writer.terminate()
    assert writer.wait(10) == -signal.SIGTERM
    assert pmxcfs.lock.exists()


@pytest.mark.parametrize("step", [1, 2, 3])
def test_a_dead_holders_lock_is_broken_once_it_has_expired(pmxcfs, step):
    writer = pmxcfs.start_until(step)
    writer.kill()
    pmxcfs.resume()
    writer.wait(20)
    wait_for(pmxcfs.lock.exists, 20, "the lock")
    pmxcfs.age_lock(60)
    error = pmxcfs.set("--timeout", "0.2", status=1).json["error"]
    assert error["code"] == "locked" and "two minutes" in error["remedy"]
    assert pmxcfs.lock.exists() and pmxcfs.text() == OLD

    pmxcfs.age_lock(121)
    pmxcfs.set()
    assert f"break {LOCK}" in pmxcfs.changes()
    assert pmxcfs.text() == NEW and not pmxcfs.lock.exists()


def test_what_the_last_holder_wrote_is_kept(pmxcfs):
    pmxcfs.lock.mkdir()
    writer = pmxcfs.start()
    time.sleep(0.3)
    theirs = "lvm: theirs\n\tvgname vg\n\n"
    (pmxcfs.files / "storage.cfg").write_text(theirs + OLD)
    pmxcfs.lock.rmdir()
    assert writer.wait(20) == 0
    assert pmxcfs.text() == theirs + NEW


def test_fifty_writers_lose_nothing(pmxcfs):
    writers = [pmxcfs.start(f"s{number}") for number in range(50)]
    assert [writer.wait(60) for writer in writers] == [0] * 50
    assert sorted(pmxcfs.text().split("\n\n")) == sorted(
        OLD.split("\n\n") + [f"dir: s{number}\n\tpath /mnt/s{number}" for number in range(50)])


def test_a_dead_daemon_is_named(pmxcfs):
    pmxcfs.daemon.kill()
    pmxcfs.daemon.wait()
    error = pmxcfs.set(status=1).json["error"]
    assert error["code"] == "no-pmxcfs" and "is gone" in error["cause"]


def test_the_bare_folder_under_an_absent_pmxcfs_is_not_written(tmp_path):
    """Writes into it would succeed, and vanish under the next mount."""
    script = 'mount -t tmpfs none /etc; mkdir /etc/pve; "$@" || ls -A /etc/pve >&2'
    done = execute(["unshare", "--mount", "sh", "-ec", script, "sh",
                    BUILD / "pve-nfs-rdma-stanza", "set", "fast", "path=/mnt/fast", "--json"])
    assert done.json["error"]["code"] == "no-pmxcfs"
    assert done.err == ""
