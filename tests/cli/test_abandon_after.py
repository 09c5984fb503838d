"""The setting --abandon-after. What it does is the business of test_ha.py in the other tiers."""
import pytest

from support.programs import run

SOURCE = "192.0.2.1:/export/vm"


def add(root, *words, status=0):
    (root / "etc").mkdir(exist_ok=True)
    return run("pve-nfs-rdma", "add", "fast", *words, "--root", root, "--no-register", "--json",
               status=status).json


def test_it_is_off_until_it_is_given_and_stays_until_it_is_0(tmp_path):
    for words, written in (([SOURCE], None), (["--abandon-after", "30"], "30"),
                           (["--nconnect", "2"], "30"), (["--abandon-after", "0"], None)):
        add(tmp_path, *words)
        options = (tmp_path / "etc/fstab").read_text().split()[3].split(",")
        assert dict(option.partition("=")[::2] for option in options).get(
            "x-pve-nfs-rdma.abandon-after") == written


@pytest.mark.parametrize("value", ["29", "86401", "-1", "1m", ""])
def test_a_value_out_of_range_is_refused(tmp_path, value):
    error = add(tmp_path, SOURCE, f"--abandon-after={value}", status=2)["error"]
    assert "from 30 to 86400" in error["cause"]


@pytest.mark.parametrize("words, cause", [
    (["--transport", "tcp"], "over TCP"),
    (["--transport", "prefer-rdma"], "over TCP"),
    (["--nfs-version", "3"], "NFS 3 or 4.0"),
    (["--nfs-version", "4.0"], "NFS 3 or 4.0"),
    (["--options", "soft", "--content", "iso"], "fail in an outage"),
    (["[fe80::1]:/export/vm"], "link-local"),
])
def test_it_is_refused_where_the_queue_cannot_be_discarded(tmp_path, words, cause):
    words = words if len(words) == 1 else (SOURCE, *words)
    error = add(tmp_path, *words, "--abandon-after", "60", status=1)["error"]
    assert error["code"] == "cannot-abandon" and cause in error["cause"]
