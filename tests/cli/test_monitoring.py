"""The monitoring formats of `status`, and the rules and dashboard that read them."""
import itertools
import json
import re

import pytest

from support.programs import TOP, execute, run
from support.promises import given_names

COUNTERS = ("connects sends receives bad_xids marshal_failures bad_replies recycled_mrs "
            "orphaned_mrs operations transmissions timeouts bytes_read bytes_written reads writes "
            "read_node_milliseconds read_server_milliseconds write_node_milliseconds "
            "write_server_milliseconds").split()
FAST = {
    "id": "fast", "state": "ok", "transport": "rdma", "wanted_transport": "rdma",
    "source": "192.0.2.1:/export/vm", "path": "/mnt/pve/fast", "version": "4.2", "connections": 4,
    "adapter": "mlx5_0", "address": "192.0.2.1", "mounted": True, "responding": True,
    "linked": True, "keeper": "running", "size_bytes": 2**60 + 1, "used_bytes": 1000,
    "available_bytes": 3000, "check_milliseconds": 12, "since": 1700000000,
    "last_success": 1700000090, "drift": [],
    "addresses": [{"address": "192.0.2.1", "adapter": "mlx5_0", "state": "active",
                   "connections": 4, "calls": 900},
                  {"address": "198.51.100.1", "adapter": "mlx5_1", "state": "ready"},
                  {"address": "203.0.113.1", "adapter": None, "state": "down"}],
    "moves": 2, "last_move": {"time": 1700000050, "milliseconds": 2345},
    "counters": {name: number for number, name in enumerate(COUNTERS, 1)},
}
LOST = {
    "id": "lost", "state": "unmounted", "transport": None, "wanted_transport": "rdma",
    "source": 'nas:/a "b"\\é', "path": "/mnt/pve/lost", "mounted": False, "keeper": "stopped",
    "size_bytes": None, "since": None, "cause": "nas:/a|b is closed to this node",
    "fault": "unmounted", "next_command": "pve-nfs-rdma doctor lost",
}


def formatted(kind, *storages, status=0):
    report = {"checked_at": 1700000100, "storages": storages}
    return run("format-status", kind, input=json.dumps(report).encode(), status=status).out


def test_metrics_are_pinned():
    assert formatted("prometheus", FAST, LOST) == (TOP / "tests/golden/status.prom").read_text()


@pytest.mark.parametrize("storages", [(), (FAST, LOST)])
def test_promtool_accepts_the_metrics(storages):
    execute(["promtool", "check", "metrics"], input=formatted("prometheus", *storages).encode())


def test_alerts_fire_when_they_should():
    execute(["promtool", "test", "rules", TOP / "tests/monitoring/alerts-test.yml"])


@pytest.mark.parametrize("file", ["monitoring/alerts.yml", "monitoring/dashboard.json"])
def test_only_metrics_that_exist_are_used(file):
    def names(text):
        return set(re.findall(r"pve_nfs_rdma_\w+", text))

    used = names((TOP / file).read_text())
    assert used and used <= names(formatted("prometheus", FAST))


def test_the_manual_has_every_fault_and_alerts_name_no_other():
    faults = set(given_names()["faults"])
    manual = (TOP / "docs/commands.md").read_text()
    assert faults and not [fault for fault in faults if f"`{fault}`" not in manual]
    named = re.findall(r'fault=~?"(.+?)"', (TOP / "monitoring/alerts.yml").read_text())
    assert named and set("|".join(named).split("|")) <= faults


def test_no_panel_of_the_dashboard_covers_another():
    owners = {}
    for panel in json.loads((TOP / "monitoring/dashboard.json").read_text())["panels"]:
        x, y, width, height = (panel["gridPos"][key] for key in "xywh")
        assert x + width <= 24, "Grafana's grid has 24 columns"
        for cell in itertools.product(range(x, x + width), range(y, y + height)):
            assert cell not in owners, f"panel {panel['id']} covers panel {owners[cell]}"
            owners[cell] = panel["id"]
    assert owners


def test_the_dashboards_queries_parse(tmp_path):
    panels = json.loads((TOP / "monitoring/dashboard.json").read_text())["panels"]
    queries = [target["expr"] for panel in panels for target in panel["targets"]]
    rules = [{"record": f"query{number}", "expr": query.replace("$__rate_interval", "5m")}
             for number, query in enumerate(queries)]
    (tmp_path / "rules").write_text(json.dumps({"groups": [{"name": "all", "rules": rules}]}))
    assert f"{len(rules)} rules" in execute(["promtool", "check", "rules", tmp_path / "rules"]).out


@pytest.mark.parametrize("change, status, summary", [
    ({}, 0, "OK - 1 storage is ok"),
    ({"drift": ["the drop-in is missing"]}, 1, "WARNING - fast is drifting"),
    ({"fault": "busy"}, 0, "OK - 1 storage is ok"),
    ({"fault": "nearly-full"}, 1, "WARNING - fast is nearly full"),
    ({"fault": "marker-missing"}, 1, "WARNING - fast is without its marker"),
    ({"fault": "standby-lost"}, 1, "WARNING - fast is short of a standby"),
    ({"state": "degraded"}, 1, "WARNING - fast is degraded"),
    *[({"state": state}, 2, f"CRITICAL - fast is {state}")
      for state in ("unmounted", "hung", "stale", "wrong-export")],
])
def test_nagios_levels(change, status, summary):
    assert formatted("nagios", FAST | change, status=status).startswith(f"NFS-RDMA {summary} | ")


def test_nagios_names_the_worst_first_and_keeps_text_out_of_the_data():
    assert formatted("nagios", FAST | {"state": "degraded"}, LOST, status=2).splitlines() == [
        "NFS-RDMA CRITICAL - lost is unmounted, fast is degraded | fast_connections=4;;;0 "
        f"fast_time=12ms;;;0 fast_used=1000B;;;0;{2**60 + 1} fast_connects=1c "
        "lost_connections=0;;;0",
        "lost: nas:/a\\x7cb is closed to this node",
        "lost: next: pve-nfs-rdma doctor lost",
    ]


def test_nagios_does_not_call_a_node_without_storages_well():
    assert "UNKNOWN" in formatted("nagios", status=3)


def test_prometheus_can_read_every_query_of_the_dashboard(tmp_path):
    panels = json.loads((TOP / "monitoring/dashboard.json").read_text())["panels"]
    rules = [{"record": f"panel_{panel['id']}_{target['refId']}",
              "expr": target["expr"].replace("$__rate_interval", "1m")}
             for panel in panels for target in panel["targets"]]
    (tmp_path / "rules.yml").write_text(json.dumps({"groups": [{"name": "all", "rules": rules}]}))
    assert f"{len(rules)} rules" in execute(["promtool", "check", "rules", "--lint-fatal",
                                             tmp_path / "rules.yml"]).out
