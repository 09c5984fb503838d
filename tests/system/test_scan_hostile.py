"""A server's replies are untrusted: every scan ends in time, stays small, and prints only text."""
import json
import time

import pytest

from support import hostile
from support.nfs_server import MOUNT, NFS, RPCBIND, Export, NfsServer
from support.programs import BUILD, execute, run
from support.scanning import network_fixture, probe, scan, summary  # noqa: F401

DEADLINE = 0.4
SLACK = 10  # for a loaded machine; each of these servers would hold a client for much longer
MEMORY_MIB = 100


class SlowAndWide(hostile.BottomlessAndWide):
    """However fast the machine, time runs out before a limit of the search is reached."""

    def send(self, connection, call, reply):
        time.sleep(0.02)
        super().send(connection, call, reply)


def bounded_scan(server, deadline):
    """Fails if the scan is late, crashes, or has any process grow past the cap."""
    done = execute(["time", "-qf", "%M", BUILD / "pve-nfs-rdma", "scan", "--json", "--timeout",
                    deadline, server.address], status=None, timeout=deadline + SLACK)
    assert done.status in (0, 1), done
    assert int(done.err) < MEMORY_MIB * 1024
    entry, = done.json["servers"]
    assert "child process died" not in done.out
    return entry


def check_a_scan(new_server, deadline, check):
    """Calls check(entry, server), for a scan that must get some work done before its deadline.

    A loaded machine can use up a short deadline, and a long one would slow every run. So a check
    that fails is made again with more time. A late scan or a crash fails at once.
    """
    for seconds in (deadline, 4 * deadline, 12 * deadline):
        with new_server() as server:
            entry = bounded_scan(server, seconds)
        try:
            return check(entry, server)
        except AssertionError as error:
            failure = error
    raise failure


@pytest.mark.parametrize("kind", hostile.BAD_SPEAKERS)
def test_a_server_that_never_makes_sense_is_down(kind):
    def check(entry, _):
        assert entry["state"] == "down" and entry["exports"] == []
        assert entry["tcp"]["error"]["code"] in ("no-reply", "bad-reply", "connection-lost")

    check_a_scan(kind, DEADLINE, check)


@pytest.mark.parametrize("kind", hostile.BAD_SPEAKERS)
def test_a_bad_mountd_leaves_the_walk(kind):
    def check(entry, _):
        assert entry["mountd"]["error"]["code"] == "no-mountd"
        assert summary(entry, "path", "v3_path") == [("/tank/vm", None)]

    check_a_scan(lambda: kind(program=MOUNT), 1, check)


@pytest.mark.parametrize("kind", hostile.BAD_SPEAKERS)
def test_nfs_that_goes_bad_during_the_walk_leaves_the_list(kind):
    def check(entry, _):
        assert entry["cut_short"] and entry["notes"]
        assert summary(entry, "path", "access") == [("/tank/vm", "unchecked")]

    check_a_scan(lambda: kind(program=NFS, after=9), 1, check)


@pytest.mark.parametrize("version, program, calls", [
    ("4.2", NFS, 10), ("3", NFS, 6), ("3", MOUNT, 1), ("3", RPCBIND, 1)])
def test_a_probe_fails_wherever_a_reply_is_cut_short(version, program, calls):
    for after in range(calls):
        with hostile.HangsUp(program=program, after=after):
            assert "error" in probe("127.0.0.1:/tank/vm", version), after


def test_a_crash_of_libnfs_is_only_a_missing_list():
    with hostile.OverflowsTheStack([Export("/tank/vm")]) as server:
        entry = bounded_scan(server, 10)
    assert "/tank/vm" in [export["path"] for export in entry["exports"]]


@pytest.mark.parametrize("kind, deadline, paths, note", [
    (hostile.LoopsItsFolders, 5, ["/tank/vm"], "best guess"),
    (hostile.NamesNoFile, 5, ["/tank/vm"], "names were left out"),
    (hostile.Bottomless, 5, ["/tank/vm"], "limit of 16 levels"),
    (hostile.BottomlessAndWide, 1, ["/tank/vm"], "cut short"),
    (hostile.EndlessFolder, 1, [], "time ran out"),
    (hostile.RepeatsItsPage, 5, [], "error of the server")])
def test_a_strange_namespace_is_bounded(kind, deadline, paths, note):
    def check(entry, _):
        assert [export["path"] for export in entry["exports"]] == paths
        assert note in " ".join(entry["notes"])
        assert entry["state"] == ("listed" if paths else "cannot-list")

    check_a_scan(kind, deadline, check)


def test_a_session_is_ended_when_time_runs_out():
    """The last tenth of the time is kept for that."""
    def check(entry, server):
        assert entry["cut_short"] and "time ran out" in " ".join(entry["notes"])
        assert server.owners and not server.state

    check_a_scan(lambda: SlowAndWide(versions=["4.2"]), 1.5, check)


def test_the_limits_on_exports_and_names():
    def listed(exports):
        with NfsServer(exports, versions=[]):
            done = run("pvesm", "scan", "nfs", "127.0.0.1", "--output-format", "json")
        return done.json, done.err

    many = [Export(f"/{number}", (), "closed") for number in range(20001)]
    exports, notes = listed(many[:-1])
    assert (len(exports), notes) == (20000, "")
    exports, notes = listed(many)
    assert len(exports) == 20000 and "limit of 20000 exports" in notes

    longest = "/" + "x" * 1023
    exports, notes = listed([Export(longest, ["client"] * 1000), Export(longest + "x")])
    assert [export["path"] for export in exports] == [longest] and "over 1024 bytes" in notes
    assert exports[0]["options"].endswith("client,...") and len(exports[0]["options"]) <= 4096


@pytest.mark.parametrize("rpcbind", [True, False])
def test_names_stay_text(rpcbind):
    exports = [Export(f"/{name}", [name]) for name in hostile.HOSTILE_NAMES]
    with NfsServer(exports, rpcbind=rpcbind) as server:
        entry = scan(server.address)
        table = run("pve-nfs-rdma", "scan", server.address).out
        lines = run("pvesm", "scan", "nfs", server.address).out
        api = run("pvesm", "scan", "nfs", server.address, "--output-format", "json").json
        remedy = probe("127.0.0.1:/new-line")["error"]["remedy"]
    paths = [export["path"] for export in entry["exports"]]
    assert paths == [item["path"] for item in api]
    assert {"/new\\x0aline", "/com,ma", "/latin\\xe9", "/%s%n", "/\\xc2\\x9b2J"} < set(paths)
    assert {export["access"] for export in entry["exports"]} == {"read-write"}
    assert len(lines.splitlines()) == table.count("\n/") == len(exports)
    assert "'/new\\x0aline'" in remedy
    for text in (table, lines, json.dumps([entry, api], ensure_ascii=False)):
        assert text.replace("\n", "").isprintable()
    assert "\\u00" not in json.dumps([entry, api])
