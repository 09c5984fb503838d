"""
HA guests on a node that is cut off. This tier has no RDMA, so the test writes the hold that the
watcher would. tests/lab/test_ha.py has the fence, and the kernel's queue.
"""
import json
import time

import pytest

from support.fast import wait_for
from support.ha import Guests, Ha
from support.programs import TOP

RUN = "/run/pve-nfs-rdma"
KILL = "systemctl kill --signal KILL pve-nfs-rdma@fast"


@pytest.fixture
def trio(stopped_lab, export):
    stopped_lab.start(list(stopped_lab.nodes))
    stopped_lab.pve1.add("fast", export, "--all-nodes")
    return stopped_lab


@pytest.fixture
def ha(trio):
    manager = Ha(trio.etc_pve, [node.name for node in trio.nodes], Guests(trio.nodes))
    with manager.at_work():
        yield manager


def run_guest(ha, node, vmid, storage="fast"):
    node.start_guest(vmid, f"{storage}:{vmid}/disk.raw", "exec sleep infinity")
    ha.add(vmid, node.name)


def writer(node, vmid):
    pid = int(node.read(f"/run/qemu-server/{vmid}.pid"))
    return {"kind": "process", "vmid": vmid, "number": pid,
            "instance": int(node.read(f"/proc/{pid}/stat").split()[21])}


def give_exception(node, settings):
    file = node.lab.etc_pve / "pve-nfs-rdma/fast.json"
    defined = json.loads(file.read_text())
    defined["nodes"][node.name] = settings
    file.with_suffix(".new").write_text(json.dumps(defined | {"format": 2}))
    file.with_suffix(".new").rename(file)


def cut_off(node, export, *vmids, setting=True):
    """For long enough. add refuses the setting over TCP, and sync would take it out again."""
    node.run("systemctl stop pve-nfs-rdma-sync")
    if setting:
        node.run("sed -i 's/id=fast/&,x-pve-nfs-rdma.abandon-after=30/' /etc/fstab")
        give_exception(node, {"abandon-after": "30"})
    export.hang(node)
    # With this lock, the keeper's own watcher leaves the hold alone.
    group = node.run("grep ' /mnt/pve/fast ' /proc/self/mountinfo").out.split()[0] + "-tcp-4.2"
    node.run(f"systemd-run -q -u watcher flock {RUN}/.mover.{group} sleep infinity")
    node.wait_until(f"! flock -n {RUN}/.mover.{group} true")
    node.write(f"{RUN}/hold", json.dumps({
        "phase": "holding", "group": group, "began": 1, "dead": True, "sealed": True,
        "writers_listed": True, "writers": [writer(node, vmid) for vmid in vmids],
        "silence": {"what": "cannot reach the server", "cause": "it is silent"},
        "mounts": [{"id": "fast", "path": "/mnt/pve/fast", "instance": 1}]}))
    node.run(f"mv {RUN}/hold {RUN}/fast.hold")


def reconnect(node, export):
    node.run(f"""sed -i '/"holding"/s/"dead": true/"dead": false/; s/"holding"/"sending"/' """
             f"{RUN}/fast.hold; systemctl stop watcher")
    export.heal()


def await_words(node, words):
    node.wait_until(f"grep -F '{words}' {RUN}/fast.handover", 60)


def await_guest(ha, vmid, *names):
    wait_for(lambda: any(ha.guests.is_running(name, vmid) for name in names), 60, f"VM {vmid}")


def test_two_nodes_that_are_cut_off_send_their_guests_to_the_third(trio, ha, export):
    pve1, pve2, _ = trio.nodes
    pve1.write("/etc/pve-nfs-rdma/notify.d/note", '#!/bin/sh\necho "$*" >>/run/told\n', mode="755")
    run_guest(ha, pve1, 100)
    run_guest(ha, pve1, 102, "local")
    run_guest(ha, pve2, 200)
    pve1.start_guest(101, "fast:101/disk.raw", "exec sleep infinity")
    cut_off(pve1, export, 100, 101)
    cut_off(pve2, export, 200)
    for vmid in 100, 200:
        await_guest(ha, vmid, "pve3")
    assert sorted(ha.commands) == ["relocate vm:100 pve3", "relocate vm:200 pve3"]
    assert ha.guests.is_running("pve1", 102) and not ha.guests.is_running("pve1", 101)
    pve1.wait_until("grep 'has stopped VM 100, VM 101; HA is to start VM 100 on pve3' /run/told")
    assert "ha:       this node was cut off" in pve1.pnr("status", "--timeout", 1, status=None).out
    reconnect(pve1, export)
    wait_for(lambda: pve1.is_guarded("fast"))
    assert not list(trio.etc_pve.glob("*/*.challenge")) and not ha.guests.stopped_by_ha
    assert not list(export.directory.glob("*witness*"))


