"""Measures scans and the pvesm shim on loopback, each beside what it is compared with."""
import contextlib
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from support.ganesha import ganesha
from support.hostile import Stalls
from support.network import private_network
from support.nfs_server import Export, NfsServer
from support.programs import BUILD, execute
from support.shim import with_proxmox

SHIM = BUILD / "pvesm"
SCAN = [BUILD / "pve-nfs-rdma", "scan"]


def milliseconds(argv, status):
    start = time.perf_counter()
    done = subprocess.run(argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    assert done.returncode == status, argv
    return 1000 * (time.perf_counter() - start)


def medians(commands, runs, status=0):
    """The commands take turns, so that a change of load meets them all."""
    rounds = [[milliseconds(argv, status) for argv in commands] for _ in range(runs)]
    return [statistics.median(times) for times in zip(*rounds)]


def show(title, figure, other_title, other, unit="ms"):
    print(f"{title}: {figure:.1f} {unit}; {other_title}: {other:.1f} {unit}; x{figure / other:.2f}",
          flush=True)


def against_showmount(folder):
    with ganesha(folder, "3, 4", "0, 1, 2"):
        showmount, shim, full = medians([["showmount", "--no-headers", "--exports", "127.0.0.1"],
                                         [SHIM, "scan", "nfs", "127.0.0.1"],
                                         [*SCAN, "127.0.0.1"]], 200)
    show("pvesm scan nfs", shim, "showmount", showmount)
    show("full scan", full, "showmount", showmount)


def passing_through():
    direct, through = medians([["/usr/sbin/pvesm", "status"], [SHIM, "status"]], 500)
    print(f"passing a command through adds {through - direct:.2f} ms to {direct:.2f} ms")


def silent_servers():
    with contextlib.ExitStack() as stack:
        addresses = [stack.enter_context(Stalls(address=f"127.0.0.{number}")).address
                     for number in range(1, 17)]
        one, sixteen = medians([[*SCAN, addresses[0]], [*SCAN, *addresses]], 1, status=1)
    show("16 silent servers", sixteen, "one", one)


def many_exports():
    def exports(count):
        return [Export(f"/tank/{number:05}", folders=()) for number in range(count)]

    def peak_mebibytes(argv, count):
        done = execute(["time", "-f", "%M", *argv])
        assert done.out.count("/tank/") == count and "note:" not in done.out
        return int(done.err) / 1024

    with NfsServer(exports(1000), "127.0.0.1"), NfsServer(exports(10000), "127.0.0.2"):
        for title, argv, runs in (("pvesm scan nfs", [SHIM, "scan", "nfs"], 15),
                                  ("full scan", [*SCAN, "--timeout", "120"], 7)):
            small, large = [*argv, "127.0.0.1"], [*argv, "127.0.0.2"]
            few, many = medians([small, large], runs)
            show(f"{title}, 10,000 exports", many, "1,000", few)
            show("  its largest process", peak_mebibytes(large, 10000), "1,000",
                 peak_mebibytes(small, 1000), "MiB")


def main():
    with tempfile.TemporaryDirectory() as folder, private_network():
        against_showmount(Path(folder))
        shutil.copy(shutil.which("true"), Path(folder, "pvesm"))
        subprocess.run([*with_proxmox(folder), sys.executable, __file__, "pass"], check=True)
        silent_servers()
        many_exports()


if __name__ == "__main__":
    passing_through() if sys.argv[1:] == ["pass"] else main()
