# SPDX-License-Identifier: MIT
"""Calls pve-nfs-rdma through its JSON interface."""

import json
from typing import Any, Callable

from ansible.module_utils.basic import AnsibleModule

NAME = "pve-nfs-rdma"
OLDEST = (0, 1)
COMMON_ARGUMENTS = {"timeout": {"type": "float"}}


def as_text(value: Any) -> str:
    if isinstance(value, dict):
        return ",".join(f"{key}={as_text(item)}" for key, item in value.items())
    if isinstance(value, list):
        return ",".join(map(as_text, value))
    return str(int(value) if isinstance(value, bool) else value)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def describe(failed: dict[str, Any]) -> str:
    """The error of a result, or of one node's part in it."""
    place = f"{failed['name']}: " if "name" in failed else ""
    return place + "{what}: {cause}; {remedy}".format(**failed["error"]).removesuffix("; ")


class ListModule(AnsibleModule):  # type: ignore[misc]
    """Takes "a, b" for a list. Ansible would keep the space, and then check " b" as a choice."""

    def _load_params(self) -> None:
        super()._load_params()
        for name, value in self.params.items():
            if isinstance(value, str) and self.argument_spec.get(name, {}).get("type") == "list":
                self.params[name] = ",".join(item.strip() for item in value.split(","))


class Program:
    """It may be missing only in check mode, where an earlier task would have installed it."""

    def __init__(self, module: AnsibleModule) -> None:
        self.module = module
        self.path = module.get_bin_path(NAME)
        if self.path:
            self._check_version()
        elif module.check_mode:
            module.warn(f"{NAME} is not installed yet, so this result is a guess")
        else:
            module.fail_json(msg=f"{NAME} is not installed; the role pve_nfs_rdma.cluster.node "
                                 "installs it")

    def _check_version(self) -> None:
        version = self.module.run_command([self.path, "--version"], check_rc=True)[1].split()[-1]
        if tuple(int(part) for part in version.split(".")[:2]) < OLDEST:
            self.module.fail_json(msg=f"{NAME} {version} is too old for this collection")

    def flags(self, *names: str) -> list[str]:
        """The flags for those of the module's arguments that were given."""
        return [f"{flag(name)}={as_text(self.module.params[name])}"
                for name in names if self.module.params[name] is not None]

    def switches(self, *names: str) -> list[str]:
        """The same for arguments that are true or false, and whose flags take no value."""
        return [flag(name) for name in names if self.module.params[name]]

    def call(self, command: str, flags: list[str], arguments: list[str],
             may_fail: Callable[[dict[str, Any]], bool] = lambda node: False) -> dict[str, Any]:
        """
        Returns the program's result, or fails the task with its error. The error of a node for
        which may_fail() holds is only a warning.
        """
        status, output, errors = self.module.run_command(
            [self.path, command, "--json", *self.flags("timeout"), *flags, "--", *arguments],
            expand_user_and_vars=False)
        try:
            result: dict[str, Any] = json.loads(output)
        except ValueError:
            self.module.fail_json(msg=f"{NAME} gave no result", rc=status, stderr=errors)
        nodes = result.get("nodes", [])
        for part in (result, *(node.get("result") or {} for node in nodes)):
            for warning in part.pop("warnings", []):
                self.module.warn(warning)
        failures = [describe(result)] if result.get("error") else []
        for node in (node for node in nodes if node.get("error")):
            report = self.module.warn if may_fail(node) else failures.append
            report(describe(node))
        if failures:
            self.module.fail_json(msg="\n".join(failures), rc=status, **result)
        return result
