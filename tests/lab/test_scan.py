"""Scans of a real server over Soft-RoCE, and `add` on each kind of server that a scan finds."""
import time

ALL = ["3", "4.0", "4.1", "4.2"]
PATIENT = ("--timeout", 60)  # A server that answers ends the wait; the guests are slow.


def scan(node, *arguments, status=0):
    return node.pnr("scan", "--json", *arguments, status=status).json["servers"]


def exports(entry):
    return {export["path"]: export for export in entry["exports"]}


def refusal(node, source, *arguments):
    return node.pnr("add", "--json", *PATIENT, "probed", source, *arguments, status=1).json["error"]


def add(node, source, *arguments):
    """Returns the fstab line that it wrote."""
    node.pnr("add", *PATIENT, "probed", source, *arguments)
    assert node.connections("/mnt/pve/probed") == ["rdma"]
    return node.run("grep probed /etc/fstab").out


def test_each_kind_of_export(lab):
    nas, node = lab.nas, lab.pve1
    nas.run("""mkdir -p /export/vm/data/deeper /export/iso/template /srv/a/squashed /srv/closed \\
                   /srv/secret
        cat >>/etc/exports <<-END
        /export/iso *(ro,no_subtree_check)
        /srv/a/squashed 192.0.2.0/24(rw,no_subtree_check)
        /srv/closed 192.0.2.12(rw,no_subtree_check)
        /srv/secret *(rw,sec=krb5,no_subtree_check)\nEND
        exportfs -ra""")
    by_name, by_ipv6 = scan(node, *PATIENT, "nas", "[2001:db8::1]")

    assert (by_name["rdma"]["adapter"], by_name["rdma"]["source"]) == ("rxe0", "192.0.2.11")
    for transport in (by_name["rdma"], by_name["tcp"], by_ipv6["rdma"], by_ipv6["tcp"]):
        assert transport["versions"] == ALL, transport
        assert min(transport["largest_call_bytes"], transport["largest_reply_bytes"]) > 9000
    assert [(e["path"], e["access"], e["rdma"], e["tcp"], e["clients"])
            for e in by_name["exports"]] == [
        ("/export/iso", "read-only", ALL, ALL, ["*"]),
        ("/export/vm", "read-write", ALL, ALL, ["*"]),
        ("/srv/a/squashed", "root-squashed", ALL, ALL, ["192.0.2.0/24"]),
        ("/srv/closed", "closed", [], [], ["192.0.2.12"]),
        ("/srv/secret", "kerberos", [], [], ["*"])]
    assert by_name["notes"] == []
    size = int(nas.run("df -B1 --output=size /export/vm").out.split()[1])
    assert exports(by_name)["/export/vm"]["size_bytes"] == size
    assert by_ipv6["rdma"]["source"] == "2001:db8::11"
    assert exports(by_ipv6)["/export/vm"]["rdma"] == ALL
    assert exports(by_ipv6)["/srv/a/squashed"]["access"] == "closed"
    assert nas.run("showmount --no-headers --all").out == ""
    assert node.run("/usr/libexec/pve-nfs-rdma/pvesm scan nfs nas -o rdma").out == (
        "/export/iso     *\n/export/vm      *\n/srv/a/squashed 192.0.2.0/24\n")

    for version in ("4.2", "3"):
        pinned = ("--nfs-version", version)
        assert refusal(node, "nas:/srv/closed", *pinned)["code"] == "export-closed"
        assert refusal(node, "nas:/srv/secret", *pinned)["code"] == "needs-kerberos"
        assert "did you mean '/export/vm'" in refusal(node, "nas:/exprot/vm", *pinned)["remedy"]
    assert "proto=rdma6" in add(node, "[2001:db8::1]:/export/vm/data")
    node.pnr("remove", "probed")

    nas.run("""systemctl stop nfs-server rpcbind.socket rpcbind
        systemctl mask --runtime rpcbind.socket rpcbind rpc-statd
        printf '[nfsd]\\nvers3=n\\nvers4.0=n\\n' >/etc/nfs.conf.d/sessions.conf
        systemctl start nfs-server""")
    entry, = scan(node, *PATIENT, "nas")
    assert entry["best_guess"] and not entry["cut_short"] and not entry["mountd"]["works"]
    assert [(e["path"], e["access"], e["rdma"], e["tcp"]) for e in entry["exports"]] == [
        ("/export/iso", "read-only", ALL[2:], ALL[2:]),
        ("/export/vm", "read-write", ALL[2:], ALL[2:]),
        ("/srv/a/squashed", "root-squashed", ALL[2:], ALL[2:]),
        ("/srv/secret", "kerberos", [], [])]
    assert nas.run("ls /proc/fs/nfsd/clients").out == ""
    assert refusal(node, "nas:/export/vm", "--nfs-version", "3")["code"] == "no-version"
    assert "vers=4.2" in add(node, "nas:/export/vm")


