"""nfs-ganesha as a second, independent server."""
import pytest

from support.ganesha import ganesha
from support.programs import execute
from support.scanning import ALL_VERSIONS, network_fixture, probe, scan, summary  # noqa: F401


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
