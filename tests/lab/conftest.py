"""Every lab test gets fresh guests."""
import pytest

from support.lab import open_lab


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    """Adds the guests' logs to a failure, since the guests are gone before anyone reads it."""
    report = (yield).get_result()
    lab = item.funcargs.get("guests")
    if report.failed and lab:
        report.sections += [(f"The journal of {guest.name}", guest.last_log())
                            for guest in (lab.nas, *lab.nodes)]


@pytest.fixture(scope="session")
def guests():
    with open_lab() as opened:
        yield opened


@pytest.fixture
def stopped_lab(guests):
    yield guests
    guests.stop()


@pytest.fixture
def lab(stopped_lab):
    """The server, and pve1 with the product installed."""
    stopped_lab.start([stopped_lab.pve1])
    return stopped_lab


@pytest.fixture
def cluster(stopped_lab):
    """The server and two nodes, with the product installed and /etc/pve shared."""
    stopped_lab.start([stopped_lab.pve1, stopped_lab.pve2])
    stopped_lab.form_cluster()
    return stopped_lab


@pytest.fixture
def bare_cluster(stopped_lab):
    """The same without the product."""
    stopped_lab.start([stopped_lab.pve1, stopped_lab.pve2], product=False)
    stopped_lab.form_cluster()
    return stopped_lab
