"""Runs calltrie and the compilers for the tests."""
import os
import shlex
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
PROGRAMS = ROOT / "tests" / "programs"
BUILD = Path(os.environ.get("CALLTRIE_BUILD", ROOT / "build"))
CALLTRIE = BUILD / "calltrie"
IN_SHELL = shlex.quote(str(CALLTRIE))
PRELOADS_THROUGH_PROC = bool(set(str(BUILD)) & set(" :$"))
SANITIZED = BUILD.name in ("sanitize", "races")
GCC_16 = os.environ.get("CALLTRIE_GCC_16")
needs_gcc_16 = pytest.mark.skipif(not GCC_16, reason="CALLTRIE_GCC_16 names no compiler")


def run(*command, status=0, timeout=120, **options):
    """Returns the finished process. `status` is the exit status that it must have, or None for any."""
    options.setdefault("stdin", None if "input" in options else subprocess.DEVNULL)
    done = subprocess.run([str(word) for word in command], capture_output=True, encoding="utf-8",
                          errors="backslashreplace", timeout=timeout, **options)
    assert "Sanitizer" not in done.stderr and "runtime error:" not in done.stderr, done.stderr
    assert status is None or done.returncode == status, f"{command} gave {done.returncode}:\n{done.stderr}"
    return done


def calltrie(*arguments, **options):
    return run(CALLTRIE, *arguments, **options)


def failure(*arguments, **options):
    """The message of a calltrie command that must fail in an orderly way."""
    done = calltrie(*arguments, status=None, **options)
    assert done.returncode > 0 and done.stderr.startswith("calltrie: "), (done.returncode, done.stderr)
    return done.stderr
