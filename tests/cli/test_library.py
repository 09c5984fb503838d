"""The shared library, as a caller sees it."""
import ctypes
import json
import re

import pytest

from support.programs import BUILD, TOP, execute
from support.root import Root

LIBRARY = BUILD / "libpve-nfs-rdma.so.0"


class Error(ctypes.Structure):
    """The layout that was released."""
    _fields_ = [("code", ctypes.c_char * 32), ("what", ctypes.c_char * 256),
                ("cause", ctypes.c_char * 512), ("remedy", ctypes.c_char * 512)]


@pytest.fixture
def pnr():
    library = ctypes.CDLL(str(LIBRARY))
    library.pnr_result_json.restype = library.pnr_result_string.restype = ctypes.c_char_p
    return library


def test_it_exports_what_was_released_and_all_that_the_header_declares():
    listing = execute(["nm", "-D", "--defined-only", "--format=just-symbols", LIBRARY]).out
    exported = {name for name in listing.split() if "@" in name and name.startswith("pnr_")}
    header = (TOP / "lib/pve-nfs-rdma.h").read_text()
    declared = re.findall(r"^\w[\w ]* \*?(pnr_\w+)\(", header, re.M)
    assert {name.split("@")[0] for name in exported} == set(declared) - {"pnr_log_fn"}
    assert exported >= set((TOP / "tests/golden/symbols.txt").read_text().split())


def test_the_manual_s_example_builds_through_pkg_config_and_works(tmp_path):
    stage, root = tmp_path / "stage", Root(tmp_path / "root")
    execute(["make", "-s", "-C", TOP, f"DESTDIR={stage}", "install-library"], timeout=600)
    flags = execute(["env", f"PKG_CONFIG_LIBDIR={stage}/usr/lib/pkgconfig",
                     f"PKG_CONFIG_SYSROOT_DIR={stage}", "pkg-config", "--cflags", "--libs",
                     "pve-nfs-rdma"]).out.split()
    source = re.search(r"```c\n(.*?)```", (TOP / "docs/library.md").read_text(), re.S)[1]
    execute(["cc", "-std=c99", "-pedantic", "-Wall", "-Werror", "-o", tmp_path / "example", "-xc",
             "-", *flags], input=source.encode())
    example = ["env", f"LD_LIBRARY_PATH={stage}/usr/lib", tmp_path / "example", "fast"]
    assert "add the storage to Proxmox VE" in execute([*example, "nas:/vm", root.path]).out
    assert "\tcontent images,iso\n" in root.config.read_text()
    assert "SERVER:/EXPORT" in execute([*example, "nas", root.path], status=1).err


def test_status_and_remove_give_what_the_command_prints(pnr, tmp_path):
    root = Root(tmp_path)
    root.pnr("add", "fast", "nas:/vm")
    ctx, request, result, error = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p(), Error()
    answer = ctypes.byref(result), ctypes.byref(error)
    assert pnr.pnr_ctx_new(bytes(root.path), ctypes.byref(ctx)) == 0

    assert pnr.pnr_status(ctx, None, ctypes.c_size_t(0), *answer) == 0
    assert pnr.pnr_result_string(result, b"/storages/0/state") == b"unmounted"
    assert pnr.pnr_result_string(result, b"/storages/1/state") is None
    assert pnr.pnr_result_number(result, b"/storages/0/registered") == 1

    assert pnr.pnr_request_new(b"fast", None, ctypes.byref(request), answer[1]) == 0
    assert pnr.pnr_request_set(request, b"dry-run", b"1", answer[1]) == 0
    assert pnr.pnr_remove(ctx, request, *answer) == 0
    assert json.loads(pnr.pnr_result_json(result)) == \
        root.pnr("remove", "fast", "--dry-run", "--json").json

    assert pnr.pnr_request_set(request, b"dry-run", b"yes", answer[1]) < 0
    assert error.code == b"usage" and b'"1" or "0"' in error.remedy
    assert pnr.pnr_ctx_new(None, ctypes.byref(ctx)) == 0
    assert pnr.pnr_scan(ctx, (ctypes.c_char_p * 1)(b"not a name"), ctypes.c_size_t(1), *answer) < 0
    assert b"not a name" in error.what
