"""Scans and probes of a well-behaved test server, over TCP. RDMA is in the lab."""
import contextlib
import errno
import itertools
import json
import shutil
import tempfile
from pathlib import Path

import pytest

from support.hostile import DropsLargePackets, LosesLargeReplies, Picky, Slow, Stalls
from support.nfs_server import AVAILABLE, NFS, RPCBIND, SIZE, Export, Folder, NfsServer
from support.programs import BUILD, TOP, execute, run
from support.scanning import ALL_VERSIONS, network_fixture, probe, scan, summary  # noqa: F401

EXPORTS = [Export("/tank/vm", ("192.0.2.0/24", "@nodes")),
           Export("/tank/iso", (), "read-only"),
           Export("/a/deep/squashed", access="root-squashed"),
           Export("/tank/closed", ("192.0.2.7",), "closed"),
           Export("/secret", access="kerberos")]


def with_hosts(tmp_path, hosts, *argv, **more):
    (tmp_path / "hosts").write_text(hosts)
    return execute(["unshare", "-m", "sh", "-c", 'mount --bind "$0" /etc/hosts && exec "$@"',
                    tmp_path / "hosts", *argv], **more)


@pytest.mark.parametrize("address", ["127.0.0.1", "::1"])
def test_every_export_is_described_and_nothing_is_left_behind(address):
    with NfsServer(EXPORTS, address) as server:
        entry = scan(address)
    assert summary(entry, "path", "access", "tcp", "clients") == [
        ("/a/deep/squashed", "root-squashed", ALL_VERSIONS, ["*"]),
        ("/secret", "kerberos", [], ["*"]),
        ("/tank/closed", "closed", [], ["192.0.2.7"]),
        ("/tank/iso", "read-only", ALL_VERSIONS, []),
        ("/tank/vm", "read-write", ALL_VERSIONS, ["192.0.2.0/24", "@nodes"])]
    assert summary(entry, "size_bytes", "available_bytes")[-1] == (SIZE, AVAILABLE)
    assert (entry["state"], entry["notes"], entry["tcp"]["source"]) == ("listed", [], address)
    assert not server.mounts and not server.owners
    assert max(server.mount_ports) < 1024


@pytest.mark.parametrize("golden, arguments", [("scan.txt", []), ("scan.json", ["--json"])])
def test_the_output_is_pinned(golden, arguments):
    """An empty /sys/class stands for a node without an adapter, whatever this machine has."""
    with NfsServer(EXPORTS):
        done = execute(["unshare", "-m", "sh", "-c", 'mount -t tmpfs none /sys/class && exec "$@"',
                        "-", BUILD / "pve-nfs-rdma", "scan", "127.0.0.1", *arguments])
    read = json.loads if arguments else str  # json-c's spacing differs between releases
    assert read(done.out) == read((TOP / "tests/golden" / golden).read_text())


@pytest.mark.parametrize("versions", [["4.0"], ["4.1", "4.2"], ["4.2"]])
def test_the_namespace_is_walked_without_mountd(versions):
    with NfsServer(EXPORTS, versions=versions, rpcbind=False) as server:
        server.delays = 2
        entry = scan(server.address)
    assert summary(entry, "path", "access", "tcp", "clients") == [
        ("/a/deep/squashed", "root-squashed", versions, None),
        ("/secret", "kerberos", [], None),
        ("/tank/iso", "read-only", versions, None),
        ("/tank/vm", "read-write", versions, None)]
    assert entry["best_guess"] and not entry["cut_short"]
    assert not server.read_folders & set(server.by_path.values()), "it read an export's data"
    assert len(server.owners) == (versions != ["4.0"]) and not server.state
    assert not any(owner.startswith("Linux") for owner in server.owners)


def test_an_export_inside_another_is_not_taken_for_the_root():
    paths = ["/a", "/a/b", "/a/b/c", "/c"]
    with NfsServer(map(Export, paths)) as server:
        assert summary(scan(server.address), "path", "tcp") == [(p, ALL_VERSIONS) for p in paths]


def test_paths_under_an_fsid_0_root_are_told_apart():
    with NfsServer([Export("/srv/nfs"), Export("/srv/nfs/vm"), Export("/vm")]) as server:
        # A handle of its own, as on a server whose handles differ between the versions.
        server.root = Folder(server, 1, "read-write")
        server.root.children = server.by_path["/srv/nfs"].children
        entry = scan(server.address)
        refused = probe("127.0.0.1:/srv/nfs/vm/data")["error"]
    assert sorted(summary(entry, "v3_path", "path", "tcp")) == [
        ("/srv/nfs", "/", ALL_VERSIONS), ("/srv/nfs/vm", "/vm", ALL_VERSIONS),
        ("/vm", "/vm", ["3"])]
    assert refused["remedy"] == "use the path '/vm/data'"


