"""Two nodes: --all-nodes, and taking over storage that guests are using."""
import re

import pytest

from support.programs import TOP

SOURCE = "192.0.2.1:/export/vm"
FAST = "/mnt/pve/fast"


def stanzas(node):
    return node.read("/etc/pve/storage.cfg")


def rows(result):
    return {row["name"]: row.get("result") or row["error"] for row in result.json["nodes"]}


def test_all_nodes(cluster):
    pve1, pve2, nas = cluster.pve1, cluster.pve2, cluster.nas
    odd = "/export/it's $(id); <b>"
    nas.export(odd)
    for node in (pve1, pve2):
        node.run("mkdir -p /mnt/pve")
    before = [node.traces() for node in (pve1, pve2)]

    # Under one source, each node gets a folder of its own.
    nas.export("/export/split", "rw,no_root_squash,fsid=0", clients="192.0.2.11")
    nas.export("/export/decoy", "rw,no_root_squash,fsid=0", clients="192.0.2.12")
    split = pve1.pnr("add", "fast", "192.0.2.1:/", "--all-nodes", "--json", status=1)
    assert split.json["error"]["code"] == "wrong-share"
    assert [node.traces() for node in (pve1, pve2)] == before
    nas.run("sed -i /fsid=0/d /etc/exports; exportfs -ra")

    pve2.run("printf 'Package: libpve-storage-perl\\nStatus: install ok installed\\nVersion: 8.3.8"
             "\\nArchitecture: all\\nMaintainer: none\\nDescription: none\\n\\n' "
             ">>/var/lib/dpkg/status")
    old = pve1.pnr("add", "fast", SOURCE, "--all-nodes", "--snapshot-as-volume-chain", 1, "--json",
                   status=1).json["error"]
    assert old["code"] == "pve-too-old" and "pve2" in old["what"]

    pve2.run("systemctl stop pve-nfs-rdma-sync; mv /usr/sbin/pve-nfs-rdma /root")
    first = pve1.pnr("add", "fast", f"192.0.2.1:{odd}", "--all-nodes", "--options", "noatime",
                     "--json")
    assert rows(first)["pve2"]["code"] == "not-installed"
    assert "pve-nfs-rdma add fast" in rows(first)["pve2"]["remedy"]
    pve2.run("mv /root/pve-nfs-rdma /usr/sbin")
    assert pve2.status("fast")["cause"] == "add has not run on this node"

    second = rows(pve2.pnr("add", "fast", "--all-nodes", "--json"))
    assert (second["pve1"]["changed"], second["pve2"]["changed"]) == (False, True)
    assert pve2.read("/etc/fstab") == pve1.read("/etc/fstab")
    assert stanzas(pve1).count("dir: fast") == 1
    for result in rows(pve1.pnr("status", "--all-nodes", "--json")).values():
        assert result["storages"][0]["transport"] == "rdma"
        assert result["storages"][0]["source"] == f"192.0.2.1:{odd}"

    cluster.announce(offline=[pve2])
    assert "offline" in pve1.pnr("status", "--all-nodes", status=1).out
    cluster.announce()

    assert "--all-nodes" in pve1.pnr("remove", "fast", status=2).err
    pve1.pnr("remove", "fast", "--all-nodes")
    assert [node.traces() for node in (pve1, pve2)] == before


@pytest.mark.long
def test_adopting_under_a_writer(cluster):
    pve1, pve2 = cluster.pve1, cluster.pve2
    for node in (pve1, pve2):
        node.run(f"echo '{SOURCE} /mnt/hand nfs rdma,rw,bg,hard,noatime 0 0' >>/etc/fstab; "
                 "mkdir /mnt/hand; mount /mnt/hand")
    pve1.run("printf 'dir: hand\\n\\tpath /mnt/hand\\n\\tcontent images\\n\\tshared 1\\n\\n' "
             ">>/etc/pve/storage.cfg")
    assert pve1.pnr("status", "--json").json["other_mounts"][0]["path"] == "/mnt/hand"
    pve1.start_writer(100, "hand", "/mnt/hand")
    mount = pve1.run("grep /mnt/hand /proc/self/mountinfo").out

    assert "--adopt" in pve1.pnr("add", "hand", SOURCE, status=1).err
    alone = pve1.pnr("add", "hand", "--adopt").err
    assert "bg" in alone and "pve2 is not prepared" in alone
    assert "is_mountpoint" not in stanzas(pve1)
    pve2.pnr("add", "hand", "--adopt")
    assert "\tis_mountpoint /var/lib/pve-nfs-rdma/hand\n" in stanzas(pve1)

    assert pve1.pnr("status", "--all-nodes", "--json").json["ok"]
    assert pve1.run("grep /mnt/hand /proc/self/mountinfo").out == mount
    pve1.finish_writer(100, cluster.nas, "/export/vm")


