"""calltrie beside llvm-xray: on LLVM's own test data, and on logs and programs that clang makes now."""
import csv
import json
import os
import re
from pathlib import Path

import pytest

from harness import PROGRAMS, calltrie, failure, run
from xray_logs import account_rows, stacks_in

PEER = "llvm-xray-19"
CORPUS = Path(os.environ.get("CALLTRIE_CORPUS", "/nonexistent")) / "xray"
CASES = list(csv.reader((CORPUS / "cases.tsv").open(), delimiter="\t"))[1:] if CORPUS.is_dir() else []
FLAGS = ("-O2", "-g", "-fxray-instrument")


def unordered(text, separator):
    return sorted(part.strip("\n,") for part in re.split(separator, text))


# The cases in which calltrie differs on purpose, and what must be equal instead.
DIFFERENCES = {
    # llvm-xray shows 38 ns as zero.
    "account-simple-case": lambda text: text.replace("3.806e-08", " 0.000000"),
    # The rest follow the order of a hash table, or break ties by it.
    "convert-fdr-to-traceevent": lambda text: (text.split("stackFrames")[0], json.loads(text)),
    "stack-keep-going-2": lambda text: (text.split("leaf count")[0], unordered(text, "\n\n")),
    "stack-multithread-1": lambda text: [unordered(thread, "\n\n") for thread in unordered(text, "Thread ")],
}


@pytest.mark.skipif(not CASES, reason="CALLTRIE_CORPUS does not name the public test data")
@pytest.mark.parametrize("name, arguments, status", CASES, ids=[case[0] for case in CASES])
def test_corpus(name, arguments, status, tmp_path):
    ours = calltrie(*arguments.format(out=tmp_path / "ours").split(), status=int(status), cwd=CORPUS).stdout
    # Without -d, llvm-xray drops an exit that skips a frame, and with it two calls.
    arguments += " -d" if name == "account-keep-going" else ""
    theirs = run(PEER, *arguments.format(out=tmp_path / "theirs").split(), status=int(status), cwd=CORPUS).stdout
    comparable = DIFFERENCES.get(name, str)
    assert comparable(ours) == comparable(theirs)
    if "{out}" in arguments:
        assert (tmp_path / "ours").read_bytes() == (tmp_path / "theirs").read_bytes()


@pytest.fixture
def program(build):
    return build("xray_work.cc", *FLAGS, compiler="clang")


def record(program, mode, rounds=300, threads=3, buffers=100):
    options = {"XRAY_OPTIONS": "xray_logfile_base=xray-log.", "XRAY_BASIC_OPTIONS": "func_duration_threshold_us=0"}
    if mode == "basic":
        options["XRAY_OPTIONS"] += " patch_premain=true xray_mode=xray-basic"
    flight = ["fdr", f"func_duration_threshold_us=0:buffer_size=4096:buffer_max={buffers}"] if mode == "fdr" else []
    run(program, rounds, threads, *flight, env=options)
    [log] = Path().glob("xray-log.*")
    return log


def sorted_by_peer(log):
    """Unsorted, llvm-xray's account refuses a log in which the first thread to write was not the first to start."""
    text = run(PEER, "convert", "-f", "yaml", log).stdout
    Path("sorted.yaml").write_text(re.sub(r"version: +\d", "version: 1", text))
    return "sorted.yaml"


@pytest.mark.parametrize("mode", ["basic", "fdr"])
def test_fresh_account(program, mode):
    log = record(program, mode)
    for flags in [], ["--recursive-calls-only"]:
        ours = calltrie("account", "-f=csv", "-m", program, log, *flags).stdout
        theirs = run(PEER, "account", "-d", "-f=csv", "-m", program, sorted_by_peer(log), *flags).stdout
        assert account_rows(ours) == account_rows(theirs) != {}
        assert [row[9] for row in csv.reader(ours.splitlines())] == [row[9] for row in csv.reader(theirs.splitlines())]
    line = (PROGRAMS / "xray_work.cc").read_text().splitlines().index("TRACED int fibonacci(int n)") + 1
    assert f'"xray_work.cc:{line}:0","work::fibonacci(int)"' in ours


@pytest.mark.parametrize("mode", ["basic", "fdr"])
def test_fresh_stack(program, mode):
    log = record(program, mode, threads=1)
    ours, theirs = calltrie("stack", "-m", program, log).stdout, run(PEER, "stack", "-m", program, log).stdout
    assert ours.split("by leaf count")[0] == theirs.split("by leaf count")[0]
    assert len(stacks_in(ours)) == len(stacks_in(theirs)) > 10
    flame = ["stack", "-m", program, log, "--all-stacks", "--stack-format=flame", "--aggregation-type=count"]
    assert unordered(calltrie(*flame).stdout, "\n") == unordered(run(PEER, *flame).stdout, "\n")


@pytest.mark.parametrize("mode", ["basic", "fdr"])
def test_fresh_convert(program, mode):
    log = record(program, mode, rounds=60)

    def calls(text):
        return [line for line in text.splitlines() if "-event" not in line]

    for flags in ["-f", "yaml"], ["-f", "yaml", "-y"], ["-f", "yaml", "-y", "--no-demangle"]:
        command = ["convert", "-m", program, log, *flags]
        ours, theirs = calls(calltrie(*command).stdout), calls(run(PEER, *command).stdout)
        assert ours == theirs if mode == "basic" else sorted(ours) == sorted(theirs)
    command = ["convert", "-m", program, log, "-y", "-f", "trace_event"]
    ours, theirs = (json.loads(done.stdout)["traceEvents"] for done in (calltrie(*command), run(PEER, *command)))
    assert sorted([*event.values()][:5] for event in ours) == sorted([*event.values()][:5] for event in theirs)
    calltrie("convert", log, "-o", "raw")
    assert Path("raw").stat().st_mode & 0o777 == 0o600
    assert (account_rows(run(PEER, "account", "-d", "-f=csv", "raw").stdout)
            == account_rows(calltrie("account", "-f=csv", log).stdout))


