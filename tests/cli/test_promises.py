"""What the releases offered and stored still holds. Additions are allowed."""
import pytest

from support.promises import (ansible_interfaces, broken_promises, call, given_names, golden,
                              offered_flags, pinned_node, restore)

CALLS = [(release, command) for release in ("0.1", "0.2", "0.3")
         for command in golden(f"calls-{release}.json")["calls"]]
NAMES = golden("names-0.3.json")


@pytest.fixture
def node(tmp_path):
    return pinned_node("0.1", tmp_path)


@pytest.mark.parametrize("found, count", [
    ({"new": 1, "cause": "other words", "list": [{"id": 3}, {"id": 2, "new": 1}, {"id": 1}]}, 0),
    ({"cause": None, "list": [{"id": 1}, {"id": 2}]}, 1),
    ({"cause": "", "list": [{"id": True}, {"id": 3}]}, 2),
    ({"list": []}, 3),
])
def test_only_additions_and_new_wording_keep_a_promise(found, count):
    assert len(broken_promises({"cause": "words", "list": [{"id": 1}, {"id": 2}]}, found)) == count


@pytest.mark.parametrize("release, command", CALLS)
def test_exit_status_and_json(tmp_path, release, command):
    pinned = golden(f"calls-{release}.json")["calls"][command]
    done = call(command, pinned_node(release, tmp_path)).expect(pinned["status"])
    if "result" in pinned:
        assert broken_promises(pinned["result"], done.json) == []


@pytest.mark.parametrize("command", NAMES["flags"])
def test_flags(command):
    assert set(NAMES["flags"][command].split()) - set(offered_flags(command)) == set()


def test_the_error_codes_the_faults_and_the_actions_of_steps():
    assert set(NAMES["error codes"]) - set(given_names()["codes"]) == set()
    assert set(NAMES["faults"]) - set(given_names()["faults"]) == set()
    assert set(NAMES["step actions"]) - set(given_names()["actions"]) == set()


def test_the_ansible_options_and_results():
    pinned, found = golden("ansible-0.3.json"), ansible_interfaces()
    assert broken_promises(pinned, found) == []
    assert [option for name in pinned for option, spec in found[name]["options"].items()
            if spec.get("required") and not pinned[name]["options"].get(option, {}).get("required")
            ] == []


def test_the_snippet_and_the_shim_link_are_still_ours(node):
    stored = golden("hooks-0.1.json")
    restore(stored, node)
    (snippet,), (link,) = stored["files"], stored["links"]
    call("pve-nfs-rdma hook install --root . --wait 7", node).expect(0)
    assert (node / snippet).read_text() != stored["files"][snippet]
    assert call("pve-nfs-rdma shim disable --root . --json", node).json["changed"]
    assert not (node / link).is_symlink()


def test_an_adoption_that_another_node_began_keeps_its_flags(tmp_path):
    node = pinned_node("0.3", tmp_path)
    (node / "etc/fstab").write_text("192.0.2.1:/export/old /mnt/old nfs proto=tcp,vers=4.1 0 0\n")
    call("pve-nfs-rdma add old --adopt --root .", node).expect(0)
    assert "proto=tcp,vers=4.1,hard,noatime," in (node / "etc/fstab").read_text()


def test_remove_clears_what_a_keeper_left_in_an_outage(node):
    for name in ("var/lib/pve-nfs-rdma/fast", "etc/pve/nodes/pve1/qemu-server/100.conf"):
        (node / name).unlink()
    restore({"links": golden("running-0.1.json")["hung"]["links"]}, node)
    call("pve-nfs-rdma remove fast --root .", node).expect(0)
    assert [file.name for file in (node / "var/lib/pve-nfs-rdma").iterdir()] == ["isos"]