def test_converting_an_nfs_storage_under_a_writer_and_back(cluster):
    pve1, pve2 = cluster.pve1, cluster.pve2
    for node in (pve1, pve2):
        node.run(f"mkdir -p {FAST}; mount -o vers=4.2 {SOURCE} {FAST}")
    pve1.run(f"printf 'nfs: fast\\n\\texport /export/vm\\n\\tpath {FAST}\\n\\tserver 192.0.2.1"
             "\\n\\n' >>/etc/pve/storage.cfg")
    pve1.start_writer(100, "fast", FAST)
    cluster.nas.export("/export/more")
    captured = pve2.pnr("add", "more", "192.0.2.1:/export/more", "--type=nfs", "--json", status=1)
    assert captured.json["error"]["code"] == "captured"

    cluster.nas.run("ip address add 192.0.2.2/24 dev eth1")
    twin = pve2.pnr("add", "twin", "192.0.2.2:/export/vm", "--json", status=1)
    assert twin.json["error"]["code"] == "folder-in-use"
    typo = pve2.pnr("add", "fast", "192.0.2.2:/export/more", "--adopt", "--json", status=1)
    assert typo.json["error"]["code"] == "wrong-share"

    # Sync would remount an idle share within seconds, and that is not the adoption's doing.
    pve2.start_guest(101, "fast:101/disk.raw")
    pve1.pnr("add", "fast", "--adopt", "--all-nodes")
    assert "dir: fast" in stanzas(pve1) and "\tcontent images\n" in stanzas(pve1)
    status = pve1.status("fast")
    assert (status["state"], status["linked"], status["guests"]) == ("degraded", True, [100])
    assert [node.connections(FAST) for node in (pve1, pve2)] == [["tcp"], ["tcp"]]

    pve2.stop_guest(101)
    pve1.pnr("add", "fast", "--all-nodes")
    assert [node.connections(FAST) for node in (pve1, pve2)] == [["tcp"], ["rdma"]]
    pve1.finish_writer(100, cluster.nas, "/export/vm")

    pve2.pnr("add", "fast", "--type", "nfs", "--adopt")
    assert "nfs: fast" in stanzas(pve2) and "\toptions vers=4.2,proto=rdma\n" in stanzas(pve2)
    pve2.pnr("remove", "fast", "--this-node")
    pve2.run(f"mkdir {FAST}; mount -t nfs {SOURCE} {FAST} -o vers=4.2,proto=rdma")
    assert pve2.connections(FAST) == ["rdma"]


def test_the_nfs_type_needs_proxmox_s_health_check_to_pass(lab):
    lab.nas.run("nft 'table inet fault { chain in { type filter hook input priority 0; "
                "tcp dport { 111, 2049 } reject with tcp reset; }; }'")
    refused = lab.pve1.pnr("add", "own", SOURCE, "--type", "nfs", "--json", status=1)
    assert refused.json["error"]["code"] == "health-check"
    lab.nas.heal()
    fstab = lab.pve1.read("/etc/fstab")
    assert lab.pve1.pnr("add", "own", SOURCE, "--type", "nfs", "--json").json["changed"]
    assert not lab.pve1.pnr("add", "own", SOURCE, "--type", "nfs", "--json").json["changed"]
    assert lab.pve1.read("/etc/fstab") == fstab and "nfs: own" in stanzas(lab.pve1)


def test_moving_to_a_copy_by_the_manual(cluster):
    pve1, pve2, nas = cluster.pve1, cluster.pve2, cluster.nas
    move = re.search(r"pve-nfs-rdma set .* --accept-share", (TOP / "docs/moving.md").read_text())[0]
    pve1.pnr("add", "fast", SOURCE, "--all-nodes")
    pve1.start_writer(100, "fast", f"{FAST}/images")
    nas.export("/export/new")
    nas.run("cp -a /export/vm/. /export/new")
    pve1.wait_for_writer()
    assert "it is a copy" in pve2.run(move.replace(" --accept-share", ""), status=1).err
    assert "VM 100 on pve1" in pve2.run(move, status=1).err

    pve1.wait_for_writer()
    pve1.finish_writer(100, nas, "/export/vm/images")
    blocks = pve1.read("/run/written").strip()
    nas.run("cp -a /export/vm/. /export/new")
    pve2.run(f"{move} --wait 200", timeout=400)
    for node in (pve1, pve2):
        node.run("test -L /var/lib/pve-nfs-rdma/fast")
        assert node.run(f"findmnt -no SOURCE {FAST}").out == "192.0.2.1:/export/new\n"
        assert node.connections(FAST) == ["rdma"]
    assert nas.run("ls /export/vm/.pve-nfs-rdma.fast").out == ""

    pve2.run(f"rm /etc/pve/nodes/pve1/qemu-server/100.conf; cd {FAST}/images; "
             f"checked-writer.py verify disk.raw {blocks}; rm disk.raw")
    pve2.start_writer(100, "fast", f"{FAST}/images")
    pve2.finish_writer(100, nas, "/export/new/images")
