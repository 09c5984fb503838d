"""What release 0.1.0 offered and stored still holds. Additions are allowed."""
import re

import pytest
import yaml

from support.programs import BUILD, TOP
from support.promises import broken_promises, call, golden, restore

CALLS = golden("calls-0.1.json")
NAMES = golden("names-0.1.json")


@pytest.fixture
def node(tmp_path):
    restore(golden("stored-0.1.json"), tmp_path)
    restore(CALLS["node"], tmp_path)
    return tmp_path


@pytest.mark.parametrize("found, count", [
    ({"new": 1, "cause": "other words", "list": [{"id": 3}, {"id": 2, "new": 1}, {"id": 1}]}, 0),
    ({"cause": None, "list": [{"id": 1}, {"id": 2}]}, 1),
    ({"cause": "", "list": [{"id": True}, {"id": 3}]}, 2),
    ({"list": []}, 3),
])
def test_only_additions_and_new_wording_keep_a_promise(found, count):
    assert len(broken_promises({"cause": "words", "list": [{"id": 1}, {"id": 2}]}, found)) == count


@pytest.mark.parametrize("command", CALLS["calls"])
def test_exit_status_and_json(node, command):
    pinned = CALLS["calls"][command]
    done = call(command, node).expect(pinned["status"])
    if "result" in pinned:
        assert broken_promises(pinned["result"], done.json) == []


@pytest.mark.parametrize("command", NAMES["flags"])
def test_flags(command):
    offered = call(f"{command} --help", BUILD).out.replace(",", " ").split()
    assert set(NAMES["flags"][command].split()) - set(offered) == set()


def test_the_error_codes_and_the_actions_of_steps():
    """Most need a server to appear, so this looks at where they are defined."""
    codes = (TOP / "lib/base/codes.def").read_text()
    steps = "".join(file.read_text() for file in (TOP / "lib").rglob("*.c"))
    actions = re.findall(r'struct pnr_action \w+ = \{\s*"([\w-]+)"', steps)
    assert [code for code in NAMES["error codes"] if f'"{code}"' not in codes] == []
    assert set(NAMES["step actions"]) - set(actions) == set()


def test_the_ansible_options_and_results():
    """ansible-test's sanity checks hold the modules' code to this documentation."""
    def block(file, name):
        return yaml.safe_load(re.search(f'{name} = r?"""(.*?)"""', file.read_text(), re.S)[1])

    common = block(TOP / "ansible/plugins/doc_fragments/common.py", "DOCUMENTATION")["options"]
    found = {module.stem: {"options": common | block(module, "DOCUMENTATION")["options"],
                           "returns": block(module, "RETURN")}
             for module in (TOP / "ansible/plugins/modules").glob("*.py")}
    role = yaml.safe_load((TOP / "ansible/roles/node/meta/argument_specs.yml").read_text())
    found["node"] = role["argument_specs"]["main"]
    pinned = golden("ansible-0.1.json")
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


def test_remove_clears_what_a_keeper_left_in_an_outage(node):
    for name in ("var/lib/pve-nfs-rdma/fast", "etc/pve/nodes/pve1/qemu-server/100.conf"):
        (node / name).unlink()
    restore({"links": golden("running-0.1.json")["hung"]["links"]}, node)
    call("pve-nfs-rdma remove fast --root .", node).expect(0)
    assert [file.name for file in (node / "var/lib/pve-nfs-rdma").iterdir()] == ["isos"]
