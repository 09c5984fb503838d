"""One definition for two nodes, on a real kernel and with a guest that notices any error."""
import pytest

from support.cluster import FAST, listed, set_
from support.qemu import wait_for

ISO = "/mnt/pve/iso"
IMAGES = "/export/vm/images"
PATIENCE = 240  # Beside a writer, one reload of systemd can take an emulated node half a minute.


def connections(node):
    return [node.connections(path) for path in (FAST, ISO)]


def rdma(count):
    return [["rdma"] * count] * 2


def wait_until_applied(node):
    def is_applied():
        storages = node.pnr("list", "--json").json["storages"]
        return [(row["sync"], row["state"]) for storage in storages for row in storage["nodes"]
                if row["local"]] == [("applied", "ok")] * 2

    wait_for(is_applied, PATIENCE, f"the change on {node.name}")


def change_nconnect_under_a_writer(lab):
    one, two = lab.nodes
    two.start_writer(100, "fast", f"{FAST}/images")
    result, rows = set_(one, "fast", "--nconnect", 4, "--wait", PATIENCE)
    assert result["together"] == ["iso"]
    assert [(row["sync"], row["guests_to_move"]) for row in rows.values()] == [
        ("applied", []), ("pending", [100])]
    assert (connections(one), connections(two)) == (rdma(4), rdma(1))
    assert two.read("/etc/fstab").count("nconnect=4") == 2

    two.wait_for_writer()
    two.finish_writer(100, lab.nas, IMAGES)
    lab.nas.run(f"rm {IMAGES}/disk.raw")
    one.start_writer(101, "fast", f"{FAST}/images")
    wait_until_applied(two)
    assert connections(two) == rdma(4)


def change_while_a_node_is_off(lab):
    """Returns while pve2 boots."""
    one, two = lab.nodes
    two.run("sync")
    two.power_off()
    lab.announce(offline=[two])
    rows = set_(one, "fast", "--nconnect", 2, "--options", "noatime", "--wait", PATIENCE)[1]
    assert [row["sync"] for row in rows.values()] == ["pending", "offline"]
    lab.announce()
    two.power_on()


def check_the_cluster_in_an_outage(lab):
    one = lab.pve1
    lab.nas.drop("everything", one)
    one.wait_until("test ! -L /var/lib/pve-nfs-rdma/fast")
    one.run("timeout 10 tee /etc/pve/note", input=b"written in the outage")
    wait_for(lambda: listed(one)["pve1"]["state"] == "hung", 60, "the report of the outage")
    lab.pve2.wait_for_login()
    lab.pve2.wait_until("systemctl is-active pve-cluster", 300)
    assert lab.pve2.read("/etc/pve/note") == "written in the outage"
    assert listed(lab.pve2)["pve1"]["state"] == "hung"
    lab.nas.heal()


def check_the_change_came_before_the_guests(node):
    node.wait_until("systemctl is-active pve-guests", 300)
    found = {line.split()[1]: set(line.split()[3].split(","))
             for line in node.read("/var/log/mounts-at-guests-start").splitlines()}
    assert {"proto=rdma", "nconnect=2", "noatime"} <= found[FAST]
    assert {"proto=rdma", "nconnect=2"} <= found[ISO]
    assert connections(node) == rdma(2)
    assert node.run("realpath /etc/pve/local").out == f"/etc/pve/nodes/{node.name}\n"
    wait_until_applied(node)


@pytest.mark.long
def test_nodes_follow_when_busy_off_or_cut_off(cluster):
    one, two = cluster.nodes
    # The outage must be shorter than the lease, or the server may drop the writer's lock.
    cluster.nas.run("printf '[nfsd]\\nlease-time=300\\n' >/etc/nfs.conf.d/patient.conf; "
                    "systemctl restart nfs-server; grep -x 300 /proc/fs/nfsd/nfsv4leasetime")
    cluster.nas.export("/export/iso")
    one.pnr("add", "fast", "192.0.2.1:/export/vm", "--all-nodes")
    one.pnr("add", "iso", "192.0.2.1:/export/iso", "--all-nodes", "--content", "iso")
    assert connections(one) == connections(two) == rdma(1)

    change_nconnect_under_a_writer(cluster)
    change_while_a_node_is_off(cluster)
    check_the_cluster_in_an_outage(cluster)
    check_the_change_came_before_the_guests(two)

    one.wait_for_writer(180)
    assert connections(one) == rdma(4)
    one.finish_writer(101, cluster.nas, IMAGES)
    wait_until_applied(one)
    assert connections(one) == rdma(2)
