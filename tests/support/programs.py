"""Runs the programs that were built."""
import json
import subprocess
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
BUILD = TOP / "build"


class Result:
    """What a command did: its exit status, and its two streams as text."""

    def __init__(self, done):
        self.status = done.returncode
        self.out = done.stdout.decode(errors="surrogateescape")
        self.err = done.stderr.decode(errors="surrogateescape")
        self._command = done.args

    @property
    def json(self):
        return json.loads(self.out)

    def expect(self, status):
        """Asserts the exit status, unless that is None."""
        assert status in (None, self.status), f"expected status {status}: {self!r}"
        return self

    def __repr__(self):
        command = self._command[-1] if self._command[0] == "ssh" else self._command
        return f"{command} gave {self.status}\nstdout: {self.out}\nstderr: {self.err}"


def execute(argv, status=0, timeout=120, **more):
    if "input" not in more:
        more.setdefault("stdin", subprocess.DEVNULL)
    argv = [word if isinstance(word, bytes) else str(word) for word in argv]
    return Result(subprocess.run(argv, capture_output=True, timeout=timeout, **more)).expect(status)


def run(program, *arguments, **more):
    """Runs one of our programs from build/."""
    return execute([BUILD / program, *arguments], **more)
