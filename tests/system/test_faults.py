"""add and remove under kills, failing disks and competition."""
import collections
import os
import re
import shutil
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.programs import BUILD, execute
from support.root import CONFIG, FSTAB, Root

SOURCE = "192.0.2.1:/export/vm"
CHANGING_CALLS = ("openat,write,fsync,rename,renameat,renameat2,unlink,unlinkat,mkdir,mkdirat,"
                  "rmdir,symlink,symlinkat,chmod,fchmod,fchmodat,fchown,utimensat")
TEMP_SUFFIX = ".pve-nfs-rdma-new"
COMMANDS = {"add": ["add", "fast", SOURCE], "remove": ["remove", "fast"]}


def fresh(path, command):
    shutil.rmtree(path, ignore_errors=True)
    root = Root(path)
    if command == "remove":
        root.pnr(*COMMANDS["add"])
    return root


def traced(root, command, *options):
    log = root.path.with_name("trace")
    result = execute(["strace", "--decode-fds=path", "-o", log, *options, BUILD / "pve-nfs-rdma",
                      *COMMANDS[command], "--root", root.path, "--json"], status=None)
    return result, log.read_text().splitlines()


def changes_of(root, command):
    """Each system call that changes something: its name, and its number among that name's."""
    counts = collections.Counter()
    for line in traced(root, command, f"--trace={CHANGING_CALLS}")[1]:
        if call := re.match(r"(\w+)\(", line):
            counts[call[1]] += 1
            if not re.match(r"openat.*O_RDONLY|write\([12]<", line):
                yield call[1], counts[call[1]]


def without_temp_files(files):
    """One stays where its unlink() has failed, until the next run."""
    return {name: content for name, content in files.items() if not name.endswith(TEMP_SUFFIX)}


def stores_content(trace):
    """Whether the call that was made to fail wrote or synced a file's new content."""
    return any(re.match(rf"(write|fsync)\(\d+<[^>]*{TEMP_SUFFIX}>.*INJECTED", line)
               for line in trace)


@pytest.mark.parametrize("fault", ["signal=KILL", "signal=TERM", "error=ENOSPC", "error=EIO",
                                   "error=EROFS"])
@pytest.mark.parametrize("command", COMMANDS)
def test_a_fault_at_any_change_leaves_whole_files_and_a_rerun_finishes(tmp_path, command, fault):
    root = fresh(tmp_path / "root", command)
    old = root.files()
    calls = list(changes_of(root, command))
    new = root.files()
    assert len(calls) > 15 and old != new

    for name, number in calls:
        root = fresh(root.path, command)
        result, trace = traced(root, command, f"--inject={name}:{fault}:when={number}")
        where = f"{name} #{number} gave {result.status}: {result.err}"
        assert any("INJECTED" in line or "killed by" in line for line in trace), where
        found = root.files()
        for file in ("etc/fstab", "etc/pve/storage.cfg"):
            assert found[file] in (old[file], new[file]), where
        if fault.startswith("signal="):
            assert result.status == -signal.Signals[fault.replace("signal=", "SIG")], where
            assert fault == "signal=KILL" or found in (old, new), where
        elif result.status == 0:
            assert without_temp_files(found) == new, where
        else:
            assert result.status == 1 and result.json["error"]["cause"] and found == old, where
        if fault.startswith("error=") and stores_content(trace):
            assert result.status == 1, where
        root.pnr(*COMMANDS[command])
        assert root.files() == new, where


@pytest.mark.parametrize("command", COMMANDS)
def test_a_file_is_synced_before_its_rename_and_its_directory_after(tmp_path, command):
    """Or else a power cut could leave it empty, or bring the old one back."""
    root = fresh(tmp_path / "root", command)
    result, trace = traced(root, command, "--trace=fsync,rename,renameat2")
    result.expect(0)
    renames = [number for number, line in enumerate(trace)
               if line.startswith("rename") and TEMP_SUFFIX in line and line.endswith("= 0")]
    assert len(renames) >= 2
    for number in renames:
        temp_file = re.search(r'"(.*?)"', trace[number])[1]
        assert f"<{temp_file}>" in trace[number - 1], trace
        assert f"<{os.path.dirname(temp_file)}>" in trace[number + 1], trace


def test_the_guard_link_is_synced_and_fstab_keeps_its_owner(tmp_path):
    root = fresh(tmp_path / "root", "add")
    os.chown(root.fstab, 12, 34)
    result, trace = traced(root, "add", "--trace=fsync,rename")
    result.expect(0)
    placed = next(n for n, line in enumerate(trace) if '/var/lib/pve-nfs-rdma/fast") = 0' in line)
    assert "/var/lib/pve-nfs-rdma>" in trace[placed + 1], trace
    assert (root.fstab.stat().st_uid, root.fstab.stat().st_gid) == (12, 34)


def test_fifty_adds_and_an_editor_lose_nothing(tmp_path):
    root = Root(tmp_path)
    done = threading.Event()
    comments = []

    def edit():
        """Appends through a file that it has just opened, as `echo >>` does."""
        while not done.wait(0.02):
            comments.append(f"# note {len(comments)}\n")
            with open(root.fstab, "a") as file:
                file.write(comments[-1])

    with ThreadPoolExecutor(51) as pool:
        editor = pool.submit(edit)
        try:
            list(pool.map(lambda n: root.pnr("add", f"s{n}", f"192.0.2.1:/{n}"), range(50)))
        finally:
            done.set()
        editor.result()
    lines = root.fstab.read_text().splitlines(keepends=True)
    assert sorted(line for line in lines if line.startswith("# note")) == sorted(comments)
    assert sum("x-pve-nfs-rdma.id=" in line for line in lines) == 50
    assert root.fstab.read_bytes().startswith(FSTAB) and root.config.read_bytes().startswith(CONFIG)
    assert root.config.read_text().count("is_mountpoint") == 50


@pytest.mark.parametrize("how", ["append", "rename", "overwrite"])
def test_an_editor_that_saves_at_the_last_moment_loses_nothing(tmp_path, how):
    root = Root(tmp_path / "root")
    draft = root.fstab.with_name("fstab" + TEMP_SUFFIX)
    with ThreadPoolExecutor() as pool:
        adding = pool.submit(traced, root, "add", "--inject=renameat2:delay_enter=1s:when=1")
        while not (draft.exists() and draft.stat().st_mode & 0o044):
            assert not adding.done()
        threading.Event().wait(0.3)
        if how == "append":
            with open(root.fstab, "a") as file:
                file.write("# mine\n")
        elif how == "overwrite":
            with open(root.fstab, "wb") as file:
                threading.Event().wait(1.2)
                file.write(FSTAB + b"# mine\n")
        else:
            root.write("etc/fstab~", FSTAB + b"# mine\n")
            root.fstab.with_name("fstab~").rename(root.fstab)
        adding.result()[0].expect(0)
    saved = root.fstab.read_bytes()
    assert saved.startswith(FSTAB) and b"\n# mine\n" in saved and SOURCE.encode() in saved
