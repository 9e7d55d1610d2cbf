"""Runs each C test program of tests/unit."""
import pytest

from harness import BUILD, ROOT, run


@pytest.mark.parametrize("name", sorted(path.stem for path in (ROOT / "tests" / "unit").glob("test_*.c")))
def test_unit(name):
    done = run(BUILD / "unit" / name)
    assert "PASSED" in done.stdout + done.stderr
