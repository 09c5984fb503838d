"""Runs real playbooks with the collection of this checkout."""
import json
import re
import shutil
from pathlib import Path

from support.image import CACHE
from support.programs import BUILD, TOP, execute

# One is Debian 12's and one is Debian 13's: see tests/packages/ansible.sh.
INSTALLATIONS = {"own": (Path("/usr/bin/python3"), Path("/")),
                 "other": (CACHE / "other-ansible/python3", CACHE / "other-ansible/root")}


def ansible_playbook(installation):
    python, root = INSTALLATIONS[installation]
    return [python, root / "usr/bin/ansible-playbook"]


def task(module, name, arguments, **more):
    return {f"pve_nfs_rdma.cluster.{module}": arguments, "register": name, **more}


def hosts_of(*nodes):
    """The inventory for nodes of the fast tier."""
    return {node.name: {"ansible_connection": "command", "ansible_user": "root",
                        "ansible_command_argv": node._enter("")[:-1]} for node in nodes}


class Controller:
    def __init__(self, folder, installation="own"):
        self.folder = folder
        self.program = ansible_playbook(installation)
        self.collection = folder / "ansible_collections/pve_nfs_rdma/cluster"
        shutil.copytree(TOP / "ansible", self.collection)
        self.environment = {
            "PATH": f"{BUILD}:/usr/sbin:/usr/bin", "HOME": str(folder), "LC_ALL": "C.UTF-8",
            "ANSIBLE_COLLECTIONS_PATH": str(folder), "ANSIBLE_PIPELINING": "1",
            "ANSIBLE_REMOTE_TEMP": "/tmp", "ANSIBLE_TIMEOUT": "60",
            "ANSIBLE_CONNECTION_PLUGINS": str(TOP / "tests/support/connection")}

    def play(self, hosts, play, *flags, status=0):
        """hosts maps each name to its variables. The result's `changed` is by host too."""
        (self.folder / "hosts.json").write_text(json.dumps({"pve": {
            "hosts": hosts, "vars": {"ansible_python_interpreter": "/usr/bin/python3"}}}))
        if not isinstance(play, str):
            (self.folder / "play.yml").write_text(
                json.dumps([{"hosts": "pve", "gather_facts": False, **play}]))
            play = "play.yml"
        done = execute([*self.program, "-i", "hosts.json", play, *flags], status, 600,
                       cwd=self.folder, env=self.environment)
        done.changed = {host: int(count) for host, count
                        in re.findall(r"^(\S+) +: ok=\d+ +changed=(\d+)", done.out, re.M)}
        return done

    def results_of(self, hosts, tasks, *flags):
        """The play's output, and what each task registered."""
        file = self.folder / "results.json"
        names = ", ".join(f"'{each['register']}': {each['register']}" for each in tasks)
        save = {"copy": {"content": "{{ {%s} | to_json }}" % names, "dest": str(file)},
                "check_mode": False, "diff": False, "vars": {"ansible_connection": "local"}}
        done = self.play(hosts, {"tasks": [*tasks, save]}, *flags)
        return done, json.loads(file.read_text())
