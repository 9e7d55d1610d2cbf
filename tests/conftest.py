import signal

import pytest

from harness import PROGRAMS, run

# A shell starts a background job with SIGINT ignored, and the programs under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def work_in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    """build("name.c", "-O2", compiler="clang") compiles a file of tests/programs once, and returns the result."""
    built = {}

    def compile_once(source, *flags, compiler="gcc", name=None):
        key = (source, flags, compiler, name)
        if key not in built:
            drivers = {"gcc": ("gcc", "g++"), "clang": ("clang-19", "clang++-19")}[compiler]
            path = PROGRAMS / source
            output = tmp_path_factory.mktemp("built") / (name or path.stem)
            run(drivers[path.suffix == ".cc"], "-pthread", "-o", output, path, *flags)
            built[key] = output
        return built[key]

    return compile_once
