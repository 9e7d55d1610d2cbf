"""pgo from end to end: the compilers take its profiles, and act on them."""
import re
import subprocess

import pytest

from branching import PROBES
from harness import GCC_16, PROGRAMS, calltrie, failure, needs_gcc_16, run

SOURCE = PROGRAMS / "profiled.c"
ROUNDS = "100000"


def sections_of(assembly):
    """Where the compiler has put each function."""
    section, found = None, {}
    for line in assembly.splitlines():
        if match := re.match(r"\s+(?:\.section\s+(\.text[\w.]*)|(\.text)$)", line):
            section = match[1] or match[2]
        elif match := re.match(r"(?:_ZL\d+)?([a-z_]+)\S*:", line):
            found.setdefault(match[1], section)  # its cold part comes later
    return found


def follow_advice(done, compiler):
    """Compiles with the command that pgo printed."""
    name, *flags, dots = done.stderr.splitlines()[-1].split()[1:]
    assert compiler.startswith(name) and dots == "..."
    built = run(compiler, *flags, "-Werror", "-S", "-o", "-", SOURCE)
    assert built.stderr == ""
    return built.stdout


@pytest.mark.parametrize("compiler, flags, options", [
    ("clang", [PROBES], []), ("clang", [PROBES], ["--format=text"]), ("clang", [], []),
    ("clang", [], ["--format=binary"]), ("gcc", [], [])])
def test_compiler_acts_on_the_profile(build, compiler, flags, options):
    binary = build("profiled.c", "-O2", "-g", *flags, compiler=compiler)
    done = calltrie("pgo", "-F", "4000", *options, binary, ROUNDS)
    assert done.stdout == run(binary, ROUNDS).stdout
    assert (PROBES in done.stderr.splitlines()[0]) == (compiler == "clang" and not flags)
    sections = sections_of(follow_advice(done, {"clang": "clang-19", "gcc": "gcc"}[compiler]))
    assert sections["leaf"].startswith(".text.hot") and not sections["never"].startswith(".text.hot")


@needs_gcc_16
@pytest.mark.parametrize("flags", [[], ["-gsplit-dwarf"], ["-flto"]])
def test_gcc_16_acts_on_the_profile(flags):
    run(GCC_16, "-O2", "-g", "-pthread", *flags, "-o", "prog", SOURCE)
    calltrie("pgo", "-F", "4000", "./prog", ROUNDS)
    built = run(GCC_16, "-O2", "-g", "-fauto-profile=prog.afdo", "-Wauto-profile", "-S", "-o", "-", SOURCE)
    assert "extra callsites" not in built.stderr
    sections = sections_of(built.stdout)
    assert sections["leaf"].startswith(".text.hot") and not sections["never"].startswith(".text.hot")


@pytest.mark.parametrize("busy, idle, version", [("15.2.0", "16.1.0", 2), ("16.1.0", "12.2.0", 3)])
def test_the_busiest_code_decides_on_the_version_for_gcc(tmp_path, busy, idle, version):
    sources = {idle: "void spin(void); int main(void) { spin(); }",
               busy: "void spin(void) { for (volatile int n = 0; n < 300000000; n++) continue; }"}
    for release, source in sources.items():
        assembly = run("gcc", "-g", "-S", "-x", "c", "-o", "-", "-", input=source).stdout
        (tmp_path / f"{release}.s").write_text(re.sub(r'("GNU C\w+) [\d.]+', rf"\1 {release}", assembly))
    run("gcc", "-o", "prog", f"{idle}.s", f"{busy}.s")
    calltrie("pgo", "-F", "2000", "--keep", "kept", "./prog")
    calltrie("profgen", "--binary=prog", "kept", "--ignore-stack-samples", "--format=text", "-o", "text")
    calltrie("profgen", "--binary=prog", "--llvm-sample-profile=text", "--format=gcc", "-o", "converted")
    for name in "prog.afdo", "converted":
        assert (tmp_path / name).read_bytes()[:8] == b"adcg" + version.to_bytes(4, "little")


