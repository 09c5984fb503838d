"""The stand-in for HA does what the real master and LRM were recorded to do."""
import json
import re

import pytest

from support.ha import Ha
from support.programs import TOP

RECORDED = TOP / "tests/recorded/ha"
EVENTS = re.compile(r"got crm command: .*|service '.*': state changed from '(?!request_start).*"
                    r"|starting service \S+$|service status .*|restart policy: .*", re.MULTILINE)


class Guests:
    def __init__(self):
        self.running, self.has_storage = set(), set()

    def is_running(self, name, vmid):
        return name in self.running

    def start(self, name, vmid):
        self.running |= {name} & self.has_storage
        return name in self.running

    def stop(self, name, vmid):
        self.running.remove(name)


def cluster(folder, names, vmid):
    for name in names:
        (folder / "nodes" / name / "qemu-server").mkdir(parents=True)
    (folder / f"nodes/pve1/qemu-server/{vmid}.conf").touch()
    ha = Ha(folder, names, Guests())
    ha.add(vmid, "pve1")
    return ha


def assert_goes_as(ha, recording):
    for _ in range(12):
        ha.run_master()
        ha.run_lrms()
    assert ha.log == EVENTS.findall((RECORDED / recording).read_text())


def test_a_relocation(tmp_path):
    ha = cluster(tmp_path, ["pve1", "pve2", "pve3"], 100)
    ha.guests.running, ha.guests.has_storage = {"pve1"}, {"pve2"}
    (tmp_path / "ha/crm_commands").write_text("relocate vm:100 pve2\n")
    assert_goes_as(ha, "relocate.log")


def test_the_way_into_the_error_state(tmp_path):
    assert_goes_as(cluster(tmp_path, ["pve1", "pve3"], 110), "server-down.log")


@pytest.mark.parametrize("file", ["ha/manager_status", "nodes/pve1/lrm_status"])
def test_its_files_hold_nothing_that_the_real_ones_lack(tmp_path, file):
    def is_part(part, whole):
        if isinstance(part, dict):
            return all(key in whole and is_part(part[key], whole[key]) for key in part)
        return part == whole or isinstance(part, int) and isinstance(whole, int)

    cluster(tmp_path, ["pve1", "pve2"], 100)
    assert is_part(json.loads((tmp_path / file).read_text()),
                   json.loads((RECORDED / file.split("/")[-1]).read_text()))