def server_is_down(trio, ha, export):
    export.hang()
    return "no other node has shown that it can use the storage"


def share_is_full(trio, ha, export):
    export.full = True
    return "no other node has shown that it can use the storage"


def share_is_read_only(trio, ha, export):
    export.read_only = True
    return "no other node has shown that it can use the storage"


def quorum_is_lost(trio, ha, export):
    trio.pve1.quorate = False
    return "this node has no quorum"


def ha_is_disarmed(trio, ha, export):
    ha.extra["disarm"] = {"mode": "freeze", "state": "disarmed"}
    ha.run_master()
    return "HA is disarmed"


def guest_is_pinned(trio, ha, export):
    (trio.etc_pve / "ha/rules.cfg").write_text(
        "node-affinity: pin\n\tnodes pve1\n\tresources vm:100\n\tstrict 1\n")
    return "HA would not keep VM 100 on a node that has answered (pve2,pve3)"


def no_guest_has_ha(trio, ha, export):
    ha.wanted["vm:100"] = "ignored"
    ha.run_master()
    return "this node has no HA guest"


@pytest.mark.parametrize("case", [
    server_is_down,
    *(pytest.param(case, marks=pytest.mark.long) for case in (
        share_is_full, share_is_read_only, quorum_is_lost, ha_is_disarmed, guest_is_pinned,
        no_guest_has_ha))])
def test_status_says_why_the_guests_stay(trio, ha, export, case):
    node = trio.pve1
    run_guest(ha, node, 100)
    reason = case(trio, ha, export)
    cut_off(node, export, 100)
    await_words(node, reason)
    status = node.pnr("status", "--json", "--timeout", 1, status=None).json["storages"][0]
    assert status["handover"].startswith(f"the guests stay here, as {reason}")
    assert ha.guests.is_running("pve1", 100) and not ha.commands


def test_the_setting_can_be_switched_off_in_the_outage(trio, ha, export):
    node = trio.pve1
    run_guest(ha, node, 100)
    export.full = True
    cut_off(node, export, 100)
    give_exception(node, {})
    export.full = False
    await_words(node, "abandon-after has been switched off")
    assert ha.guests.is_running("pve1", 100) and not ha.commands


@pytest.mark.long
def test_nothing_is_stopped_without_the_setting(trio, ha, export):
    run_guest(ha, trio.pve1, 100)
    cut_off(trio.pve1, export, 100, setting=False)
    time.sleep(20)
    assert ha.guests.is_running("pve1", 100) and not ha.commands


def while_it_asks(trio, ha):
    wait_for(lambda: list(trio.etc_pve.glob("*/*.challenge")))
    yield


def once_it_has_decided(trio, ha):
    """abandon then waits for this lock."""
    trio.pve1.run(f"systemd-run -q -u lock flock {RUN}/.holds sleep infinity")
    await_words(trio.pve1, '"begun"')
    yield
    trio.pve1.run("systemctl stop lock")


def once_the_guest_has_ended(trio, ha):
    (lock := trio.etc_pve / "priv/lock/domain-ha").mkdir()
    trio.pve1.wait_until("grep -qs relocat[e] /proc/[0-9]*/cmdline")
    yield
    lock.rmdir()


def once_ha_has_been_asked(trio, ha):
    wait_for(lambda: ha.commands or (trio.etc_pve / "ha/crm_commands").exists())
    yield


STEPS = while_it_asks, once_it_has_decided, once_the_guest_has_ended, once_ha_has_been_asked


