"""nfs-ganesha as a second, independent server, with Debian's rpcbind."""
import contextlib
import subprocess

import pytest

from support.programs import execute
from support.qemu import wait_for
from support.scanning import ALL_VERSIONS, network_fixture, probe, scan, summary  # noqa: F401

SETTINGS = """
NFS_CORE_PARAM {{ Protocols = {protocols}; Enable_NLM = false; Enable_RQUOTA = false;
                  mount_path_pseudo = true; }}
NFSv4 {{ Minor_Versions = {minors}; RecoveryRoot = "/run/recovery"; }}
NFS_KRB5 {{ Active_krb5 = false; }}
"""
EXPORT = """
EXPORT {{ Export_Id = {0}; Path = {1}; Pseudo = {1}; SecType = sys; Squash = none;
          FSAL {{ Name = MEM; }} {2} }}
"""
EXPORTS = [(1, "/tank/vm", "Access_Type = RW;"),
           (2, "/tank/iso", "Access_Type = RO;"),
           (3, "/closed", "Access_Type = None; CLIENT { Clients = 192.0.2.7; Access_Type = RW; }"),
           (4, "/only/v4", "Access_Type = RW; Protocols = 4;")]


@contextlib.contextmanager
def ganesha(folder, protocols, minors):
    """Its own /run and process tree keep it from this machine's services, and end with it."""
    settings = folder / "ganesha.conf"
    settings.write_text(SETTINGS.format(protocols=protocols, minors=minors) +
                        "".join(EXPORT.format(*export) for export in EXPORTS))
    log = folder / "log"
    log.touch()
    script = f"""mount -t tmpfs none /run; mkdir /run/rpcbind /run/recovery
        {"rpcbind;" if "3" in protocols else ""} exec ganesha.nfsd -F -f "$0" -L "$1" -p /run/pid"""
    with subprocess.Popen(["unshare", "--mount", "--pid", "--kill-child", "sh", "-ec", script,
                           settings, log]) as server:
        try:
            wait_for(lambda: "NFS SERVER INITIALIZED" in log.read_text() or server.poll(), 30)
            assert server.poll() is None, log.read_text()
            yield
        finally:
            server.kill()


def test_with_mountd(tmp_path):
    with ganesha(tmp_path, "3, 4", "0, 1, 2"):
        entry = scan("127.0.0.1")
        shown = execute(["showmount", "--no-headers", "--exports", "127.0.0.1"]).out
        probed = [probe("127.0.0.1:/tank/iso", version) for version in ALL_VERSIONS]
    assert summary(entry, "path", "access", "tcp") == [
        ("/only/v4", "read-write", ALL_VERSIONS[1:]),
        ("/tank/iso", "read-only", ALL_VERSIONS),
        ("/tank/vm", "read-write", ALL_VERSIONS)]
    assert sorted(line.split()[0] for line in shown.splitlines()) == [
        export["v3_path"] for export in entry["exports"] if export["v3_path"]]
    assert [(p["version"], p["read_only"]) for p in probed] == [(v, True) for v in ALL_VERSIONS]


@pytest.mark.parametrize("minors, versions", [("0", ["4.0"]), ("1, 2", ["4.1", "4.2"])])
def test_with_nfs4_alone(tmp_path, minors, versions):
    with ganesha(tmp_path, "4", minors):
        entry = scan("127.0.0.1")
        refused = probe("127.0.0.1:/tank/vn")["error"]
    assert summary(entry, "path", "access", "tcp") == [
        ("/only/v4", "read-write", versions),
        ("/tank/iso", "read-only", versions),
        ("/tank/vm", "read-write", versions)]
    assert entry["tcp"]["largest_reply_bytes"] > 9000 and not entry["cut_short"]
    assert refused["remedy"].startswith("did you mean '/tank/vm'?")
