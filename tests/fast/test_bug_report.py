"""doctor --report."""
import io
import json
import tarfile

from support.programs import execute

SECRET = "hunter2"


def test_the_archive_has_our_files_and_no_secrets(node, export):
    node.write("/etc/pve-nfs-rdma/notify.d/hook",
               f"#!/bin/sh\necho cannot reach https://chat.example/{SECRET} >&2; exit 1\n", "755")
    node.add("fast", export)
    node.run(f"echo '//nas/x /mnt/x cifs noauto,password={SECRET} 0 0' >>/etc/fstab; "
             f"echo 'nas:/{SECRET}-nfs' >>/etc/fstab; "
             f"printf '\\ncifs: x\\n\\tserver nas\\n\\tshare x\\n\\tusername {SECRET}\\n' "
             ">>/etc/pve/storage.cfg")
    export.make_stale()
    node.wait_until(f"journalctl -u pve-nfs-rdma@fast | grep {SECRET}")
    export.hang()

    done = node.pnr("doctor", "--report", "/root/report.tar.gz", "--timeout", 2, status=1)
    assert "wrote /root/report.tar.gz" in done.err
    assert node.run("stat -c %a /root/report.tar.gz; ls /tmp").out == "600\n"
    packed = (node.folder / "root/root/report.tar.gz").read_bytes()
    with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
        files = {member.name.removeprefix("pve-nfs-rdma-report/"):
                 archive.extractfile(member).read().decode()
                 for member in archive if member.isfile()}

    assert [name for name, text in files.items() if SECRET in text] == []
    assert files["fstab"] == node.run("grep id=fast /etc/fstab").out
    assert files["storage.cfg"].startswith("dir: fast\n") and "local" not in files["storage.cfg"]
    assert not json.loads(files["doctor.json"])["ok"]
    assert json.loads(files["status.json"])["storages"][0]["id"] == "fast"
    assert json.loads(files["list.json"])["storages"][0]["id"] == "fast"
    assert "fast is stale" in files["journal.txt"] and "192.0.2.11" in files["interfaces.txt"]
    assert execute(["uname", "-r"]).out.strip() in files["files.txt"]
    assert "pve-nfs-rdma.conf" in files["files.txt"] and "fast.keeper" in files["files.txt"]
