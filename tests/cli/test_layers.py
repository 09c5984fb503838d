"""The check of includes, which `make lint` runs, catches a job that reads the node itself."""
from pathlib import Path

import pytest

from lint.includes import complaints


@pytest.mark.parametrize("source", [
    "pnr_fstab_file_read(ctx, &file, err);",
    "pnr_config_load(ctx, &text, &config, err);",
    "pnr_guests_read(ctx, &guests, err);",
    "pnr_file_read(\n\tPNR_PATH(ctx, PNR_FSTAB_PATH), 1, &text);",
    'opendir(PNR_PATH(ctx, "/etc/pve/nodes"));',
    'fopen("/etc/fstab", "r");',
])
def test_only_the_node_reads_its_files(source):
    for job in ("lib/doctor/a.c", "lib/change/a.c", "cmd/pve-nfs-rdma/a.c", "hooks/guest/a.c"):
        assert list(complaints(Path(job), source))
    assert not list(complaints(Path("lib/node/a.c"), source))


def test_a_job_may_name_those_files():
    source = 'open(path); puts(PNR_FSTAB_PATH); glob("/etc/pve-nfs-rdma/*");'
    assert not list(complaints(Path("lib/doctor/a.c"), source))


def test_includes_point_down():
    assert list(complaints(Path("lib/node/a.c"), '#include "status/status.h"'))
    assert not list(complaints(Path("lib/status/a.c"), '#include "node/node.h"'))