def test_a_long_folder_is_read_page_by_page():
    paths = [f"/many/{number:04}" for number in range(700)]
    with NfsServer(map(Export, paths), rpcbind=False) as server:
        assert summary(scan(server.address, "--timeout", 30), "path") == [(p,) for p in paths]


def test_a_path_deeper_than_one_compound_is_followed():
    path = "/d" * 40
    with NfsServer([Export(path)], versions=["4.1"]) as server:
        assert probe(f"{server.address}:{path}")["version"] == "4.1"


@pytest.mark.parametrize("settings, state, code", [
    ({}, "no-exports", None),
    ({"rpcbind": False}, "no-exports", None),
    ({"exports": EXPORTS, "versions": ["3"], "mountd": False}, "cannot-list", "cannot-list"),
    ({"versions": [], "rpcbind": False}, "down", "server-down")])
def test_no_exports_cannot_list_and_down_are_kept_apart(settings, state, code):
    with NfsServer(**settings) as server:
        entry = scan(server.address, status=1 if code else 0)
    assert (entry["state"], entry["error"] and entry["error"]["code"]) == (state, code)


def test_only_rdma_fails_with_the_cause():
    with NfsServer(EXPORTS) as server:
        entry = scan("-o", "rdma", server.address, status=1)
    assert entry["exports"] == [] and entry["tcp"] is None
    assert entry["error"] == entry["rdma"]["error"]
    assert entry["error"]["code"] in ("no-adapter", "no-rdma-route")


def test_a_silent_rpcbind_leaves_time_for_nfs():
    with Stalls(program=RPCBIND) as server:
        entry = scan(server.address, "--timeout", 5)
    assert summary(entry, "path", "tcp") == [("/tank/vm", ALL_VERSIONS[1:])]
    assert entry["mountd"]["error"]["cause"] == "rpcbind did not answer in time"


def test_silent_servers_hold_up_no_other():
    with contextlib.ExitStack() as stack:
        servers = [stack.enter_context(Stalls(address=f"127.0.0.{i}")) for i in range(2, 18)]
        servers.append(stack.enter_context(NfsServer(EXPORTS)))
        report = run("pve-nfs-rdma", "scan", "--json", "--timeout", 5, "no-such-host.invalid",
                     *(server.address for server in servers), status=1, timeout=30).json
    assert [entry["state"] for entry in report["servers"]] == ["down"] * 17 + ["listed"]
    assert (report["ok"], report["error"]["code"]) == (False, "unknown-host")


def test_every_address_of_a_name_is_tried(tmp_path):
    hosts = "::1 nas\n127.0.0.2 nas\n127.0.0.3 nas\n"
    with NfsServer(EXPORTS, "::1"):
        report = with_hosts(tmp_path, hosts, BUILD / "pve-nfs-rdma", "scan", "--json", "nas").json
        probed = with_hosts(tmp_path, hosts, BUILD / "probe-share", "share", "nas:/tank/vm", "any",
                            "", 10000).json
    assert sorted((entry["address"], entry["state"]) for entry in report["servers"]) == [
        ("127.0.0.2", "down"), ("127.0.0.3", "down"), ("::1", "listed")]
    assert probed["address"] == "::1"


def test_a_user_can_scan_and_is_told_what_needs_root():
    with tempfile.TemporaryDirectory() as folder, NfsServer(EXPORTS) as server:
        Path(folder).chmod(0o755)
        program = shutil.copy(BUILD / "pve-nfs-rdma", folder)
        entry, = execute([program, "scan", "--json", server.address], user=65534).json["servers"]
    assert summary(entry, "path", "tcp")[-1] == ("/tank/vm", ALL_VERSIONS[1:])
    assert "without root" in entry["notes"][0]


def test_libnfs_runs_with_no_privilege_but_low_ports():
    class Inspects(NfsServer):
        def export_list(self):
            port = self.mount_ports[-1]
            owner = execute(["ss", "-Htnp", f"sport = :{port} and dport = :20048"]).out
            process = Path("/proc", owner.split("pid=")[1].split(",")[0])
            self.status = dict(line.split(":\t") for line in (process / "status").open())
            self.shared = (process / "maps").read_text().count(" rw-s ")
            return super().export_list()

    with Inspects(EXPORTS) as server:
        run("pve-nfs-rdma", "scan", server.address, server.address)
    assert server.status["Uid"].split() == server.status["Gid"].split() == ["65534"] * 4
    assert int(server.status["CapPrm"], 16) == 1 << 10
    assert (server.status["Groups"].strip(), server.status["NoNewPrivs"].strip()) == ("", "1")
    assert server.shared == 2, "only its own result and output"


