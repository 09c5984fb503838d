"""`remove` on a live node, where pvesm takes the storage out of storage.cfg."""
import pytest

FAST = "/mnt/pve/fast"


@pytest.fixture
def before(node, export):
    """Adds the storage, and gives the node's traces from before that."""
    traces = node.traces()
    node.add("fast", export)
    return traces


def pvesm_calls(node):
    return [call[1:] for call in node.calls if call[0] == "pvesm"]


def test_remove_goes_through_pvesm_and_keeps_the_data(node, export, before):
    node.write(f"{FAST}/images/greeting", "hello")
    node.pnr("remove", "fast")

    assert pvesm_calls(node) == [["remove", "fast"]]
    assert node.traces() == before
    assert (export.directory / "images/greeting").read_text() == "hello"
    assert not (export.directory / ".pve-nfs-rdma.fast").exists()
    assert not node.pnr("remove", "fast", "--json").json["changed"]


def test_when_pvesm_fails_the_storage_comes_back(node, export, before):
    node.pvesm.error = "delete storage failed: got lock request timeout"
    error = node.refuses("remove", "fast", code="program-failed")

    assert node.pvesm.error in error["cause"]
    assert (export.directory / ".pve-nfs-rdma.fast").is_dir()
    assert node.is_guarded("fast") and node.status("fast")["state"] == "ok"


def test_pvesm_that_fails_after_its_change_has_done_enough(node, before):
    node.pvesm.error, node.pvesm.fails_late = "cannot update user.cfg", True
    node.pnr("remove", "fast")
    assert pvesm_calls(node) and node.traces() == before


def test_this_node_leaves_storage_cfg_and_the_marker(node, export, before):
    node.pnr("remove", "fast", "--this-node")

    assert not pvesm_calls(node) and "dir: fast\n" in node.read("/etc/pve/storage.cfg")
    assert node.nfs_mounts() == {} and not node.is_guarded("fast")
    assert (export.directory / ".pve-nfs-rdma.fast").is_dir()


def test_a_share_in_use_stays(lab, node, before):
    node.run(f"systemd-run -q -u holder --service-type=exec --working-directory {FAST} sleep inf")
    assert "(sleep)" in node.refuses("remove", "fast", code="in-use")["cause"]

    node.run(f"systemctl stop holder; mkdir /mnt/bound; mount --bind {FAST}/images /mnt/bound")
    assert "/mnt/bound" in node.refuses("remove", "fast", code="in-use")["cause"]

    node.run("umount /mnt/bound")
    node.mount(lab.nas.export("/other").source, f"{FAST}/child")
    assert f"{FAST}/child" in node.refuses("remove", "fast", code="in-use")["cause"]


def test_remove_needs_no_server(node, export, before):
    export.hang()
    node.pnr("remove", "fast")
    assert node.traces() == before
