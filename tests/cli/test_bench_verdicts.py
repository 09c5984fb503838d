"""What bench and tune conclude from figures: noise, ranks, advice, and the reference."""
import json
import os
import pty
import subprocess
from pathlib import Path

import pytest

from support.page import Page
from support.programs import BUILD, TOP, run

PINNED = TOP / "tests/golden/bench-format-1.json"


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def figures(*runs, **members):
    """The result of these runs' IOPS, as the first release saved it."""
    return {"iops": sorted(runs)[(len(runs) - 1) // 2], "iops_min": min(runs),
            "iops_max": max(runs), "iops_runs": runs, "mean_ms": 1, "credible": True,
            "grade": None, **members}


def save(jobs, name="a.json", kind="single", **members):
    """`jobs` has a list of figures for each job. The mounts have 1, 2, 4... connections."""
    results = next(iter(jobs.values()))
    mounts = [{"name": f"rdma-{1 << i}", "nconnect": 1 << i, "measured": True,
               "guests": {"count": 7, "assumption": "a guess"}} for i in range(len(results))]
    Path(name).write_text(json.dumps(json.loads(PINNED.read_text()) | {
        "kind": kind, "repeat": len(results[0]["iops_runs"]), "mounts": mounts, "warnings": [],
        "jobs": [{"name": job, "results": [item | {"mount": mount["name"]}
                                           for item, mount in zip(items, mounts)]}
                 for job, items in jobs.items()], **members}))
    return name


def load(path, *flags, **more):
    return run("pve-nfs-rdma", "bench", "--load", path, *flags, **more)


def words(path, *flags):
    """The text and the page, which must agree, each on one line."""
    text = load(path, "--report", "a.html", *flags).out
    return [" ".join(shown.split()) for shown in (text, Page("a.html").text)]


def says(path, phrase, *flags):
    in_text, on_page = (phrase in shown for shown in words(path, *flags))
    assert in_text == on_page
    return in_text


def first(result):
    return result["jobs"][0]["results"][0]


def codes(result):
    return [warning["code"] for warning in result["warnings"]]


def test_the_first_releases_noisy_result_gets_no_grade_and_no_tie():
    assert load(PINNED).out == (TOP / "tests/golden/bench-noisy.txt").read_text()
    page = words(PINNED)[1]
    assert "too noisy" in page and "good" not in page and "tie in" not in page
    result = load(PINNED, "--json").json
    assert first(result)["grade"] == "good" and first(result)["spread_percent"] == 483
    assert {job["outcome"] for job in result["jobs"]} == {"too-noisy"}


def test_judging_again_changes_nothing():
    once = load(PINNED, "--json", "--save", "again.json").json
    assert load("again.json", "--json").json == once


@pytest.mark.parametrize("runs, spread, noisy", [
    ([1000], None, False), ([900, 1000, 1100], 20, False), ([900, 1000, 1110], 21, True),
])
def test_a_wide_spread_is_too_noisy_for_a_grade_or_an_estimate(runs, spread, noisy):
    steady = figures(*[1000] * len(runs))
    path = save({"random-read": [figures(*runs, grade="fair")], "random-write": [steady]})
    result = load(path, "--json").json
    assert (first(result)["spread_percent"], first(result)["too_noisy"]) == (spread, noisy)
    assert result["mounts"][0]["guests"]["too_noisy"] == noisy == ("too-noisy" in codes(result))
    assert says(path, "fair") == says(path, "about 7") == (not noisy)
    assert says(path, "too noisy to judge (random-read); stop other load") == noisy
    assert says(path, "--repeat 3") == (spread is None)


@pytest.mark.parametrize("runtime, longer", [(1, 30), (60, 120), (86400, 86400)])
def test_the_remedy_is_a_longer_run_that_the_flag_accepts(runtime, longer):
    path = save({"mixed": [figures(1, 9)]}, runtime_seconds=runtime)
    assert load(path, "--json").json["warnings"][0]["text"].endswith(f"--runtime {longer}")


def test_guests_depend_only_on_the_job_that_they_come_from():
    path = save({"random-read": [figures(1, 9)], "random-write": [figures(1, 9)],
                 "virtual-machines": [figures(500, 501)]})
    assert says(path, "about 7")


@pytest.mark.parametrize("results, outcome, sentence", [
    ([figures(1000, 1010), figures(500, 510)], "win", "rdma-1 wins 1 job"),
    ([figures(9000, 12000), figures(500, 2000)], "win", "best, but noisy"),
    ([figures(1000, 1010)] * 3, "tie", "rdma-1, rdma-2 and rdma-4 tie in 1 job"),
    ([figures(1000, 1010)] * 2 + [figures(10, 100)], "tie", "rdma-1 and rdma-2 tie in 1 job"),
    ([figures(1000, 1010), figures(900, 12000)], "too-noisy", "too noisy to name a winner"),
    ([figures(1000, 13000), figures(990, 995)], "too-noisy", "too noisy to name a winner"),
    # Each is steady enough, but a gap of a quarter is no tie.
    ([figures(1000, 1180), figures(750, 880)], "too-noisy", "too noisy to judge (mixed)"),
    ([figures(1000, 1010), figures(5000, 5010, credible=False)], "not-credible", "no verdict"),
])
def test_a_tie_needs_steady_runs_and_a_win_a_lead_beyond_the_noise(results, outcome, sentence):
    path = save({"mixed": results}, kind="compare")
    [job] = load(path, "--json").json["jobs"]
    assert job["outcome"] == outcome and (job["winner"] is not None) == (outcome == "win")
    assert says(path, sentence)
    assert (" tie" in words(path)[0]) == (outcome == "tie")


@pytest.mark.parametrize("results, nconnect", [
    ([figures(1000, 1010), figures(2000, 2020), figures(2010, 2030)], 2),
    ([figures(100, 375), figures(2000, 2020), figures(2010, 2030)], 2),
    ([figures(1000, 3750), figures(2000, 2020), figures(2010, 2030)], None),
    ([figures(100, 101), figures(100, 101), figures(2000, 2600)], None),
    ([figures(750, 880), figures(1000, 1180), figures(100, 101)], None),
])
def test_no_advice_rests_on_noise(results, nconnect):
    path = save({"many-guests": results}, kind="tune", recommendation={"nconnect": 1})
    advice = load(path, "--json").json["recommendation"]
    assert advice["nconnect"] == nconnect
    assert advice["too_noisy"] == (nconnect is None) == bool(advice["remedy"])
    assert says(path, f"nconnect={nconnect}" if nconnect else "none: the figures are too noisy")


@pytest.mark.parametrize("then, now, finding", [
    ([1000, 1010], [970, 980], "no regression"),
    ([1000, 1010], [200, 1400], "too noisy to rule out a regression"),
    ([1000, 9000], [1000, 1010], "too noisy to rule out a regression"),
    ([1000, 1100], [850, 950], "too noisy to rule out a regression"),
    ([1000, 1010], [5000, 7000], "no regression"),
])
def test_noise_does_not_pass_for_no_regression(then, now, finding):
    flags = ["--baseline", save({"mixed": [figures(*then)]}, "old.json")]
    path = save({"mixed": [figures(*now)]})
    result = load(path, "--json", "--save", "both.json", *flags).json
    assert says(path, f"{finding} since", *flags) and not result["baseline"]["regression"]
    assert (result["baseline"]["too_noisy"] == first(result)["change"]["too_noisy"]
            == ("baseline-too-noisy" in codes(result)) == ("noisy" in finding))
    assert load("both.json").out == load(path).out


def test_a_loss_beyond_the_noise_is_a_regression_however_noisy():
    old = save({"mixed": [figures(1000, 1300)]}, "old.json")
    assert "-90% worse" in load(save({"mixed": [figures(100, 200)]}), "--baseline", old,
                                status=1).out


def test_a_baseline_of_one_run_is_noted():
    old = save({"mixed": [figures(1000)]}, "old.json")
    result = load(save({"mixed": [figures(1000, 1010)]}), "--baseline", old, "--json").json
    assert "baseline-one-run" in codes(result)


@pytest.mark.parametrize("job, item, slowdown, verdict, cell", [
    ("latency", figures(40, mean_ms=16.7), 33.4, "slower", "33x slower"),
    ("latency", figures(1300, mean_ms=0.75), 1.5, "meets", "as expected"),
    ("latency", figures(1200, mean_ms=0.8), 1.6, "slower", "1.6x slower"),
    ("latency", figures(40, 230, mean_ms=16.7), 33.4, "slower", "slower in all runs"),
    ("latency", figures(500, 3000, mean_ms=2), 4, "too-noisy", "too noisy"),
    ("latency", figures(9000, mean_ms=0.1, credible=False), 0.2, "not-credible", "not credible"),
    ("random-read", figures(16000), 2, "slower", "2.0x slower"),
    ("random-write", figures(64000), 0.5, "meets", "as expected"),
    # The sync is missing from fio's mean.
    ("sync-4k-1x1", figures(200, mean_ms=0.2), 10, "slower", "5.00 ms against about 0.50 ms"),
])
def test_results_are_compared_with_rdma_and_flash(job, item, slowdown, verdict, cell):
    path = save({job: [item]})
    reference = first(load(path, "--json").json)["reference"]
    assert (reference["slowdown"], reference["verdict"]) == (slowdown, verdict)
    assert says(path, cell)
    assert says(path, "is slower than RDMA and flash should be") == (verdict == "slower")
    assert says(path, "gives what RDMA and flash should") == (verdict == "meets")


@pytest.mark.parametrize("job", ["sequential", "sync-8k-1x1", "sync-4k-2x1", "from-the-future"])
def test_other_jobs_have_no_reference(job):
    path = save({job: [figures(10)]})
    assert first(load(path, "--json").json)["reference"] is None and not says(path, "VS FLASH")


def on_a_terminal(path):
    screen, terminal = pty.openpty()
    subprocess.run([BUILD / "pve-nfs-rdma", "bench", "--load", path], stdout=terminal, check=True,
                   env={"TERM": "xterm"}, timeout=60)
    os.write(terminal, b"\0")
    shown = b""
    while not shown.endswith(b"\0"):
        shown += os.read(screen, 65536)
    os.close(terminal)
    os.close(screen)
    return shown.decode()


@pytest.mark.parametrize("ms, grade, green", [
    (16.7, "good", False), (4, "outstanding", False), (0.4, "outstanding", True),
])
def test_a_grade_is_green_only_if_it_meets_the_reference(ms, grade, green):
    path = save({"latency": [figures(40, mean_ms=ms, grade=grade)]})
    load(path, "--report", "a.html")
    assert (f"class='green'>{grade}" in Path("a.html").read_text()) == green
    assert (f"32m{grade}" in on_a_terminal(path)) == green


def test_only_the_slower_jobs_are_called_slower():
    path = save({"latency": [figures(5000, mean_ms=0.2)], "random-write": [figures(900)]})
    assert says(path, "should be in random-write (900 IOPS against about 32,000 IOPS). If")


def test_labels_are_explained():
    page = words(PINNED)[1]
    assert "4x32" + "4 threads x 32 in flight" in page
    assert "4x32" + "stands for 4 threads that each keep 32 requests in flight" in page
    assert says(save({"sync-4k-2x4": [figures(10)]}), "from 2 threads that each keep up to 4")


@pytest.mark.parametrize("mounts", [[1], [{"guests": 1}], [{"guests": []}, "x"]])
def test_damaged_mounts_do_not_stop_the_verdicts(mounts):
    path = save({"latency": [figures(1e-300, 1e300)] * 2}, kind="tune", mounts=mounts)
    assert load(path, "--json", "--report", "a.html").json["recommendation"]["nconnect"] is None
