"""What the tests of scans and probes on loopback share."""
import pytest

from support.network import private_network
from support.programs import run

ALL_VERSIONS = ["3", "4.0", "4.1", "4.2"]


@pytest.fixture(autouse=True, name="network")
def network_fixture():
    """A test module that imports this runs each of its tests in a network of its own."""
    with private_network():
        yield


def scan(*arguments, status=0):
    """The entry of a scan of one address."""
    entry, = run("pve-nfs-rdma", "scan", "--json", *arguments, status=status).json["servers"]
    return entry


def summary(entry, *keys):
    return [tuple(export[key] for key in keys) for export in entry["exports"]]


def probe(source, version="any", options="", kind="share", milliseconds=10000):
    return run("probe-share", kind, source, version, options, milliseconds).json
