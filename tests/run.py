"""make test: runs everything side by side on two cores, and ends with one count of it all.

The lab mostly waits, or keeps one core busy. Its guests come first, since its tests are timed.
Other tests have deadlines too, so they yield to the guests but cannot starve. Work without a
deadline gets only the time that is left.
"""
import os
import re
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TESTS = Path(__file__).resolve().parent
YIELDING = ["nice", "-n", "5"]
IDLE = ["chrt", "--idle", "0"]
MAKE = ["make", "-s", "WERROR=1"]
PYTEST = [sys.executable, "-m", "pytest"]
HOST_PROCESSES = 3  # The fast tier mostly waits.
# The lab's test of an upgrade needs this package, and would leave the guests idle to build it.
BUILD_RELEASE = ("from support import lab, packages; "
                 "packages.released_package('0.2.0', lab.SUITE)")
COUNT = re.compile(r"(\d+) passed, (\d+) failed\n")  # from conftest.py
FAILURE = re.compile(r"E  |FAILED |ERROR |_+ test_|.*: error: ")


class Run:
    def __init__(self):
        self.passed = self.failed = 0
        self.failures = {}  # by step, the lines that tell why
        self._start = time.monotonic()
        self._lock = threading.Lock()

    def say(self, name, line):
        minutes, seconds = divmod(int(time.monotonic() - self._start), 60)
        with self._lock:
            print(f"{minutes:2}:{seconds:02} {name}: {line.rstrip()}", flush=True)

    def step(self, name, argv, passes=0):
        """Whether it succeeded. Without a count of its own, it adds `passes` or one failure."""
        passed, failed, reasons = passes, 0, []
        with subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                              stderr=subprocess.STDOUT, errors="replace") as process:
            for line in process.stdout:
                if count := COUNT.fullmatch(line):
                    passed, failed = map(int, count.groups())
                else:
                    self.say(name, line)
                    reasons += [line.rstrip()[:200]] if FAILURE.match(line) else []
        if process.returncode and not failed:
            passed, failed = passed - passes, 1
        self.say(name, "FAILED" if failed else "done")
        with self._lock:
            self.passed += passed
            self.failed += failed
            if failed:
                self.failures[name] = reasons
        return not failed

    def finish(self, *lanes):
        """Runs the lanes side by side, and returns the exit status."""
        with ThreadPoolExecutor(len(lanes)) as pool:
            list(pool.map(lambda lane: lane(self), lanes))
        for name, reasons in self.failures.items():
            print(f"Failed: {name}", *reasons[:12], sep="\n  ")
        print(f"{self.passed} passed, {self.failed} failed")
        return int(self.failed > 0)


def lab(run):
    """The tests of failover mostly wait for timeouts, so they go first, while the host is busy."""
    files = sorted(TESTS.glob("lab/test_*.py"))
    files.sort(key=lambda file: file.stem != "test_failover")
    if run.step("image", [*YIELDING, sys.executable, "-m", "support.lab"]):
        run.step("lab", [*PYTEST, "-v", "--durations=10", "-m", "not long", *files])


def host_steps():
    """Long ones come first, so that none is left to run alone. Size is a fair guess at length."""
    folders = {file.parent.name for file in TESTS.glob("*/test_*.py")} - {"lab", "fast"}
    fast = sorted(TESTS.glob("fast/test_*.py"), key=lambda file: -file.stat().st_size)
    for path in (*sorted(folders), *(f"fast/{file.name}" for file in fast)):
        yield path, [*YIELDING, *PYTEST, "-q", "-m", "not long", f"tests/{path}"]
    yield "first release", [*YIELDING, sys.executable, "-c", BUILD_RELEASE]


def host(run):
    if run.step("build", [*YIELDING, *MAKE, "-j2", "test-programs"]):
        with ThreadPoolExecutor(HOST_PROCESSES) as pool:
            list(pool.map(lambda step: run.step(*step), host_steps()))


def lint_and_fuzz(run):
    run.step("lint", [*IDLE, *MAKE, "lint"], passes=1)
    if run.step("fuzzers", [*IDLE, *MAKE, "fuzzers"]):
        run.step("fuzz", [*YIELDING, *MAKE, "fuzz"], passes=1)  # Its seconds are by the clock.


if __name__ == "__main__":
    os.environ["LAB_INSTALL"] = "unpack"  # The package is built anyway.
    sys.exit(Run().finish(lab, host, lint_and_fuzz))
