"""Runs each C unit test, built with ASan and UBSan, in a scratch folder of its own."""
import subprocess

import pytest

from support.programs import BUILD

UNIT_TESTS = BUILD / "sanitized/unit-tests"


@pytest.mark.parametrize("name", subprocess.check_output([UNIT_TESTS], text=True).split())
def test_unit(name, tmp_path):
    done = subprocess.run([UNIT_TESTS, name], cwd=tmp_path, timeout=120)
    assert done.returncode == 0
