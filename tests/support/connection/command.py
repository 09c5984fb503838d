"""An Ansible connection to the nodes of the fast tier."""
import subprocess
from pathlib import Path
from shlex import quote

from ansible.plugins.connection import ConnectionBase

DOCUMENTATION = """
name: command
short_description: Reach a host through a command that takes a shell script as its last argument
description: See the short description.
options:
  argv:
    description: That command.
    type: list
    vars: [{name: ansible_command_argv}]
"""


class Connection(ConnectionBase):
    transport = "command"
    has_pipelining = True

    def _connect(self):
        return self

    def _run(self, script, data, **more):
        return subprocess.run([*self.get_option("argv"), script], input=data or b"",
                              capture_output=True, **more)

    def is_pipelining_enabled(self, wrap_async=False):
        return True

    def exec_command(self, cmd, in_data=None, sudoable=True):
        done = self._run(cmd, in_data)
        return done.returncode, done.stdout, done.stderr

    def put_file(self, in_path, out_path):
        self._run(f"cat >{quote(out_path)}", Path(in_path).read_bytes(), check=True)

    def fetch_file(self, in_path, out_path):
        Path(out_path).write_bytes(self._run(f"cat {quote(in_path)}", None, check=True).stdout)

    def close(self):
        pass
