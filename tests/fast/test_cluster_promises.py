"""The cluster's files outlive upgrades and scripts read its JSON, so their form is pinned."""
import json

from support.cluster import add_everywhere, definition, listed, settle, wait_for_sync
from support.fast import wait_for
from support.programs import BUILD
from support.promises import broken_promises, golden
from support.reports import ClusterRoot

CALLER = """
import ctypes as c
pnr = c.CDLL("/run/library.so")
pnr.pnr_result_json.restype = c.c_char_p
ctx, request, result = c.c_void_p(), c.c_void_p(), c.c_void_p()
error = c.create_string_buffer(1312)
assert pnr.pnr_ctx_new(None, c.byref(ctx)) == 0
assert pnr.pnr_request_new(b"fast", None, c.byref(request), error) == 0
assert pnr.pnr_request_set(request, b"options", b"noatime", error) == 0
assert pnr.pnr_set(ctx, request, 60, c.byref(result), error) == 0, error.raw
print("[", pnr.pnr_result_json(result).decode(), ",")
for name, status in (b"fats", -2), (b"fast", 0):
    ids = (c.c_char_p * 1)(name)
    assert pnr.pnr_list(ctx, ids, c.c_size_t(1), c.byref(result), error) == status
print(pnr.pnr_result_json(result).decode(), "]")
"""


def lasting(value):
    """Without the numbers that each run and each release changes, and with any words for people."""
    if isinstance(value, dict):
        return {key: type(item).__name__ if key in (
            "revision", "version", "detail", "differences", "exception", "before", "after")
            else lasting(item) for key, item in value.items()}
    return list(map(lasting, value)) if isinstance(value, list) else value


def test_the_files_and_the_library_s_results_are_as_pinned(cluster, export):
    one, two = cluster.members
    add_everywhere(cluster, "fast", export)
    two.pnr("add", "fast", "--boot-wait", "7")
    wait_for_sync(one, two, "applied")
    two.start_guest(100, "fast:100/disk.raw")
    next(mount for mount in export.mounts
         if mount.node is two and mount.is_mounted).space = lambda: (1 << 40, 0)
    one.run("cat >/run/library.so", input=(BUILD / "libpve-nfs-rdma.so.0").read_bytes())

    changed, _ = one.run("python3 -", input=CALLER.encode()).json
    wait_for(lambda: settle(one, two) or
             [row["state"] for row in listed(one).values()] == ["ok", "degraded"], 60)
    again, listing = one.run("python3 -", input=CALLER.encode()).json
    assert again == one.pnr("set", "fast", "--options", "noatime", "--json").json
    assert listing == one.pnr("list", "--json").json
    # The keepers' states settle only after the first set has returned.
    found = {"set": {**changed, "nodes": again["nodes"]}, "list": listing,
             "definition": definition(cluster),
             "report": json.loads(one.read("/etc/pve/nodes/pve2/pve-nfs-rdma.json"))}
    two.stop_guest(100)
    two.run("rm /etc/pve/nodes/pve2/qemu-server/100.conf")
    two.sshd.unreachable = True
    two.run("systemctl stop pve-nfs-rdma-sync")
    one.pnr("remove", "fast", "--all-nodes", status=None)
    found["removal"] = definition(cluster)
    assert broken_promises(lasting(golden("cluster.json")), lasting(found)) == []


def test_the_pinned_files_are_still_understood(tmp_path):
    pinned, root = golden("cluster.json"), ClusterRoot(tmp_path, 2, ["fast"])
    root.put_definition("fast", pinned["definition"])
    root.put_report("pve2", pinned["report"])
    found, (promised,) = root.pnr("list", "--json").json["storages"][0], pinned["list"]["storages"]
    assert broken_promises(promised["settings"], found["settings"]) == []
    assert broken_promises(lasting(promised["nodes"][1]), lasting(found["nodes"][1])) == []
    root.put_definition("fast", pinned["removal"])
    assert root.pnr("list", "--json").json["storages"][0]["definition"] == "removed"
