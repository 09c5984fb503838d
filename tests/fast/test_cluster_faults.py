"""Nothing is lost when a change to the cluster meets a fault."""
import json
import signal

import pytest

from support.cluster import (FAST, SYNC, add_everywhere, definition, disable_sync, line_of, listed,
                             set_, settle, wait_for_sync)
from support.fast import wait_for


@pytest.fixture
def nodes(cluster, export):
    add_everywhere(cluster, "fast", export)
    return cluster.members


def break_locks(cluster):
    """pmxcfs does this two minutes after their holder has died."""
    for lock in (cluster.etc_pve / "priv/lock").iterdir():
        lock.rmdir()


def test_two_sets_at_once_lose_neither(cluster, nodes):
    one, two = nodes
    lock = cluster.etc_pve / "priv/lock/pve-nfs-rdma"
    lock.mkdir()
    cluster.etc_pve_writes.clear()
    jobs = [one.start_pnr("set", "fast", "--options", "noatime"),
            two.start_pnr("set", "fast", "--boot-wait", 20)]
    wait_for(lambda: {name for name, _ in cluster.etc_pve_writes} == {"pve1", "pve2"})
    lock.rmdir()
    for job in jobs:
        job.wait()
    settle(one, two)
    assert line_of(one) == line_of(two)
    assert "noatime" in line_of(one) and "boot-wait=20" in line_of(one)


@pytest.mark.parametrize("fault", ["kill", "quorum"])
def test_a_fault_at_each_write_of_set_leaves_the_old_or_the_new(cluster, nodes, fault):
    one = nodes[0]
    for node in nodes:
        disable_sync(node)
    outcomes = set()

    def strike():
        if fault == "kill":
            one.run("pkill -KILL -x pve-nfs-rdma")
        one.quorate = fault == "kill"

    for write in range(1, 30):
        old, new = definition(cluster)["settings"], str(100 + write)
        cluster.etc_pve_writes.clear()
        one.at_etc_pve_write = write, strike
        command = "set", "fast", "--boot-wait", new, "--bwlimit", f"default={new}", "--json"
        done = one.pnr(*command, status=None)
        one.at_etc_pve_write, one.quorate = None, True
        if len(cluster.etc_pve_writes) < write:
            break
        found = definition(cluster)["settings"]
        assert found in (old, old | {"boot-wait": new})
        if fault == "quorum":
            assert done.json["error"]["code"] == "no-quorum" if found == old else done.status == 0
        outcomes.add(found == old)
        one.run("pve-nfs-rdma-stanza check")
        break_locks(cluster)
        one.pnr(*command)
        assert definition(cluster)["settings"]["boot-wait"] == new
        assert f"bwlimit default={new}" in one.read("/etc/pve/storage.cfg")
    assert done.status == 0 and outcomes == {False, True}

    for node in nodes:
        node.run(f"systemctl unmask --runtime {SYNC}; systemctl start {SYNC}")
        wait_for_sync(one, node, "applied")
        assert f"boot-wait={new}" in line_of(node)
    assert sorted(file.name for file in (cluster.etc_pve / "pve-nfs-rdma").iterdir()) == [
        "fast.generation", "fast.json"]


def test_a_follower_that_is_killed_at_any_step_finishes_later(cluster, nodes, export):
    one, two = nodes
    two.run(f"systemctl stop {SYNC}")
    program = "/usr/libexec/pve-nfs-rdma/sync"
    two.run(f"systemctl mask --runtime {SYNC}")
    one.add("second", cluster.nas.export("/export/second"), "--all-nodes", "--nodes", "pve1")
    one.pnr("set", "second", "--nodes", "", "--wait", 0)
    one.pnr("set", "fast", "--options", "noatime", "--wait", 0)

    # Each run gets one step further than the last.
    for steps in range(2, 12):
        two.run(f"mkfifo /run/steps; {program} 2>/run/steps & exec 3</run/steps; rm /run/steps; "
                f"timeout 1.5 head -n {steps} <&3 || true; kill -KILL $! || true")
        assert "id=fast" in line_of(two)
    two.run(f"systemctl unmask --runtime {SYNC}; systemctl start {SYNC}")
    for name in ("fast", "second"):
        wait_for_sync(one, two, "applied", name)
    wait_for(lambda: two.pnr("status", status=None).status == 0, what="a node in order")
    assert two.read("/etc/fstab") == one.read("/etc/fstab")


