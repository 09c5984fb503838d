"""The type nfsrdma over real RDMA. A stand-in for pvesm drives the plugin."""
from support.paths import A, B, await_states, join_twice
from support.plugin import PLUGIN, install, pvesm, stanza

FAST = "/mnt/pve/fast"


def test_proxmox_adds_edits_erases_and_removes_a_storage(cluster):
    nas, one, two = cluster.nas, cluster.pve1, cluster.pve2
    install(one)
    install(two, release="pve8")
    add = ("add", "nfsrdma", "fast", "--server", nas.address)
    offered = pvesm(one, *add, status="fails").err
    assert "offers over RDMA: " in offered and "/export/vm" in offered

    pvesm(one, *add, "--export", "/export/vm", "--content", "images")
    assert one.connections(FAST) == ["rdma"] and stanza(one)["nfsrdma-version"] == "4.2"
    two.wait_until("pvesm status | grep '^fast nfsrdma active'", 90)
    assert two.connections(FAST) == ["rdma"]

    # The guest keeps pve2 from mounting again, and writes all through the erasure.
    two.start_writer(100, "fast", FAST)
    pvesm(one, "set", "fast", "--nfsrdma-nconnect", "2")
    one.wait_until(f"grep ' {FAST} .*proto=rdma.*nconnect=2' /proc/mounts", 90)
    two.wait_until("grep nconnect=2 /etc/fstab", 90)
    entry = stanza(one)
    two.run(f"mv {PLUGIN} /root/plugin")
    assert "unsupported type" in pvesm(two, "set", "local", "--content", "iso").err
    one.wait_until("grep '^nfsrdma: fast' /etc/pve/storage.cfg", 30)
    assert stanza(one) == entry
    two.run(f"mv /root/plugin {PLUGIN}")
    two.wait_for_writer()
    two.finish_writer(100, nas, "/export/vm")
    assert "is restored" in "".join(node.run("cat /var/log/cluster", None).out
                                    for node in (one, two))

    two.run("rm /etc/pve/nodes/pve2/qemu-server/100.conf")
    pvesm(two, "remove", "fast")
    for node in (one, two):
        node.wait_until(f"! grep {FAST} /etc/fstab /proc/mounts", 90)
    assert stanza(one) is None


def test_proxmox_gives_a_storage_a_standby_and_takes_it_away(lab):
    nas, node = lab.nas, lab.pve1
    join_twice(nas, node)
    install(node)
    add = ("add", "nfsrdma", "fast", "--server", A, "--export", "/export/vm",
           "--nfsrdma-standby", B)
    pvesm(node, *add)
    assert stanza(node)["nfsrdma-standby"] == B
    await_states(node, "fast", {A: "active", B: "ready"})

    pvesm(node, "set", "fast", "--delete", "nfsrdma-standby")
    node.wait_until("! grep standby= /etc/fstab", 90)
    pvesm(node, "set", "fast", "--nfsrdma-standby", B)
    node.wait_until(f"grep standby={B} /etc/fstab", 90)
    await_states(node, "fast", {A: "active", B: "ready"})
