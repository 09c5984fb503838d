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
    assert all(line.isprintable() and not line.startswith("pve9") for line in text.split("\n"))
    assert all(map(str.isprintable, strings_in(root.pnr("list", "--json").json)))
    return text


@pytest.mark.parametrize("changed", [
    *({key: HOSTILE} for key in ("state", "cause", "sync", "detail")),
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
    (lambda text: text.replace('"format": 1', '"format": 2').encode(), "newer release"),
])
def test_a_file_that_cannot_be_used_is_named_with_the_cause(root, spoil, cause):
    root.put_report("pve2", spoil(json.dumps(report_of(["fast"]), indent=2)))
    row = storage(root)["nodes"][1]
    assert row["sync"] == "unknown" and cause in row["detail"]
    assert "/etc/pve/nodes/pve2/pve-nfs-rdma.json" in row["detail"]

    root.put_definition("fast", spoil(json.dumps(definition_of("fast"), indent=2)))
    error = storage(root)["error"]
    assert "fast.json" in error["what"] and cause in error["cause"]
