"""Today's `status` on what 0.1.0 stored on a live node, with a local directory for the share."""
import shutil

from support.programs import BUILD, execute
from support.promises import broken_promises, golden, restore

RECORDED = golden("running-0.1.json")
ENTER = 'for d in run var/lib mnt etc proc; do mount -n --bind "$0/$d" /$d; done; exec "$@"'


def left_by_the_release(folder, moment):
    restore({"files": golden("stored-0.1.json")["files"],
             "links": {"etc/pve/local": "nodes/pve1"}, "directories": ["etc/pve/nodes/pve1"]},
            folder)
    restore(RECORDED["share"], folder / "mnt/pve/fast")
    restore(RECORDED[moment], folder)


def status(folder):
    done = execute(["unshare", "--mount", "--net", "sh", "-ec", ENTER, folder,
                    BUILD / "pve-nfs-rdma", "status", "fast", "--json"], status=None)
    return done.json["storages"][0]


def test_its_mount_and_its_marker_are_recognised(tmp_path):
    left_by_the_release(tmp_path, "ok")
    assert broken_promises(RECORDED["ok"]["status"], status(tmp_path)) == []
    for directory in ("images", "private", "dump"):
        (tmp_path / "mnt/pve/fast" / directory).rmdir()
    assert status(tmp_path)["state"] == "ok"
    shutil.rmtree(tmp_path / "mnt/pve/fast/.pve-nfs-rdma.fast")
    assert status(tmp_path)["state"] == "wrong-export"


def test_its_files_from_an_outage_are_understood(tmp_path):
    left_by_the_release(tmp_path, "hung")
    row = status(tmp_path)
    assert (row["linked"], row["identity"]) == (False, RECORDED["ok"]["status"]["identity"])
