"""Today's `status` on what a running 0.1.0 left, with a local directory for the share."""
import re
import shutil

from support.programs import BUILD, execute
from support.promises import GOLDEN, broken_promises, golden, restore

RECORDED = golden("running-0.1.json")
ENTER = 'for d in run var/lib mnt etc proc; do mount -n --bind "$0/$d" /$d; done; exec "$@"'


def left_by_the_release(folder, moment):
    restore({"files": golden("stored-0.1.json")["files"],
             "links": {"etc/pve/local": "nodes/pve1"}, "directories": ["etc/pve/nodes/pve1"]},
            folder)
    restore(RECORDED["share"], folder / "mnt/pve/fast")
    restore(RECORDED[moment], folder)


def status(folder, output_format="json"):
    done = execute(["unshare", "--mount", "--net", "sh", "-ec", ENTER, folder,
                    BUILD / "pve-nfs-rdma", "status", "fast", "--output-format", output_format],
                   status=None)
    return done.json["storages"][0] if output_format == "json" else done.out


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


def test_every_metric_keeps_its_name_and_labels(tmp_path):
    def series(text):
        return {(name, frozenset(re.findall(r'(\w+)="', labels)))
                for name, labels in re.findall(r"^(pve\w+)(\{.*\})? ", text, re.M)}

    left_by_the_release(tmp_path, "ok")
    found = series(status(tmp_path, "prometheus"))
    # Only a running keeper knows since when a state has held.
    assert [name for name, labels in series((GOLDEN / "status-0.1.prom").read_text())
            if "since" not in name and not any(name == other and labels <= more
                                               for other, more in found)] == []
