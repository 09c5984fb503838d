"""Standbys in fstab, and the settings that are refused with them. Moves are the lab's business."""
import json
import os

import pytest

from support.programs import run

SOURCE = "192.0.2.1:/export/vm"
B, C = "198.51.100.1", "203.0.113.1"


def add(root, *words, name="fast", status=0):
    return run("pve-nfs-rdma", "add", name, *words, "--root", root, "--no-register", "--json",
               status=status).json


def standbys(root):
    return [line.split()[3].partition("standby=")[2]
            for line in (root / "etc/fstab").read_text().splitlines()]


@pytest.fixture
def root(tmp_path):
    (tmp_path / "etc").mkdir()
    return tmp_path


def test_standbys_ride_on_the_line_until_an_empty_value_removes_them(root):
    add(root, SOURCE, "--standby", B, "--standby", C)
    assert standbys(root) == [f"{B}+{C}"]
    assert not add(root, "--standby", f"{B},{C}")["changed"]
    add(root, "--options", "noatime")
    assert standbys(root) == [f"{B}+{C}"]
    assert run("pve-nfs-rdma-fstab", "--check", root / "etc/fstab", "--json").json["findings"] == []
    add(root, "--standby", "")
    assert standbys(root) == [""]


def test_spreading_needs_a_standby_and_several_connections(root):
    def spreads():
        return ["x-pve-nfs-rdma.spread=1" in line
                for line in (root / "etc/fstab").read_text().splitlines()]

    assert "has a standby" in add(root, SOURCE, "--spread", "1")["warnings"][0]
    assert "neither" in add(root, SOURCE, "--spread", "0,1", status=2)["error"]["cause"]
    assert "--nconnect 4" in add(root, SOURCE, "--standby", B, "--spread", "1")["warnings"][0]
    assert add(root, "--nconnect", "4")["warnings"] == []
    add(root, "192.0.2.1:/export/iso", name="iso")
    add(root, "192.0.2.1:/export/more", "--standby", B, name="more")
    assert spreads() == [True, True, True]
    assert run("pve-nfs-rdma-fstab", "--check", root / "etc/fstab", "--json").json["findings"] == []
    add(root, "--spread", "0")
    assert spreads() == [False, True, True]


def test_a_new_storage_takes_the_standbys_of_its_neighbour_unless_told_otherwise(root):
    add(root, SOURCE, "--standby", B)
    assert add(root, "192.0.2.1:/export/iso", name="iso")["warnings"] == []
    assert add(root, "192.0.2.2:/export/far", name="far")["warnings"] == []
    warnings = add(root, "192.0.2.1:/export/own", "--standby", "", name="own")["warnings"]
    assert "the storage 'fast' shares its connections" in warnings[0]
    assert standbys(root) == [B, B, "", ""]


@pytest.mark.parametrize("source, flags, code, cause", [
    (SOURCE, ["--standby", "nas"], "usage", "not an IPv4 address"),
    (SOURCE, ["--standby", "198.51.100"], "usage", "not an IPv4 address"),
    (SOURCE, ["--standby", f"{B}:20049"], "usage", "not an IPv4 address"),
    (SOURCE, ["--standby", "2001:db8::1"], "usage", "IPv6"),
    (SOURCE, ["--standby", "[2001:db8::1]"], "usage", "IPv6"),
    (SOURCE, ["--standby", "0.0.0.0"], "usage", "no single host"),
    (SOURCE, ["--standby", "224.0.0.1"], "usage", "no single host"),
    (SOURCE, ["--standby", f"{B},{B}"], "usage", "twice"),
    (SOURCE, ["--standby", "192.0.2.1"], "usage", "in the source"),
    (SOURCE, ["--standby", f"{B},{C},192.0.2.2,192.0.2.3"], "usage", "at most 3"),
    ("[2001:db8::1]:/vm", ["--standby", B], "cannot-move", "IPv6"),
    ("nas:/vm", ["--standby", B], "cannot-move", "by name"),
    (SOURCE, ["--standby", B, "--nfs-version", "3"], "cannot-move", "NFSv3"),
    (SOURCE, ["--standby", B, "--nfs-version", "4.0"], "cannot-move", "NFSv4.0"),
    (SOURCE, ["--standby", B, "--transport", "tcp"], "cannot-move", "RDMA"),
    (SOURCE, ["--standby", B, "--transport", "prefer-rdma"], "cannot-move", "RDMA"),
    (SOURCE, ["--standby", B, "--options", "sec=krb5i"], "cannot-move", "Kerberos"),
    (SOURCE, ["--standby", B, "--options", "max_connect=2"], "cannot-move", "trunking"),
])
def test_what_cannot_move_safely_is_refused_by_add_and_the_fstab_tool(root, source, flags, code,
                                                                      cause):
    status = 2 if code == "usage" else 1
    for result in (add(root, source, *flags, status=status),
                   run("pve-nfs-rdma-fstab", "fast", source, *flags, "--json", status=status).json):
        error = result["error"]
        assert error["code"] == code and cause in error["cause"] and error["remedy"]
    assert not (root / "etc/fstab").exists()


def test_a_review_finds_a_standby_that_was_made_unsafe_by_hand(root):
    add(root, SOURCE, "--standby", B)
    fstab = root / "etc/fstab"
    fstab.write_text(fstab.read_text().replace("vers=4.2", "vers=3"))
    findings = run("pve-nfs-rdma-fstab", "--check", fstab, "--json", status=1).json["findings"]
    assert [finding["code"] for finding in findings] == ["unsafe-standby"]


def test_a_review_explains_a_comma_between_standbys(root):
    add(root, SOURCE, "--standby", f"{B},{C}")
    fstab = root / "etc/fstab"
    fstab.write_text(fstab.read_text().replace("+", ","))
    finding, = run("pve-nfs-rdma-fstab", "--check", fstab, "--json").json["findings"]
    assert finding["code"] == "unknown-option" and "'+'" in finding["remedy"]


@pytest.mark.parametrize("words", [["--transport", "tcp"], ["--nfs-version", "3"], ["nas:/vm"]])
def test_a_change_that_the_standbys_forbid_says_how_to_drop_them(root, words):
    add(root, SOURCE, "--standby", B)
    assert "--standby ''" in add(root, *words, status=1)["error"]["remedy"]
    add(root, *words, "--standby", "")
    assert standbys(root) == [""]


def test_status_shows_what_the_keeper_reports_only_while_that_is_current(root):
    def states():
        report = run("pve-nfs-rdma", "status", "--root", root, "--json", status=None).json
        return [(item["address"], item["state"]) for item in report["storages"][0]["addresses"]]

    add(root, SOURCE, "--standby", B)
    unknown = [("192.0.2.1", "unknown"), (B, "unknown")]
    assert states() == unknown
    file = root / "run/pve-nfs-rdma/fast.failover"
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps({"addresses": [
        {"address": B, "state": "active", "in_use": True}, {"address": C, "state": "ready"},
        {"address": "192.0.2.1", "state": "down"}]}))
    assert states() == [("192.0.2.1", "down"), (B, "active")]
    os.utime(file, (1, 1))
    assert states() == unknown
