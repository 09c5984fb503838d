"""Asks everything that judges a storage on a node of the fast tier, and expects one answer."""
import json
import re

from support.fast import wait_for
from support.tree import Report

USABLE = ("ok", "degraded")


def keepers_verdict(node, name):
    """The state and the fault in the keeper's file, which a new keeper may not have written yet."""
    saved = json.loads(node.run(f"cat /run/pve-nfs-rdma/{name}.keeper", None).out or "{}")
    return saved.get("state"), saved.get("fault") or None


def labels_of(metrics, family):
    """The values of the label `family` for which that metric is 1."""
    return re.findall(rf'^pve_nfs_rdma_{family}{{.*,{family}="(.*)"}} 1$', metrics, re.MULTILINE)


def all_agree(node, name, state, fault=None, check=None):
    """
    The keeper, the guard link, status, Nagios, the metrics and doctor all show this state and
    fault. `check` is where doctor has it. Returns the storage's status, and doctor's finding.
    """
    def keeper_agrees():
        node.check_now(name)
        return keepers_verdict(node, name) == (state, fault)

    wait_for(keeper_agrees, 60, f"the keeper's verdict {state}, {fault}")
    assert node.is_guarded(name) == (state in USABLE)

    asked = ("status", name, "--timeout", 30)
    status = node.pnr(*asked, "--json", status=0 if state == "ok" else 1).json["storages"][0]
    assert (status["state"], status["fault"]) == (state, fault), status
    assert bool(status["cause"]) == bool(fault)

    level = 2 if state not in USABLE else 1 if fault else 0
    nagios = node.pnr(*asked, "--output-format", "nagios", status=level).out
    assert not fault or f"{name}: {status['cause']}\n" in nagios

    metrics = node.pnr(*asked, "--output-format", "prometheus", status=None).out
    assert labels_of(metrics, "state") == [state]
    assert labels_of(metrics, "fault") == ([fault] if fault else [])

    report = Report(node.pnr("doctor", name, "--json", "--timeout", 30, status=None))
    if not fault:
        report.expect_nothing()
        return status, None
    assert report.troubles and report.troubles[0]["id"] in check.split("|"), report.troubles
    assert state != "ok" or report.result.status == 0
    assert state in USABLE or report.result.status == 1
    return status, report.troubles[0]