@pytest.mark.long
@pytest.mark.parametrize("mishap", ["kill", "link", "quorum"])
@pytest.mark.parametrize("step", STEPS)
def test_a_guest_runs_exactly_once_whatever_happens_meanwhile(trio, ha, export, step, mishap):
    """The stand-in asserts that no guest is started twice."""
    node = trio.pve1
    run_guest(ha, node, 100)
    pid = node.read("/run/qemu-server/100.pid")
    # Left to itself, HA would move the guest too, and so hide a keeper that gives up.
    ha.lrm_runs = lambda name: mishap == "link" or bool(ha.commands)
    cut_off(node, export, 100)
    for _ in step(trio, ha):
        if mishap == "kill":
            node.run(KILL)
        elif mishap == "link":
            reconnect(node, export)
        else:
            node.quorate = False
    if mishap == "quorum":
        time.sleep(8)
        assert step != while_it_asks or ha.guests.is_running("pve1", 100)
        node.quorate = True
    if mishap == "link" and step in STEPS[:2]:
        wait_for(lambda: node.is_guarded("fast"))
        time.sleep(15)
        assert node.read("/run/qemu-server/100.pid") == pid and not ha.commands
        assert ha.guests.is_running("pve1", 100)
        return
    await_guest(ha, 100, "pve2")
    node.wait_until(f"! grep -s begun {RUN}/fast.handover")
    assert ha.commands == ["relocate vm:100 pve2"]
    assert "it has stopped VM 100" in node.journal() or mishap == "kill"


def boot_cut_off(trio, ha, export):
    node = trio.pve1
    (trio.etc_pve / "nodes/pve1/qemu-server/100.conf").write_text("scsi0: fast:100/disk.raw\n")
    ha.lrm_runs = lambda name: name != "pve1"
    ha.add(100, "pve1", "freeze")
    node.power_off()
    export.hang(node)
    node.power_on()
    ha.lrm_runs = lambda name: name != "pve1" or not node.run(
        "systemctl is-active pve-ha-lrm", None).status
    return node


@pytest.mark.long
def test_the_boot_wait_ends_when_other_nodes_have_the_storage(trio, ha, export):
    node = boot_cut_off(trio, ha, export)
    await_words(node, "this node may be about to get the storage")
    assert node.boot_state() == "starting"
    node.wait_for_boot(120)
    await_guest(ha, 100, "pve2", "pve3")
    assert "HA does not wait for it here" in node.journal()


@pytest.mark.long
def test_the_boot_waits_for_a_server_that_no_node_has(trio, ha, export):
    export.hang()
    node = boot_cut_off(trio, ha, export)
    await_words(node, "no other node has shown")
    time.sleep(40)
    assert node.boot_state() == "starting"
    export.heal()
    await_guest(ha, 100, "pve1")
    assert not ha.commands


def test_guests_that_gave_up_on_a_late_server_are_named_and_brought_back(trio, ha, export):
    node = trio.pve1
    for vmid in 100, 101, 102:
        (trio.etc_pve / f"nodes/pve1/qemu-server/{vmid}.conf").write_text(
            f"scsi0: fast:{vmid}/disk.raw\n")
        ha.add(vmid, "pve1", "error")
    ha.wanted["vm:102"] = "stopped"
    ha.run_master()
    found = [check for check in node.pnr("doctor", "--json", status=None).json["checks"]
             if check["id"] == "ha-errors"]
    assert [check["seen"].split(" in the")[0] for check in found] == [
        "HA has VM 100 on pve1", "HA has VM 101 on pve1"]
    disable, start = found[0]["remedy"].split("'")[1::2]
    node.run(disable)
    wait_for(lambda: ha.place(100) == ("pve1", "stopped"))
    node.run(start)
    await_guest(ha, 100, "pve1")

    node.write("/etc/pve-nfs-rdma/notify.d/start-guests",
               (TOP / "hooks/notify/start-guests").read_text(), mode="755")
    export.hang(node)
    node.wait_for_keeper("fast", "fast is hung")
    export.heal()
    await_guest(ha, 101, "pve1")
    assert ha.place(102) == ("pve1", "error")
