"""Presses Tab in a real bash and a real zsh."""
import itertools
import os
import pty
import re
import select
import subprocess
import termios

import pytest

from support.manual import PROGRAMS, flags_by_command
from support.programs import BUILD, TOP

# Each shell: how it starts, its set-up, and the keys that list the matches without choosing one.
SHELLS = {
    "bash": (["bash", "--norc", "-i"],
             "bind 'set completion-query-items 0'; bind 'set page-completions off'; "
             f"source {TOP}/completion/pve-nfs-rdma.bash", "\x1b?"),
    "zsh": (["zsh", "-f", "-i"],
            f"LISTMAX=1000; unsetopt always_last_prompt; fpath+={TOP}/completion; bindkey -e; "
            "autoload compinit; compinit -u -D", "\x04"),
}


class Shell:
    def __init__(self, name):
        argv, setup, self._list_keys = SHELLS[name]
        self._terminal, other_end = pty.openpty()
        termios.tcsetwinsize(other_end, (200, 400))
        self.process = subprocess.Popen(
            ["setsid", "--ctty", *argv], stdin=other_end, stdout=other_end, stderr=other_end,
            env={"PATH": f"{BUILD}:/usr/bin", "TERM": "vt100", "HISTFILE": ""})
        os.close(other_end)
        self._type(f"PS1='ready> '; {setup}\n")

    def _type(self, keys):
        """Returns what the terminal showed until the shell was ready again."""
        os.write(self._terminal, f"{keys}\x15echo DONE''!\n".encode())
        shown = b""
        while b"ready> " not in shown.partition(b"DONE!")[2]:
            assert select.select([self._terminal], [], [], 20)[0], shown
            shown += os.read(self._terminal, 65536)
        return re.sub(r"\x1b\[[\d?;]*\w", "", shown.decode())

    def offers(self, line):
        """The words listed for the end of the line, without zsh's descriptions."""
        shown = self._type(line + self._list_keys).split("\n")
        listing = itertools.takewhile(lambda row: "ready>" not in row, shown[1:])
        return set(re.findall(r"[\w-]+", " ".join(row.split(" -- ")[0] for row in listing)))


@pytest.fixture(scope="module", params=SHELLS)
def shell(request):
    started = Shell(request.param)
    yield started
    started.process.kill()
    started.process.wait()


@pytest.mark.parametrize("program", PROGRAMS)
def test_offers_every_command_and_flag(shell, program):
    for command, flags in flags_by_command(program).items():
        assert not command or command in shell.offers(f"{program} ")
        assert "--help" in flags and shell.offers(f"{program} {command} --") == flags


def test_offers_storages_and_values(shell, tmp_path):
    (tmp_path / "etc/pve").mkdir(parents=True)
    (tmp_path / "etc/fstab").write_text(
        "nas:/a /a nfs hard,x-pve-nfs-rdma.id=fast 0 0\nnas:/b /b nfs x-pve-nfs-rdma.id=slow\n"
        "#nas:/c /c nfs x-pve-nfs-rdma.id=gone\n")
    (tmp_path / "etc/pve/storage.cfg").write_text("dir: fast\n\tpath /a\n\nlvm: thin\n")
    (tmp_path / "etc/pve/pve-nfs-rdma").mkdir()
    for name in ("fast", "far"):
        (tmp_path / f"etc/pve/pve-nfs-rdma/{name}.json").touch()
    assert shell.offers(f"pve-nfs-rdma list --root {tmp_path} ") == {"far", "fast", "slow"}
    assert shell.offers(f"pve-nfs-rdma remove --root {tmp_path} ") == {"fast", "slow"}
    assert shell.offers(f"pve-nfs-rdma-stanza show --root {tmp_path} ") == {"fast", "thin"}
    assert shell.offers("pve-nfs-rdma-stanza set --type ") == {"dir", "nfs"}
    assert shell.offers("pve-nfs-rdma-stanza list --output-format=") == {"text", "json"}
    assert shell.offers("pve-nfs-rdma status --output-format ") == {
        "text", "json", "prometheus", "nagios"}
    assert shell.offers("pve-nfs-rdma shim ") == {"enable", "disable", "status"}
