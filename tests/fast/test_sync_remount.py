"""Sync remounts an idle share, and only for as long as that is still due."""
from support.cluster import SYNC, add_everywhere, set_, settle

LOCK = "/run/pve-nfs-rdma/.lock"


def test_sync_looks_again_once_it_has_the_lock(cluster, export):
    one, two = cluster.members
    add_everywhere(cluster, "fast", export)
    two.start_guest(100, "fast:100/disk.raw")
    set_(one, "fast", "--options", "noatime")
    two.run(f"systemd-run -q -u holder flock {LOCK} sleep infinity")
    two.wait_until(f"! flock -n {LOCK} true")
    two.stop_guest(100)
    two.wait_until(f"journalctl -u {SYNC} | grep 'waiting for another add or remove'")
    two.start_guest(101, "fast:101/disk.raw")
    mounts = len(export.mounts)
    two.run("systemctl stop holder")
    settle(two)
    assert len(export.mounts) == mounts and two.is_guarded("fast")

    two.stop_guest(101)
    settle(two)
    assert len(export.mounts) == mounts + 1
