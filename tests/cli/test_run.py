"""The last line and the exit status of `make test`."""
import pytest

from run import Run


@pytest.mark.parametrize("script, passes, last_line", [
    ("true", 1, "4 passed, 0 failed"),
    ("false", 1, "3 passed, 1 failed"),
    ("false", 0, "3 passed, 1 failed"),
    ("kill -KILL $$", 0, "3 passed, 1 failed"),
    ("echo 5 passed, 0 failed", 0, "8 passed, 0 failed"),
    ("echo 5 passed, 2 failed; exit 1", 0, "8 passed, 2 failed"),
    ("echo 5 passed, 0 failed; exit 2", 0, "8 passed, 1 failed"),
])
def test_every_step_is_counted_once(script, passes, last_line, capsys):
    status = Run().finish(lambda run: run.step("one", ["sh", "-c", script], passes),
                          lambda run: run.step("other", ["echo", "3 passed, 0 failed"]))
    lines = capsys.readouterr().out.splitlines()
    assert [line for line in lines if "passed" in line] == lines[-1:] == [last_line]
    assert status == (0 if last_line.endswith(" 0 failed") else 1)
