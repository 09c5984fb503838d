"""The real fio on a local folder that the kernel's tables, replaced, pass off as an NFS share."""
import json
import os
import pty
import signal
import subprocess
from pathlib import Path

import pytest

from support.programs import BUILD, TOP, execute
from support.qemu import wait_for

STAGE = Path("/run/pve-nfs-rdma-bench")
# Its own network and /run keep it from this machine, and from any other benchmark.
DISGUISE = """mount -t tmpfs none /run; mount --bind mountinfo /proc/$$/mountinfo
    mount --bind mountstats /proc/$$/mountstats; exec "$@" """


@pytest.fixture
def share(tmp_path, monkeypatch):
    folder = tmp_path / "share"
    folder.mkdir()
    monkeypatch.chdir(tmp_path)
    Path("mountinfo").write_text("".join(
        f"{number} 1 0:99 / {path} rw - nfs4 nas:/vm rw,vers=4.2,proto=rdma,addr=192.0.2.1\n"
        for number, path in enumerate((folder, STAGE), 2)))
    Path("mountstats").write_text("".join(
        f"device nas:/vm mounted on {path} with fstype nfs4 statvers=1.1\n\txprt:\trdma 0 0 1\n"
        for path in (folder, STAGE)))
    return folder


def command(*flags):
    return ["unshare", "--mount", "--net", "sh", "-ec", DISGUISE, "sh", BUILD / "pve-nfs-rdma",
            "bench", "./share", "--size", "16M", *flags]


def start_and_find_fio(**more):
    """Returns the command and the /proc folder of its fio, once a timed job runs."""
    bench = subprocess.Popen(command("--runtime", "60"), **more)

    def find():
        assert bench.poll() is None
        for child in Path(f"/proc/{bench.pid}/task/{bench.pid}/children").read_text().split():
            if words_of(Path("/proc", child)) >= {"fio", "--time_based"}:
                return Path("/proc", child)

    return bench, wait_for(find, 30, "fio")


def words_of(process):
    """Empty once the process has ended, and while it is still setpriv."""
    try:
        words = (process / "cmdline").read_text().split("\0")
    except OSError:
        return set()
    return set(words) if words[0] == "fio" else set()


def keys(value):
    if isinstance(value, list):
        return set().union(*map(keys, value))
    if isinstance(value, dict):
        return set(value).union(*map(keys, value.values()))
    return set()


def test_pnfs_casts_doubt_on_the_transport(share):
    statistics = Path("mountstats")
    statistics.write_text(statistics.read_text().replace(
        "\txprt", "\tnfsv4:\tsessions,pnfs=LAYOUT_FLEX_FILES,lease_time=90\n\txprt"))
    warnings = execute(command("--runtime", "1", "--repeat", "1", "--json")).json["warnings"]
    assert "pnfs" in [warning["code"] for warning in warnings]


def test_figures_that_never_crossed_the_network_get_no_grade(share):
    result = execute(command("--runtime", "1", "--json", "--save", "saved.json")).json
    for job in result["jobs"]:
        [item] = job["results"]
        assert item["iops"] > 0 and "unconfirmed" in item["flags"] and item["grade"] is None
    assert json.loads(Path("saved.json").read_text()) == result
    assert not list(share.iterdir())

    pinned = json.loads((TOP / "tests/golden/bench-format-1.json").read_text())
    assert keys(pinned) - keys(result) == {"best", "winner", "count", "assumption"}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_the_bar_and_leaves_nothing(share, number):
    screen, terminal = pty.openpty()
    bench, fio = start_and_find_fio(stderr=terminal, env={**os.environ, "TERM": "xterm"},
                                    preexec_fn=lambda: signal.signal(number, signal.SIG_DFL))
    bench.send_signal(number)
    assert bench.wait(30) == 1
    assert not fio.exists() and not list(share.iterdir())
    os.close(terminal)
    shown = ""
    while "interrupted" not in shown:
        shown += os.read(screen, 65536).decode()
    os.close(screen)
    assert "left  latency over rdma" in shown


def test_after_a_kill_fio_ends_and_the_next_run_clears_up(share):
    bench, fio = start_and_find_fio()
    bench.kill()
    bench.wait()
    wait_for(lambda: not words_of(fio), 10, "the end of fio")
    assert list(share.iterdir())
    assert "do not fit" in execute(command("--size", "900T"), status=1).err
    assert not list(share.iterdir())


def test_a_link_on_the_share_is_not_followed(share):
    victim = Path("victim").resolve()
    content = bytes(1 << 20)
    victim.write_bytes(content)
    bench = subprocess.Popen(command("--runtime", "2"), stderr=subprocess.PIPE, text=True)
    next(line for line in bench.stderr if "latency" in line)
    [scratch] = share.iterdir()
    (scratch / "link").symlink_to(victim)
    (scratch / "link").rename(scratch / "0")
    bench.communicate(timeout=60)
    assert bench.returncode == 1
    assert victim.read_bytes() == content and not list(share.iterdir())
