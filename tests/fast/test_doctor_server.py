"""What `doctor` asks a server, and what it makes of the answer."""
from support.nfs_server import NFS, NfsServer


def listener(node):
    checks = node.pnr("doctor", "--json", "--timeout", 5, status=None).json["checks"]
    return next(check for check in checks if check["id"] == "listener")


def test_a_share_with_version_3_gets_no_nfsv4_call(node, export, monkeypatch):
    versions, reply = set(), NfsServer._reply

    def record(server, call):
        if call.program == NFS:
            versions.add(call.version)
        return reply(server, call)

    monkeypatch.setattr(NfsServer, "_reply", record)
    node.add("fast", export, "--nfs-version", "3")
    assert listener(node)["state"] == "ok"
    assert versions == {3}


def test_silence_is_reported_as_a_timeout(node, export):
    node.add("fast", export)
    export.hang()
    assert "timed out" in listener(node)["seen"]
