"""`list --root`: what it makes of definitions and reports, whoever has written them."""
import json

import pytest

from support.reports import REVISION, ClusterRoot, definition_of, report_of, settings_of

HOSTILE = "\x1b]0;x\x07\r\npve9 ok\u202e\x9b%n"
ESCAPED = r"\x1b]0;x\x07\x0d\x0apve9 ok\xe2\x80\xae\xc2\x9b%n"


@pytest.fixture
def root(tmp_path):
    return ClusterRoot(tmp_path, 2, ["fast"])


def storage(root):
    return root.pnr("list", "--json").json["storages"][0]


def test_all_nodes_is_accepted_and_changes_nothing(root):
    assert root.pnr("list", "--all-nodes").out == root.pnr("list").out


def strings_in(value):
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, list):
        return [string for item in value for string in strings_in(item)]
    return [value] if isinstance(value, str) else []


def assert_harmless(root):
    """Returns the text."""
    text = root.pnr("list").out
    for shown in text, root.pnr("list", "--output-format", "nagios", status=None).out:
        assert all(line.isprintable() and not line.startswith("pve9") for line in shown.split("\n"))
    assert all(map(str.isprintable, strings_in(root.pnr("list", "--json").json)))
    return text


@pytest.mark.parametrize("changed", [
    *({key: HOSTILE} for key in ("state", "fault", "cause", "sync", "detail")),
    {"details": [HOSTILE]},
    *({"error": {"what": "", key: HOSTILE}} for key in ("what", "cause", "remedy")),
    {"sync": "", "settings": {**settings_of("fast"), "options": HOSTILE}},
    {"sync": "", "settings": {HOSTILE: "1"}},
], ids=lambda changed: "-".join(changed))
def test_text_in_a_report_is_shown_escaped(root, changed):
    root.put_report("pve2", report_of(["fast"], **changed))
    assert ESCAPED in assert_harmless(root)


def test_other_text_in_a_report_does_no_harm(root):
    (root.path / "etc/pve/pve-nfs-rdma/fast.json").unlink()
    report = report_of(["fast", HOSTILE, "../x"], error={"code": HOSTILE}, guests_to_move=[HOSTILE])
    root.put_report("pve1", {**report, "version": HOSTILE})
    assert_harmless(root)
    assert [row["id"] for row in root.pnr("list", "--json").json["storages"]] == ["fast"]


@pytest.mark.parametrize("value", [None, 7, "text", [[]], {"a": {}}], ids=repr)
def test_a_member_of_another_type_is_never_good_news(root, value):
    report = report_of(["fast"])
    for damaged in ({**report, "storages": value}, {**report, "storages": {"fast": value}},
                    {**report, "running": value},
                    report_of(["fast"], **dict.fromkeys(
                        ["settings", "state", "sync", "error", "guests_to_move"], value))):
        root.put_report("pve2", damaged)
        assert_harmless(root)
        assert not storage(root)["ok"]
        root.pnr("list", "--check", status=1)


def test_each_node_s_standing(tmp_path):
    root = ClusterRoot(tmp_path, 6, ["fast"])
    root.put_definition("fast", {**definition_of("fast"), "nodes": {"pve2": "left-out"}})
    root.put_report("pve3", report_of(["fast"], revision=REVISION - 1))
    root.put_report("pve4", report_of(["fast"], sync="pending", guests_to_move=[100]))
    root.put_report("pve5", {**report_of(["fast"]), "running": False})
    (tmp_path / "etc/pve/nodes/pve6/pve-nfs-rdma.json").unlink()
    assert [(row["sync"], row["state"], row["guests_to_move"]) for row in storage(root)["nodes"]
            ] == [("applied", "ok", []), ("left-out", "ok", []), ("waiting", "ok", []),
                  ("pending", "ok", [100]), ("unknown", None, []), ("unknown", None, [])]


def health(root, level):
    """The first line of the Nagios form, with which --check agrees. Plain list never fails."""
    root.pnr("list")
    root.pnr("list", "--check", status=int(level > 0))
    return root.pnr("list", "--output-format", "nagios", status=level).out.splitlines()[0]


@pytest.mark.parametrize("changed, level, summary", [
    ({}, 0, "OK - 1 storage is ok on every node | problems=0;;;0"),
    ({"fault": "busy"}, 0, "OK"),
    ({"sync": "pending", "guests_to_move": [100]}, 0, "OK"),
    ({"fault": "nearly-full"}, 1, "WARNING - fast on pve2 is nearly full | problems=1;;;0"),
    ({"state": "degraded"}, 1, "WARNING - fast on pve2 is degraded"),
    ({"sync": "failed"}, 1, "WARNING - fast on pve2 has not followed the last change"),
    ({"revision": REVISION - 1}, 1, "WARNING - fast on pve2 has not followed the last change"),
    *[({"state": state}, 2, f"CRITICAL - fast on pve2 is {state}")
      for state in ("unmounted", "hung", "stale", "wrong-export")],
    ({"state": None, "sync": "failed"}, 2, "CRITICAL - fast on pve2 could not be added"),
    ({"state": "a|b"}, 2, r"CRITICAL - fast on pve2 is a\x7cb | "),
    ({"state": "unknown"}, 3, "UNKNOWN - fast on pve2 is unknown")])
def test_the_health_of_another_node(root, changed, level, summary):
    root.put_report("pve2", report_of(["fast"], **changed))
    assert health(root, level).startswith(f"NFS-RDMA {summary}")