def test_a_definition_that_cannot_be_used_changes_nothing(cluster, nodes):
    one, two = nodes
    good, before = definition(cluster), [node.traces() for node in nodes]
    file = cluster.etc_pve / "pve-nfs-rdma/fast.json"

    def with_settings(**settings):
        return json.dumps(good | {"settings": good["settings"] | settings})

    for text, code in {
        json.dumps(good | {"format": 3, "removed": True, "settings": None}): "newer-definition",
        "": "bad-definition",
        json.dumps(good)[:60]: "bad-definition",
        json.dumps(good | {"removed": True}): "bad-definition",
        json.dumps(good | {"nodes": {"pve1": "to-clean-up"}}): "bad-definition",
        with_settings(options="noatime 0 0\n/dev/sda / ext4"): "bad-definition",
        with_settings(nconnect="99"): "bad-definition",
        with_settings(colour="red"): "bad-definition",
    }.items():
        file.write_text(text)
        settle(one, two)
        assert [node.traces() for node in nodes] == before
        row = one.pnr("list", "--json").json["storages"][0]
        assert (row["definition"], row["error"]["code"], row["ok"]) == ("unusable", code, False)
        assert two.status("fast")["definition"]["state"] == "unusable"
        remedy = one.refuses("set", "fast", "--boot-wait", 9, code=code)["remedy"]
        assert file.read_text() == text

    assert "fast.json" in two.pnr("doctor", "fast", status=None).out
    remove, define = remedy.split("'")[1::2]
    one.run(remove)
    settle(one, two)
    assert [node.traces() for node in nodes] == before
    one.run(define)
    assert definition(cluster)["settings"] == good["settings"]


def test_a_stopped_service_is_unknown_and_not_well(cluster, nodes):
    one, two = nodes
    two.run(f"systemctl stop {SYNC}")
    row = set_(one, "fast", "--boot-wait", 9)[1]["pve2"]
    assert (row["sync"], row["state"]) == ("unknown", None) and SYNC in row["detail"]
    assert not one.pnr("list", "--json").json["ok"] and listed(one)["pve1"]["state"] == "ok"


def test_a_node_that_is_left_out_is_named_or_fails_the_add(cluster, export):
    one, two = cluster.members
    cluster.announce(offline=[two])
    one.refuses("add", "fast", export.source, "--transport", "tcp", "--all-nodes", "--require-all",
                code="node-offline")
    said = one.add("fast", export, "--all-nodes").err
    assert "pve2 was left out" in said and "cannot run there" in said and "by itself" in said
    assert "unless it has the storage" in said and "needs no SSH" in said


def interrupt_add(cluster, export, number):
    """The signal comes when one node is done, and the other is at work."""
    one, two = cluster.members
    go_on = []

    def slow_mount(call):
        call.wait_while(lambda: not go_on)
        return cluster.nas.mount_nfs(call)

    two.stand_ins["mount.nfs"] = slow_mount
    job = one.start_pnr("add", "fast", export.source, "--transport", "tcp", "--all-nodes")
    wait_for(lambda: two.calls and "--no-register" in "".join(two.sshd.commands), what="the mount")
    job.signal(number)
    go_on.append(True)
    job.wait(status=-number)


def test_ctrl_c_puts_every_node_back(cluster, export):
    before = [node.traces() for node in cluster.members]
    interrupt_add(cluster, export, signal.SIGINT)
    assert [node.traces() for node in cluster.members] == before and definition(cluster) is None


def test_the_nodes_follow_although_add_is_killed(cluster, export):
    one, two = cluster.members
    interrupt_add(cluster, export, signal.SIGKILL)
    wait_for_sync(one, two, "applied")
    assert not one.add("fast", export, "--all-nodes", "--json").json["changed"]


def test_a_failed_change_is_taken_back_on_the_nodes_that_had_made_it(cluster, nodes):
    one, two = nodes
    before = [node.traces() for node in nodes], definition(cluster)["settings"]
    two.stand_ins["mount.nfs"] = lambda call: (
        call.fail(32, "mount.nfs: Protocol error") if "noatime" in call.arguments[-1]
        else cluster.nas.mount_nfs(call))
    one.pnr("add", "fast", "--all-nodes", "--options", "noatime", status=1)
    settle(one, two)
    assert ([node.traces() for node in nodes], definition(cluster)["settings"]) == before
    assert definition(cluster)["nodes"] == {} and FAST in one.nfs_mounts()


def test_an_ssh_timeout_is_called_that_and_obeys_the_flag(cluster, export):
    one, two = cluster.members
    two.add("fast", export)
    two.sshd.silent = True
    error = one.pnr("add", "fast", "--all-nodes", "--require-all", "--timeout", 1, "--json",
                    status=1, timeout=30).json["error"]
    assert error["code"] == "node-unreachable" and "timed out" in error["remedy"]
    assert "updatecerts" not in error["remedy"]
    assert "-oConnectTimeout=1" in [call for call in one.calls if call[0] == "ssh"][-1]

    one.stand_ins["ssh"] = lambda call: call.fail(255, "Host key verification failed.")
    assert "updatecerts" in one.pnr("status", "--all-nodes", status=1).out