def test_fsid_0_and_rdma_as_the_only_listener(lab):
    nas, node = lab.nas, lab.pve1
    nas.run("""mkdir -p /srv/nfs/vm /srv/nfs/plain
        mount -t tmpfs -o size=64m vm /srv/nfs/vm
        cat >>/etc/exports <<-END
        /srv/nfs *(ro,fsid=0,no_subtree_check)
        /srv/nfs/vm *(rw,fsid=7,no_root_squash,no_subtree_check)\nEND
        exportfs -ra""")
    entry, = scan(node, *PATIENT, "nas")
    assert [(e["path"], e["v3_path"], e["access"], e["rdma"]) for e in entry["exports"]] == [
        ("/", "/srv/nfs", "read-only", ALL),
        ("/export/vm", "/export/vm", "read-write", ["3"]),
        ("/vm", "/srv/nfs/vm", "read-write", ALL)]
    assert exports(entry)["/vm"]["size_bytes"] == 64 << 20
    assert refusal(node, "nas:/srv/nfs/vm")["remedy"] == "use the path '/vm'"
    assert "--nfs-version 3" in refusal(node, "nas:/export/vm")["remedy"]

    nas.run("""rpc.nfsd 0
        echo 'rdma 20049' >/proc/fs/nfsd/portlist
        echo 8 >/proc/fs/nfsd/threads
        exportfs -ra; ! grep tcp /proc/fs/nfsd/portlist""")
    entry, = scan(node, *PATIENT, "nas")
    assert entry["tcp"]["error"]["code"] == "no-listener"
    assert (exports(entry)["/vm"]["rdma"], exports(entry)["/vm"]["tcp"]) == (ALL, [])
    assert add(node, "nas:/vm").startswith("nas:/vm ")


def test_each_way_of_failing(lab):
    nas, node = lab.nas, lab.pve1

    def rdma_failure(*arguments):
        began = time.monotonic()
        entries = scan(node, "--timeout", 4, *arguments, status=None)
        assert time.monotonic() - began < 15
        return [(e["rdma"]["error"]["code"], e["tcp"]["works"]) for e in entries]

    assert rdma_failure("nas", "--port", 20050) == [("no-listener", True)]
    assert rdma_failure("192.0.2.99", "10.0.2.15", "198.51.100.1") == [
        ("no-neighbour", False), ("no-rdma-route", False), ("no-route", False)]
    nas.drop("rdma")
    assert rdma_failure("nas") == [("rdma-silent", True)]
    nas.heal()
    for receiver, lost in ((nas, "large call"), (node, "large reply")):
        receiver.drop("jumbo")
        error = node.pnr("scan", "--json", "-o", "rdma", "--timeout", 10, "nas",
                         status=1).json["error"]
        assert error["code"] == "large-frames-dropped" and lost in error["cause"]
        receiver.heal()
    node.run("rdma link del rxe0")
    entry, = scan(node, *PATIENT, "nas")
    assert entry["rdma"]["error"]["code"] == "no-adapter"
    assert (exports(entry)["/export/vm"]["rdma"], exports(entry)["/export/vm"]["tcp"]) == ([], ALL)


def test_300_exports(lab):
    lab.nas.run("""seq -f /many/export-%03g 300 >/tmp/many; xargs mkdir -p </tmp/many
        sed 's/$/ *(rw,no_root_squash,no_subtree_check)/' /tmp/many >/etc/exports; exportfs -ra""")
    entry, = scan(lab.pve1, "--timeout", 150, "nas")
    assert entry["notes"] == []
    assert [(e["path"], e["rdma"], e["tcp"]) for e in entry["exports"]] == [
        (f"/many/export-{number:03}", ALL, ALL) for number in range(1, 301)]