@pytest.mark.parametrize("version", ALL_VERSIONS)
def test_a_share_is_confirmed_with_its_own_version(version):
    with NfsServer(EXPORTS) as server:
        found = [probe(f"127.0.0.1:{path}", version)
                 for path in ("/tank/vm/data", "/tank/iso", "/a/deep/squashed")]
        refused = [probe(f"127.0.0.1:{path}", version)
                   for path in ("/tank/closed", "/secret", "/tank/mv", "/tank/vm/none")]
        assert probe("127.0.0.1:/secret", version, "sec=krb5p")["version"] == version
    assert [(f["version"], f["read_only"]) for f in found] == [
        (version, False), (version, True), (version, False)]
    assert [r["error"]["code"] for r in refused] == [
        "export-closed", "needs-kerberos", "no-export", "no-export"]
    assert not any(r["blames_transport"] for r in refused)
    assert "192.0.2.7" in refused[0]["error"]["cause"]
    assert refused[2]["error"]["remedy"].startswith("did you mean '/tank/vm'?")
    assert bool(server.owners) == (version in ("4.1", "4.2"))
    assert not server.state and not server.mounts


@pytest.mark.parametrize("address, client, listed", [
    ("127.0.0.1", "*", True), ("127.0.0.1", "127.0.0.1", True), ("127.0.0.1", "126.0.0.0/7", True),
    ("127.0.0.1", "126.0.0.0/8", False), ("127.0.0.1", "::/0", False), ("::1", "::/127", True),
    ("127.0.0.1", "127.0.0.0/99", False), ("127.0.0.1", "@nodes", False)])
def test_a_client_that_is_listed_is_not_to_be_added(address, client, listed):
    with NfsServer([Export("/closed", ("192.0.2.7", client), "closed")], address):
        host = f"[{address}]" if ":" in address else address
        remedy = probe(f"{host}:/closed")["error"]["remedy"]
    assert (f"lists {address} already" if listed else f"add {address} to") in remedy


def test_a_probe_takes_the_highest_version_and_names_the_others():
    with NfsServer(EXPORTS, versions=["3", "4.1"]):
        assert probe("127.0.0.1:/tank/vm")["version"] == "4.1"
        refused = probe("127.0.0.1:/tank/vm", "4.2")
    assert refused["error"]["code"] == "no-version" and refused["blames_transport"]
    assert refused["error"]["cause"].endswith("only 3, 4.1")


def test_without_mountd_a_closed_export_is_one_of_two_causes():
    with NfsServer(EXPORTS, rpcbind=False):
        assert probe("127.0.0.1:/tank/closed")["error"]["cause"] == (
            "the server has no such export or directory, or hides it from this node's address "
            "127.0.0.1")


@pytest.mark.parametrize("kind, message", [(DropsLargePackets, "call"),
                                           (LosesLargeReplies, "reply")])
def test_lost_jumbo_frames_are_named(kind, message):
    with kind(EXPORTS):
        error = probe("127.0.0.1:/tank/vm", milliseconds=3000)["error"]
    assert error["code"] == "large-frames-dropped" and f"large {message}" in error["cause"]


def test_one_late_reply_is_not_blamed_on_the_network():
    with LosesLargeReplies(EXPORTS, times=1) as server:
        assert probe("127.0.0.1:/tank/vm")["version"] == "4.2"
    assert not server.times


@pytest.mark.parametrize("after", range(10))
def test_a_server_that_stalls_at_any_point_has_timed_out(after):
    class StallsForGood(Stalls):
        def send(self, connection, call, reply):
            self._calls[connection] = self._calls.setdefault(None, itertools.count())
            super().send(connection, call, reply)

    with StallsForGood(program=NFS, after=after):
        error = probe("127.0.0.1:/tank/vm", "4.2", milliseconds=1000)["error"]
    assert error["cause"].startswith("timed out") and "--timeout" in error["remedy"]


def test_a_scan_that_timed_out_says_neither_yes_nor_no():
    with Stalls(program=NFS) as server:
        entry = scan(server.address, "--timeout", 4)
        text = run("pve-nfs-rdma", "scan", "--timeout", 4, server.address).out
    assert entry["tcp"]["timed_out"] and entry["tcp"]["error"]["code"] == "no-reply"
    assert "TCP   unknown: timed out" in text and text.splitlines()[-1].split()[2] == "?"


