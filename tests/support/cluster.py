"""The cluster's definitions and reports, as the tests of the fast tier look at them."""
import json

from support.fast import wait_for

FAST = "/mnt/pve/fast"
SYNC = "pve-nfs-rdma-sync"


def add_everywhere(cluster, name, export, *arguments):
    result = cluster.pve1.add(name, export, "--all-nodes", "--json", *arguments).json
    assert result["defined"]
    for node in (node for node in cluster.members if node.is_on):
        node.check_now(name)
        node.wait_until(f"cd /var/lib/pve-nfs-rdma; ls .{name}.registered .{name}.marked")
        node.wait_until(f"grep '\"name\": *\"[0-9a-f]' /var/lib/pve-nfs-rdma/.{name}.generation")
        settle(node)


def definition(lab, name="fast"):
    file = lab.etc_pve / f"pve-nfs-rdma/{name}.json"
    return json.loads(file.read_text()) if file.exists() else None


def undefine(lab, name="fast"):
    """As 0.2.0 left a storage after a plain add. It stays so until a sync service is started."""
    for node in lab.members:
        node.run(f"systemctl stop {SYNC}")
    (lab.etc_pve / f"pve-nfs-rdma/{name}.json").unlink()


def disable_sync(node):
    """So that it does not mend a fault under test. Each start of a keeper would start it again."""
    node.run(f"systemctl stop {SYNC}; systemctl mask --runtime {SYNC}")


def line_of(node, name="fast"):
    return node.run(f"grep -E 'id={name}[, ]' /etc/fstab || true").out


def settle(*nodes):
    """Returns once each node's service has begun a round, and ended it."""
    for node in nodes:
        # It takes the signal, which is bit 0, only between two rounds.
        node.run(f"pid=$(systemctl show --value -p MainPID {SYNC}); [ $pid != 0 ]; "
                 "for i in 1 2; do kill -HUP $pid; "
                 "while grep -q '^ShdPnd.*[13579bdf]$' /proc/$pid/status; do sleep 0.02; done; "
                 "done")


def by_name(rows):
    return {row["name"]: row for row in rows}


def set_(node, *arguments, status=0):
    """The result of `set`, and its row for each node."""
    result = node.pnr("set", *arguments, "--json", status=status, timeout=300).json
    return result, by_name(result["nodes"])


def listed(node, name="fast"):
    return by_name(node.pnr("list", name, "--json").json["storages"][0]["nodes"])


def wait_for_sync(observer, node, word, name="fast"):
    wait_for(lambda: settle(node) or listed(observer, name)[node.name]["sync"] == word, 60,
             f"'{word}' on {node.name}")
