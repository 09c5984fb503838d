"""Ansible's own checks of the collection, as far as they run without a network."""
from pathlib import Path

import pytest

from support.playbooks import PLAYBOOK_PROGRAMS, Controller
from support.programs import execute, run

TOOLS = Path("/usr/lib/python3/dist-packages/ansible_test")
MODULES = ("scan_info", "status_info", "storage")


@pytest.fixture
def controller(tmp_path):
    return Controller(tmp_path)


def inside(controller, *argv, **more):
    return execute(["unshare", "--net", *argv], cwd=controller.collection, timeout=300,
                   env=controller.environment, **more)


def test_both_ends_of_the_supported_range_are_at_hand():
    assert {execute([program, "--version"]).out.split()[2][:4]
            for program in PLAYBOOK_PROGRAMS.values()} == {"2.14", "2.19"}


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
    """The sanity test validate-modules, run with Debian's libraries."""
    validator = TOOLS / "_util/controller/sanity/validate-modules/validate.py"
    done = inside(controller, "python3", validator, "--format=json", "--arg-spec",
                  "--collection-version=0.1.0",
                  "--collection=ansible_collections/pve_nfs_rdma/cluster",
                  *(f"plugins/modules/{name}.py" for name in MODULES), status=None)
    assert [[error["code"] for error in report["errors"]] for report in done.json.values()] == [
        ["missing-gplv3-license"]] * len(MODULES)


def test_the_collection_builds_with_the_programs_version(controller):
    version = run("pve-nfs-rdma-stanza", "--version").out.split()[1]
    inside(controller, "ansible-galaxy", "collection", "build")
    assert (controller.collection / f"pve_nfs_rdma-cluster-{version}.tar.gz").exists()