@pytest.mark.parametrize("hangs_up", [True, False])
@pytest.mark.parametrize("version", ["3", "4.1"])
def test_a_server_need_not_answer_the_large_null(version, hangs_up):
    with Picky(EXPORTS, lambda call: len(call.data) > 9000, hangs_up) as server:
        assert probe("127.0.0.1:/tank/vm", version)["version"] == version
        entry = scan(server.address)
    assert server.disliked and entry["notes"] == []
    assert summary(entry, "tcp")[-1] == (ALL_VERSIONS,)


@pytest.mark.parametrize("disliked, left", [(4, ["3"]), (3, ALL_VERSIONS[1:])])
def test_a_server_may_hang_up_on_the_other_version(disliked, left):
    with Picky(EXPORTS, lambda call: call.version == disliked) as server:
        for kind in ("ping", "share"):
            assert probe("127.0.0.1:/tank/vm", left[-1], kind=kind)["errno"] == 0
        assert not server.disliked
        assert probe("127.0.0.1:/tank/vm", kind="ping")["errno"] == 0
        assert probe("127.0.0.1:/tank/vm")["version"] == left[-1]
        assert summary(scan(server.address), "tcp")[-1] == (left,)


def test_one_lost_connection_does_not_lower_the_version():
    with Picky(EXPORTS, lambda call: call.version == 4 and not server.disliked) as server:
        assert probe("127.0.0.1:/tank/vm")["version"] == "4.2"
    assert server.disliked == 1


@pytest.mark.parametrize("vendor, kind, asked, taken", [
    (None, "as-rdma", "any", "4.2"), ("kernel.org", "as-rdma", "any", "4.2"),
    ("netapp.com", "as-rdma", "any", "4.1"), ("netapp.com", "as-rdma", "4.2", "4.2"),
    ("netapp.com", "share", "any", "4.2")])
def test_ontap_gets_4_1_over_rdma_unless_asked_otherwise(vendor, kind, asked, taken):
    with NfsServer(EXPORTS) as server:
        server.vendor = vendor
        found = probe("127.0.0.1:/tank/vm", asked, kind=kind)
    assert (found["ontap"], found["version"]) == (vendor == "netapp.com", taken)
    assert not server.state


@pytest.mark.parametrize("position", [0, 19])
def test_each_of_many_addresses_has_time_to_answer(tmp_path, position):
    addresses = [f"127.0.0.{number}" for number in range(32, 52)]
    hosts = "".join(f"{address} nas\n" for address in addresses)
    with contextlib.ExitStack() as stack:
        for address in addresses:
            stack.enter_context(Slow(EXPORTS, 1, address=address, rpcbind=False)
                                if address == addresses[position] else Stalls(address=address))
        probed = with_hosts(tmp_path, hosts, BUILD / "probe-share", "ping", "nas:/tank/vm", "any",
                            "", 4000).json
        report = with_hosts(tmp_path, hosts, BUILD / "pve-nfs-rdma", "scan", "--json", "nas",
                            "--timeout", 0.5, status=1).json
    assert probed["address"] == addresses[position]
    assert "more addresses than the 16" in report["servers"][-1]["notes"][-1]


def test_a_quick_refusal_does_not_overtake_an_address_that_works(tmp_path):
    with Slow(EXPORTS, 0.2, address="127.0.0.2"), NfsServer([], "127.0.0.3"):
        probed = with_hosts(tmp_path, "127.0.0.2 nas\n127.0.0.3 nas\n", BUILD / "probe-share",
                            "share", "nas:/tank/vm", "any", "", 10000).json
    assert probed.get("address") == "127.0.0.2", probed


def test_a_ping_tells_an_answer_from_a_refusal_and_from_silence():
    def ping():
        return probe("127.0.0.1:/anything", kind="ping", milliseconds=600)["errno"]

    assert ping() == errno.ECONNREFUSED
    with NfsServer() as server:
        assert ping() == 0
    assert not server.mount_ports
    with Stalls():
        assert ping() == errno.ETIMEDOUT


@pytest.mark.parametrize("hosts, servers", [("", 1), ("127.0.0.1 nfs\n", 2)])
def test_pvesms_word_nfs_is_a_server_only_where_one_has_that_name(tmp_path, hosts, servers):
    (tmp_path / "nsswitch.conf").write_text("hosts: files\n")
    with NfsServer(EXPORTS):
        done = with_hosts(tmp_path, hosts, "sh", "-c",
                          'mount --bind "$0" /etc/nsswitch.conf && exec "$@"',
                          tmp_path / "nsswitch.conf", BUILD / "pve-nfs-rdma", "scan", "nfs",
                          "127.0.0.1", "--json")
    assert len(done.json["servers"]) == servers