@pytest.mark.parametrize("flags", [["--use-md5"], ["--gen-cs-nested-profile=0"], ["--populate-profile-symbol-list"]])
def test_clang_takes_other_forms(build, flags):
    binary = build("profiled.c", "-O2", "-g", PROBES, compiler="clang")
    calltrie("pgo", "-F", "4000", "--keep", "kept", binary, ROUNDS)
    calltrie("profgen", "--binary", binary, "kept", "-o", "profile", *flags)
    built = run("clang-19", "-O2", "-g", PROBES, "-fprofile-sample-use=profile", "-Werror", "-S", "-o", "-", SOURCE)
    sections = sections_of(built.stdout)
    assert sections["leaf"].startswith(".text.hot") and sections["compare"].startswith(".text.hot")


def test_says_whether_the_samples_are_enough(build):
    binary = build("profiled.c", "-O2", "-g", PROBES, compiler="clang")
    assert "that is too few: run" in calltrie("pgo", binary, ROUNDS).stderr
    assert "that is enough" in calltrie("pgo", "-F", "4000", "--duration", "1", binary, "2000000000").stderr


def test_library(build, tmp_path):
    run("clang-19", "-O2", "-g", PROBES, "-DAS_LIBRARY", "-shared", "-fPIC", "-o", "libprofiled.so", SOURCE)
    run("gcc", "-x", "c", "-o", "host", "-", "-L.", "-lprofiled", f"-Wl,-rpath,{tmp_path}",
        input="int library_main(int, char **); int main(int n, char **words) { return library_main(n, words); }")
    calltrie("pgo", "--binary=libprofiled.so", "--format=text", "sh", "-c", f"./host {ROUNDS} 3", status=3)
    assert re.search(r"^library_main:[1-9]", (tmp_path / "libprofiled.so.prof").read_text(), re.M)


def test_running_process(build, tmp_path):
    binary = build("branches.c", "-O2", "-g", PROGRAMS / "branches.S")
    with subprocess.Popen([binary, "serves"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            process.stdout.readline()
            calltrie("pgo", "-p", process.pid, "--duration", "0.2", "--format=text", "-o", "profile")
            assert process.communicate(timeout=10)[0] == "done\n"
        finally:
            process.kill()
    assert re.search(r"^keeps_state:[1-9]", (tmp_path / "profile").read_text(), re.M)


def test_checks_come_before_the_run(build, tmp_path):
    binary = build("profiled.c", "-O2", "-g")
    (tmp_path / "script").write_text("#!/bin/sh\necho ran\n")
    (tmp_path / "script").chmod(0o755)
    for words, message in (([build("profiled.c", "-O2")], "compile it with -g"), (["./script"], "--binary names"),
                           (["-o", "no/such/folder", binary], "cannot write"), (["-o", binary, binary], "is an input")):
        done = calltrie("pgo", *words, "1", status=1)
        assert message in done.stderr and done.stdout == ""
    assert "-p PID" in failure("pgo")
    assert "more than zero" in failure("pgo", "--duration=0", binary, "1")


def test_callee_in_another_file_keeps_its_counts(tmp_path):
    (tmp_path / "callee.c").write_text("int next(int n) { return n & 1 ? 3 * n + 1 : n / 2; }")
    (tmp_path / "caller.c").write_text("""
        int next(int);
        __attribute__((noinline)) int steps(int n) { int count = 0; for (; n != 1; count++) n = next(n); return count; }
        int main(void) { int sum = 0; for (int n = 0; n < 500000; n++) sum += steps(n % 1000 + 1); return !sum; }""")
    run("clang-19", "-O2", "-g", PROBES, "-o", "prog", "caller.c", "callee.c")
    calltrie("pgo", "--format=text", "--keep", "kept", "./prog")
    usual = calltrie("profgen", "--binary=prog", "kept", "--format=text", "-o", "-").stdout
    ours = (tmp_path / "prog.prof").read_text()
    assert ": next:" in usual and ": next:" in ours
    assert "\nnext:" not in usual and "\nnext:" in ours
