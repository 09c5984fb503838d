"""What a node notes beside its guard links outlives upgrades, so its form is pinned."""
import shutil

from support.fast import wait_for
from support.promises import golden, restore

PINNED = golden("records.json")


def test_the_records_are_written_and_read_as_pinned(lab, node, export):
    root, config = node.folder / "root", lab.etc_pve / "storage.cfg"
    before = config.read_text()

    def records():
        return {str(file.relative_to(root)): file.read_text()
                for file in root.glob("var/lib/pve-nfs-rdma/.*") if file.suffix != ".generation"}

    # This storage is a directory inside its share, and that is where its marker goes.
    other = lab.nas.export("/export/other")
    (other.directory / "pve").mkdir()
    config.write_text(before + "dir: inner\n\tpath /mnt/inner/pve\n\tcontent images\n\n")
    node.run(f"echo '{other.source} /mnt/inner nfs vers=4.2,_netdev 0 0' >>/etc/fstab; "
             "mkdir /mnt/inner; mount /mnt/inner")
    node.pnr("add", "inner", "--adopt", "--transport", "tcp")
    node.add("fast", export)
    wait_for(lambda: len(records()) == len(PINNED["files"]), what="the records")
    assert records() == PINNED["files"]

    # Without the stanzas, only the records tell that there were any, and where the markers lie.
    node.stop_keeper("*")
    node.run("rm /var/lib/pve-nfs-rdma/.??* /run/pve-nfs-rdma/*.trust")
    restore(PINNED, root)
    config.write_text(before)
    for name in ("fast", "inner"):
        assert "removed in Proxmox VE" in node.status(name)["cause"]
    shutil.rmtree(other.directory / "pve/.pve-nfs-rdma.inner")
    assert node.status("inner")["state"] == "wrong-export"
