"""What bench and tune refuse, and what becomes of a saved result."""
import json
from pathlib import Path

import pytest

from support.page import Page
from support.programs import TOP, run

# Recorded in the lab. Later versions must go on reading it.
PINNED = TOP / "tests/golden/bench-format-1.json"


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def bench(*arguments, **more):
    return run("pve-nfs-rdma", "bench", *arguments, **more)


def save(name, iops=1000, noise=0, credible=True, **members):
    """The pinned result, with these figures for the first mount's second job."""
    result = json.loads(PINNED.read_text()) | members
    result["jobs"][1]["results"][0].update(iops=iops, iops_min=iops - noise, iops_max=iops + noise,
                                           credible=credible)
    Path(name).write_text(json.dumps(result))
    return name


def test_a_local_disk_is_refused_by_name():
    error = bench("/proc", "--json", status=1).json["error"]
    assert error["code"] == "not-nfs" and error["cause"].endswith("but on proc (proc)")


@pytest.mark.parametrize("arguments, status, cause", [
    (["bench"], 2, "TARGET or --load"),
    (["bench", ".", "--profile", "fast"], 2, "quick, vm or matrix"),
    (["bench", ".", "--jobs", "latency, mixed"], 2, "'mixed' as a job"),
    (["bench", ".", "--jobs", ","], 2, "choose from latency,"),
    (["bench", ".", "--size", "4"], 2, "from 16M"),
    (["bench", ".", "--size", "1,5G"], 2, "like 512M"),
    (["bench", ".", "--compare", "--repeat", "1"], 2, "--repeat"),
    (["bench", ".", "--report", "/dev/null"], 2, "not a plain file"),
    (["bench", ".", "--save", "absent/a.json"], 1, "absent/a.json"),
    (["bench", ".", "--baseline", PINNED], 1, "repeat its --profile and --compare"),
    (["bench", "--load", PINNED, "--size", "1G"], 2, "nothing is measured"),
    (["bench", "/proc", "--size", "1.5 GiB"], 1, "not on an NFS share"),
    (["tune", "/proc", "--apply"], 1, "not the ID of a storage"),
])
def test_refusals_come_before_any_work(arguments, status, cause):
    assert cause in run("pve-nfs-rdma", *arguments, status=status).err


def test_the_matrix_has_every_combination():
    error = bench(".", "--profile", "matrix", "--jobs", "", "--json", status=2).json["error"]
    names = (f"sync-{kib}k-{threads}x{depth}"
             for kib in (4, 8, 128) for threads in (1, 2, 4) for depth in (1, 2, 4))
    assert error["remedy"] == "choose from " + ",".join(names)


def holds(whole, part):
    """Whether `whole` is `part` with nothing but additions."""
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], part[key]) for key in part)
    if isinstance(part, list):
        return len(whole) >= len(part) and all(map(holds, whole, part))
    return whole == part


def test_the_first_format_is_still_read():
    assert holds(bench("--load", PINNED, "--json").json, json.loads(PINNED.read_text()))

    # The first release's facts and figures. Its verdicts were wrong for such noisy runs.
    facts, table, _ = (TOP / "tests/golden/bench.txt").read_text().split("\n\n")
    shown = bench("--load", PINNED).out
    assert shown.startswith(facts)
    assert all(row[:table.index("VERDICT")] in shown for row in table.splitlines())


@pytest.mark.parametrize("now, flags, verdict", [
    ({"iops": 910}, [], "same"),
    ({"iops": 890}, [], "worse"),
    ({"iops": 890}, ["--tolerance", "20"], "same"),
    ({"iops": 800, "noise": 150}, [], "same"),
    ({"iops": 1500}, [], "better"),
    ({"iops": 1500, "credible": False}, [], "unknown"),
])
def test_a_regression_is_a_loss_beyond_tolerance_and_noise(now, flags, verdict):
    failed = verdict in ("worse", "unknown")
    result = bench("--load", save("new.json", **now), "--baseline", save("old.json"), "--json",
                   *flags, status=int(failed)).json
    assert result["jobs"][1]["results"][0]["change"] == {
        "baseline_iops": 1000, "percent": (now["iops"] - 1000) / 10, "verdict": verdict,
        "too_noisy": "noise" in now}
    assert result["baseline"]["regression"] == failed == ("error" in result)


def test_a_regression_still_shows_and_saves_the_figures():
    shown = bench("--load", save("new.json", 500, size_bytes=1), "--baseline", save("old.json"),
                  "--save", "both.json", status=1)
    assert "-50% worse" in shown.out and "in the baseline" in shown.out
    assert "random-read over rdma" in shown.err
    assert bench("--load", "both.json").out == bench("--load", "new.json").out


def test_a_mount_that_is_gone_is_a_regression():
    result = json.loads(PINNED.read_text())
    del result["jobs"][0]["results"][0]
    Path("new.json").write_text(json.dumps(result))
    assert "rdma (not measured)" in bench("--load", "new.json", "--baseline", PINNED, status=1).err


@pytest.mark.parametrize("content, cause", [
    (b"", "empty"), (b'{"format": 1', "not a whole JSON"), (b'{"format": 2}', "format 2"),
    (b'{"error": {}}', "finished benchmark"), ("{}".encode("utf-16"), "UTF-16"),
    (b'{"format": 1, "mounts": [1], "warnings": [], "jobs": [{"results": [7]}]}', "in job 1"),
    (PINNED.read_bytes().replace(b"iops_min", b"other"), "iops_min"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_a_file_that_is_no_result_is_named(content, cause):
    Path("a.json").write_bytes(content)
    assert cause in bench("--load", "a.json", status=1).err


def test_a_result_saved_on_windows_is_read():
    Path("a.json").write_bytes(PINNED.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    assert bench("--load", "a.json").out == bench("--load", PINNED).out


def test_every_string_stays_text():
    markup = "'\"><script src=x>&lt;"

    def spoil(members):
        return {key: value + markup + "\x1b[2J" if isinstance(value, str) else value
                for key, value in members.items()}

    Path("a.json").write_text(json.dumps(json.loads(PINNED.read_text(), object_hook=spoil)))
    assert "\x1b" not in bench("--load", "a.json", "--report", "a.html").out
    page = Page("a.html")
    assert "/export/vm" + markup in page.text and "script" not in page.tags
    assert page.attributes == {"lang", "charset", "name", "content", "http-equiv", "class", "style"}
