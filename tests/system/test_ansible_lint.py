"""Ansible's own checks of the collection, as far as they run without a network."""
from pathlib import Path

import pytest

from support.playbooks import INSTALLATIONS, Controller, ansible_playbook
from support.programs import TOP, execute, run

TOOLS = Path("/usr/lib/python3/dist-packages/ansible_test")
VALIDATOR = "_util/controller/sanity/validate-modules/validate.py"
MODULES = sorted(file.stem for file in (TOP / "ansible/plugins/modules").glob("*.py"))


@pytest.fixture
def controller(tmp_path):
    return Controller(tmp_path)


def inside(controller, *argv, **more):
    return execute(["unshare", "--net", *argv], cwd=controller.collection, timeout=300,
                   env=controller.environment, **more)


def test_ansible_lint(controller):
    inside(controller, "ansible-lint", "--offline")


def test_sanity(controller):
    """A test that has a requirements file would fetch its tools from PyPI."""
    names = inside(controller, "ansible-test", "sanity", "--list-tests").out.split()
    offline = [name for name in names if not list(TOOLS.rglob(f"*{name}.requirements.txt"))
               and not list(TOOLS.glob(f"_data/requirements/sanity.{name}.*"))]
    assert "compile" in offline
    inside(controller, "ansible-test", "sanity", "--local", *(f"--test={name}" for name in offline))


def test_documentation_matches_the_arguments(controller):
    """The sanity test validate-modules, of 2.14: that of 2.19 needs more libraries."""
    by_version = {execute([*ansible_playbook(name), "--version"]).out.split()[2][:4]: installation
                  for name, installation in INSTALLATIONS.items()}
    assert set(by_version) == {"2.14", "2.19"}
    python, root = by_version["2.14"]
    validator = root / TOOLS.relative_to("/") / VALIDATOR
    done = inside(controller, python, validator, "--format=json", "--arg-spec",
                  "--collection-version=0.2.0",
                  "--collection=ansible_collections/pve_nfs_rdma/cluster",
                  *(f"plugins/modules/{name}.py" for name in MODULES), status=None)
    assert [[error["code"] for error in report["errors"]] for report in done.json.values()] == [
        ["missing-gplv3-license"]] * len(MODULES)


def test_the_collection_builds_with_the_programs_version(controller):
    version = run("pve-nfs-rdma-stanza", "--version").out.split()[1]
    inside(controller, "ansible-galaxy", "collection", "build")
    assert (controller.collection / f"pve_nfs_rdma-cluster-{version}.tar.gz").exists()