@pytest.mark.parametrize("file, old, new, level, summary", [
    (".members", '2, "online": 1', '2, "online": 0', 1, "fast on pve2 is offline"),
    ("nodes/pve2/pve-nfs-rdma.json", "true", "false", 3, "fast on pve2 is unknown"),
    ("pve-nfs-rdma/fast.json", "format", "form", 1, "fast has an unusable definition"),
    ("storage.cfg", "is_mountpoint", "comment", 1, "fast is not in Proxmox VE")])
def test_the_health_of_the_cluster(root, file, old, new, level, summary):
    file = root.path / "etc/pve" / file
    file.write_text(file.read_text().replace(old, new))
    assert f" - {summary} | " in health(root, level)


def test_health_names_the_worst_first_and_skips_a_node_that_stays_out(tmp_path):
    root = ClusterRoot(tmp_path, 6, ["fast"])
    root.put_definition("fast", {**definition_of("fast"), "nodes": {"pve6": "left-out"}})
    for number, state in enumerate(("degraded", "degraded", "unknown", "hung", "stale"), 2):
        root.put_report(f"pve{number}", report_of(["fast"], state=state))
    assert health(root, 2) == ("NFS-RDMA CRITICAL - fast on pve5 is hung, fast on pve4 is unknown, "
                               "fast on pve2 is degraded and 1 more | problems=4;;;0")


def test_a_cluster_without_storages_is_not_called_well(tmp_path):
    assert "no storage to check" in health(ClusterRoot(tmp_path, 2, []), 3)


@pytest.mark.parametrize("name", ["Nagios", "JSON", "Text"])
def test_the_case_of_a_format_does_not_matter(root, name):
    assert (root.pnr("list", "--output-format", name).out
            == root.pnr("list", "--output-format", name.lower()).out)


@pytest.mark.parametrize("typed", [["fast,", "slow"], ["fast, slow"], ["fast,slow"],
                                   ["fast", ",", "slow"]], ids=repr)
def test_storages_may_be_joined_by_commas(tmp_path, typed):
    root = ClusterRoot(tmp_path, 2, ["fast", "other", "slow"])
    assert [row["id"] for row in root.pnr("list", "--json", *typed).json["storages"]
            ] == ["fast", "slow"]


@pytest.mark.parametrize("typed", ["", ","])
def test_an_empty_list_does_not_mean_every_storage(root, typed):
    assert "no such storage" in root.pnr("list", typed, status=1).err


def test_rows_are_short_and_each_difference_is_stated_once(tmp_path):
    root = ClusterRoot(tmp_path, 3, ["fast"])
    for number in 1, 2, 3:
        details = ["on the live mount nconnect is 1, not 4", f"fast is in use by VM {number // 2}"]
        root.put_report(f"pve{number}", report_of(
            ["fast"], state="degraded", fault="differs", cause="nconnect is 1, not 4",
            sync="pending", detail="; ".join(details), details=details))
    assert root.pnr("list").out.splitlines()[2:] == [
        "NODE  STATE     DEFINITION  FAULT",
        *[f"pve{number}  degraded  pending     differs" for number in (1, 2, 3)],
        "  all nodes: on the live mount nconnect is 1, not 4",
        "  pve1: fast is in use by VM 0",
        "  pve2, pve3: fast is in use by VM 1"]


@pytest.mark.parametrize("as_list", [False, True], ids=["from 0.2", "from 0.3"])
def test_a_sentence_is_never_taken_apart(root, as_list):
    detail = "in fstab nconnect is 1, not 4; port is 1, not 2"
    root.put_report("pve2", report_of(["fast"], sync="pending", detail=detail,
                                      **({"details": [detail]} if as_list else {})))
    assert root.pnr("list").out.endswith(f"\n  pve2: {detail}\n")


def test_each_address_has_its_connections_and_traffic(tmp_path):
    root = ClusterRoot(tmp_path, 2, ["fast"])
    root.put_report("pve2", report_of(["fast"], pinned=True, addresses=[
        {"address": "192.0.2.1", "state": "active", "connections": 2, "calls": 3000}]))
    assert "pve2: 192.0.2.1 is active with 2 connections (3000 calls); pinned" \
        in root.pnr("list").out


def test_files_with_windows_line_ends_mean_the_same(root):
    before = storage(root)
    for file in (root.path / "etc/pve").rglob("*.json"):
        file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    assert storage(root) == before and before["ok"]


@pytest.mark.parametrize("spoil, cause", [
    (lambda text: text.encode("utf-8-sig"), "byte order mark"),
    (lambda text: text.encode("utf-16"), "UTF-16"),
    (lambda text: text.replace(",\n", "\n", 1).encode(), "line 3"),
    (lambda text: text[:-9].encode(), "end of data"),
    (lambda text: f"{text}\n{text}".encode(), "unexpected character"),
    (lambda text: b"", "empty"),
    (lambda text: b"[]", "not a JSON object"),
    (lambda text: text.replace('"format": 1', '"format": 3').encode(), "newer release"),
])
def test_a_file_that_cannot_be_used_is_named_with_the_cause(root, spoil, cause):
    root.put_report("pve2", spoil(json.dumps(report_of(["fast"]), indent=2)))
    row = storage(root)["nodes"][1]
    assert row["sync"] == "unknown" and cause in row["detail"]
    assert "/etc/pve/nodes/pve2/pve-nfs-rdma.json" in row["detail"]

    root.put_definition("fast", spoil(json.dumps(definition_of("fast"), indent=2)))
    error = storage(root)["error"]
    assert "fast.json" in error["what"] and cause in error["cause"]
