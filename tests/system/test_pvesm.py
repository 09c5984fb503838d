"""The pvesm shim, against what Proxmox's own was recorded to do."""
import json
import os
import re
import shlex
import shutil
import signal

import pytest

from support.nfs_server import Export, NfsServer
from support.programs import BUILD, TOP, execute, run
from support.scanning import network_fixture  # noqa: F401
from support.shim import with_proxmox

RECORDED = TOP / "tests/recorded"
# Proxmox cuts a path at a space, and drops an export of /.
MENDED = {
    "006-space-in-path": "/a b           *\n/tank/my other 192.0.2.2\n"
                         "/tank/my share 192.0.2.1\n/tank/plain    *\n",
    "008-root-and-relative": "/   *\n/ok *\n",
}
# Proxmox quotes showmount here, which we do not run.
OWN_WORDS = {"011-nothing-listening": {"rpcbind": False}, "014-no-mountd": {"mountd": False}}
TRANSCRIPT = re.findall(r"^\$ pvesm (.*)\n((?:(?:out|err)\|.*\n)*)exit (\d+)",
                        (RECORDED / "cli/syntax.txt").read_text(), re.MULTILINE)


def proxmox_is(folder, script):
    (folder / "pvesm").write_text(script)
    (folder / "pvesm").chmod(0o755)
    return [*with_proxmox(folder), BUILD / "pvesm"]


@pytest.mark.parametrize("case", sorted(path.stem for path in RECORDED.glob("scan/*.args")))
def test_a_scan_prints_the_recorded_bytes(case):
    def recorded(kind):
        path = RECORDED / f"scan/{case}.{kind}"
        return path.read_text() if path.exists() else "[]"

    arguments = shlex.split(recorded("args"))
    exports = [Export(*export) for export in json.loads(recorded("exports.json"))]
    address = "::1" if "::1" in arguments else "127.0.0.1"
    with NfsServer(exports, address, versions=[], **OWN_WORDS.get(case, {})):
        done = run("pvesm", *arguments, status=int(recorded("exit")))
    assert done.out == MENDED.get(case, recorded("out"))
    if case in OWN_WORDS:
        assert done.err.startswith("error: cannot list the exports of 127.0.0.1\n")
    else:
        assert done.err == recorded("err")


def test_each_recorded_command_line_is_answered_or_passed_on(tmp_path):
    shim = proxmox_is(tmp_path, '#!/bin/sh\nfor word; do echo "$word"; done; exit 99\n')
    answered = 0
    with NfsServer([Export("/tank/vm")]):
        for line, streams, status in TRANSCRIPT:
            if line == "scan nfs 127.0.0.1 --output-format json":
                continue  # Proxmox refuses it, and we do not.
            done = execute([*shim, *line.split()], status=None)
            if re.match("scan nfs|sc n|nfsscan", line):
                answered += 1
                wanted = ["".join(re.findall(rf"^{name}\|(.*\n)", streams, re.MULTILINE))
                          for name in ("out", "err")]
                assert [done.out, done.err, done.status] == [*wanted, int(status)], line
            else:
                assert (done.out.split(), done.err, done.status) == (line.split(), "", 99), line
    assert answered == 16 and len(TRANSCRIPT) > 40


@pytest.mark.parametrize("option", ["--output-format json", "-output-format=json", "--OU json"])
def test_json_has_the_shape_of_the_api(option):
    with NfsServer([Export("/tank/vm")]):
        assert run("pvesm", "scan", "nfs", *option.split(), "127.0.0.1").json == [
            {"path": "/tank/vm", "options": "*"}]


@pytest.mark.parametrize("option", ["-o rdma", "--options=rdma", "-Opt proto=rdma,port=20049"])
def test_rdma_is_asked_for_in_any_spelling(option):
    with NfsServer([Export("/tank/vm")]):
        done = run("pvesm", "nfsscan", "127.0.0.1", *option.split(), status=1)
    assert done.out == "" and done.err.startswith("error: cannot use NFS over RDMA on 127.0.0.1")


def test_it_works_where_showmount_cannot():
    with NfsServer([Export("/tank/vm")], versions=["4.1"], rpcbind=False):
        assert run("pvesm", "scan", "nfs", "127.0.0.1").out == "/tank/vm (unknown)\n"


def test_streams_arguments_and_the_process_pass_untouched(tmp_path):
    shim = proxmox_is(tmp_path, '#!/bin/sh\nprintf "%s|" "$@" >&2; exec cat\n')
    disk = os.urandom(1 << 20)
    done = execute([*shim, "import", "a b", "", "-with-snapshots", b"\xff*"], input=disk)
    assert done.out.encode(errors="surrogateescape") == disk
    assert done.err == "import|a b||-with-snapshots|\udcff*|"

    def odd_signals():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)

    shim = proxmox_is(tmp_path, "#!/bin/sh\ngrep ^SigIgn /proc/$$/status; ls /proc/$$/fd; "
                                "env | sort; echo $PPID; kill -TERM $$\n")
    through, direct = (execute([*argv, "status"], status=-signal.SIGTERM, preexec_fn=odd_signals)
                       for argv in (shim, [*shim[:-1], "/usr/sbin/pvesm"]))
    assert (through.out, through.err) == (direct.out, "")


@pytest.mark.parametrize("place, cause", [
    (lambda source, target: None, "No such file"),
    (os.symlink, "the shim itself"),
    (shutil.copy, "the shim itself")])
def test_it_says_when_proxmox_is_missing_and_never_loops(tmp_path, place, cause):
    place(BUILD / "pvesm", tmp_path / "pvesm")
    done = execute([*with_proxmox(tmp_path), BUILD / "pvesm", "status"], status=127, timeout=10)
    assert done.out == "" and cause in done.err
