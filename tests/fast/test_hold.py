"""What the commands say while a hold waits for the administrator. The lab makes real ones."""
import json

FAST = "/mnt/pve/fast"
HOLD = "/run/pve-nfs-rdma/fast.hold"


def leave_hold(node, export, **keys):
    """As a keeper that has been stopped leaves it."""
    node.run("systemctl stop pve-nfs-rdma@fast")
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
