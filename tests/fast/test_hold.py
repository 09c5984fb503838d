"""What the commands say while a hold waits for the administrator. The lab makes real ones."""
import json

from support.promises import golden

FAST = "/mnt/pve/fast"
HOLD = "/run/pve-nfs-rdma/fast.hold"


def leave_hold(node, export, **keys):
    """As a keeper that has been stopped leaves it."""
    node.stop_keeper("fast")
    hold = {"fenced": export.source.split(":")[0], "writers_listed": True, "sealed": True,
            "mounts": [], "writers": [{"vmid": 100, "left_for": "pve2", "suspect": True}]}
    node.write(HOLD, json.dumps(hold | keys))


def refusal(node, *arguments):
    return node.pnr(*arguments, "--json", status=1).json["error"]


def test_changes_are_refused_in_the_name_of_the_hold(node, export):
    node.add("fast", export)
    leave_hold(node, export, phase="holding")
    for command in (["add", "fast"], ["remove", "fast"],
                    ["add", "other", f"{export.source}2", "--transport", "rdma"]):
        error = refusal(node, *command)
        assert error["code"] == "writes-held", error
        assert "'fast'" in error["cause"] and "VM 100 has been on pve2" in error["cause"]
        assert "pve-nfs-rdma abandon fast" in error["remedy"]
    node.pnr("remove", "other")


def test_the_pinned_hold_still_holds(node, export):
    node.add("fast", export)
    leave_hold(node, export, **golden("hold-0.3.json"))
    error = refusal(node, "remove", "fast")
    assert error["code"] == "writes-held" and "VM 101 has been on pve2" in error["cause"]


def test_abandon_says_why_it_has_nothing_to_do(node, export):
    node.add("fast", export, "--transport", "tcp")
    error = refusal(node, "abandon", "fast")
    assert "over TCP" in error["cause"] and "reset this node" in error["remedy"]
    node.stop_keeper("fast")
    node.run(f"umount {FAST}")
    assert "it is not mounted" in refusal(node, "abandon", "fast")["cause"]


def test_doctor_names_what_keeps_an_abandoned_storage_unmounted(node, export):
    node.add("fast", export)
    leave_hold(node, export, phase="abandoned", holders="process 895 (sleep)")
    node.run(f"umount {FAST}")
    checks = node.pnr("doctor", "fast", "--json", status=1).json["checks"]
    mounted, = (check for check in checks if check["id"] == "mounted")
    assert "process 895 (sleep)" in mounted["seen"]
    assert "may be started on another node" in mounted["remedy"]