def test_yaml_of_either_tool_is_read_back(program):
    log = record(program, "fdr")
    expected = calltrie("account", "-f=csv", log).stdout
    run(PEER, "convert", "-f", "yaml", log, "-o", "theirs")
    calltrie("convert", "-f", "yaml", log, "-o", "ours")
    assert calltrie("account", "-f=csv", "theirs").stdout == calltrie("account", "-f=csv", "ours").stdout == expected
    assert Path("ours").read_text().count(r'''data: !bytes "it's\n\xFF"''') == 3
    assert calltrie("convert", "-f", "yaml", "ours").stdout == Path("ours").read_text()


def test_wrapped_flight_recorder_needs_no_flag(program):
    log = record(program, "fdr", rounds=5000, threads=1, buffers=4)
    done = calltrie("replay", "-m", program, "-F", "work::with_argument", log)
    arguments = [int(value) for value in re.findall(r"with_argument\((\d+)\)", done.stdout)]
    assert arguments == list(range(arguments[0], 5000)) and arguments[0] > 4000 and not done.stderr


def test_filters_and_other_commands(program):
    log = record(program, "basic", rounds=6, threads=1)
    lines = calltrie("replay", "-f", "none", "-C", "work::thrower", "-m", program, log).stdout.splitlines()
    assert lines == ["work::worker() {", "  work::catcher() {", "    work::thrower(); /* exit inferred */",
                     "  } /* work::catcher */", "} /* work::worker */"]
    assert re.search(r" 6  work::tail\n", calltrie("report", "-m", program, "-L", "xray_work.cc", log).stdout)
    assert "(6) work::with_argument\n" in calltrie("graph", "--instr_map", program, log, "work::with_argument").stdout
    assert "XRay basic mode, version 3" in calltrie("info", log).stdout
    calltrie("extract", "-s", program, "-o", "map.yaml")
    assert calltrie("stack", "-m", "map.yaml", log).stdout == calltrie("stack", "-m", program, log).stdout


@pytest.mark.parametrize("flags", [(), ("-no-pie",), ("-fuse-ld=lld",), ("-s",)])
def test_extract(build, flags):
    program = build("xray_work.cc", *FLAGS, *flags, compiler="clang")
    for options in [], ["-s"], ["-s", "--no-demangle"], ["-s", "--no-demangle", "--demangle"]:
        assert calltrie("extract", program, *options).stdout == run(PEER, "extract", program, *options).stdout


SMALL_SOURCE = "void other(void); int first(int x) { return x + 1; } void second(void) { other(); other(); }"


@pytest.mark.parametrize("target", ["aarch64-linux-gnu", "armv7-linux-gnueabihf", "powerpc64le-linux-gnu",
                                    "mips-linux-gnu", "x86_64-linux-gnu"])
def test_extract_for_other_machines(target):
    Path("small.c").write_text(SMALL_SOURCE)
    run("clang-19", f"--target={target}", "-O1", "-fPIC", "-ffunction-sections", "-fxray-instrument",
        "-fxray-instruction-threshold=1", "-c", "small.c")
    run("ld.lld-19", "-shared", "-z", "notext", "small.o", "-o", "small.so")
    addresses = {line.split()[2]: int(line.split()[0], 16) for line in run("llvm-nm-19", "small.so").stdout.splitlines()
                 if " T " in line}
    pattern = r"id: (\d), address: \w+, function: (\w+), kind: function-enter, .*function-name: (\w+)"
    for file, first, second in ("small.so", addresses["first"], addresses["second"]), ("small.o", 0, 0):
        entries = re.findall(pattern, calltrie("extract", "-s", file).stdout)
        assert entries == [("1", f"0x{first:X}", "first"), ("2", f"0x{second:X}", "second")]
    if not target.startswith("mips"):
        assert calltrie("extract", "small.so").stdout == run(PEER, "extract", "small.so").stdout


def test_extract_of_absolute_addresses_and_typed_events():
    """Before version 2 of the sleds, those of a position-independent program were filled in by the loader."""
    Path("old.s").write_text('''.text
        .type one,@function; one: nop; 1: ret; .size one, 2
        .section xray_instr_map,"aw"
        .quad one, one; .byte 0, 1, 0; .zero 13
        .quad 1b, one; .byte 5, 0, 1; .zero 13\n''')
    run("clang-19", "-shared", "-nostdlib", "-fuse-ld=lld", "old.s", "-o", "old.so")
    [address] = [int(line[:16], 16) for line in run("nm", "old.so").stdout.splitlines() if line.endswith(" one")]
    assert calltrie("extract", "-s", "old.so").stdout.splitlines()[1:3] == [
        f"- {{ id: 1, address: 0x{address:X}, function: 0x{address:X}, kind: function-enter, "
        "always-instrument: true, function-name: one }",
        f"- {{ id: 1, address: 0x{address + 1:X}, function: 0x{address:X}, kind: typed-event, "
        "always-instrument: false, function-name: one, version: 1 }"]
    assert "-fxray-instrument" in failure("extract", "/bin/true")
