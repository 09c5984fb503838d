"""Ends every run with a plain count, in which a test that did not run has failed."""
import signal

import pytest

pytest.register_assert_rewrite("support")


def pytest_configure():
    """Programs under test would inherit what `&` or nohup ignores; a handler they do not."""
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def pytest_unconfigure(config):
    stats = config.pluginmanager.get_plugin("terminalreporter").stats
    failed = sum(len(stats.get(kind, [])) for kind in ("failed", "error", "skipped"))
    print(f"{len(stats.get('passed', []))} passed, {failed} failed")


def pytest_sessionfinish(session):
    if session.config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
