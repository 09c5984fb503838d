"""Every test gets a fresh server and fresh nodes. README.md describes them."""
import pytest

from support.fast import installed_product, open_lab


@pytest.fixture(scope="session")
def product():
    """The directory into which `make install` has put the product."""
    with installed_product() as folder:
        yield folder


@pytest.fixture
def stopped_lab(product):
    """The server with the export /export/vm. No node runs until start()."""
    with open_lab(product) as opened:
        yield opened
        for node in opened.nodes:
            if node.is_on:
                print(f"The journal of {node.name}:\n{node.journal()}")


@pytest.fixture
def lab(stopped_lab):
    """The server and pve1."""
    stopped_lab.start([stopped_lab.pve1])
    return stopped_lab


@pytest.fixture
def cluster(stopped_lab):
    """The server, and pve1 and pve2 as a cluster."""
    stopped_lab.start([stopped_lab.pve1, stopped_lab.pve2])
    return stopped_lab


@pytest.fixture
def node(lab):
    return lab.pve1


@pytest.fixture
def export(stopped_lab):
    return stopped_lab.nas.exports["/export/vm"]
