"""Folders that uftrace records, beside what uftrace itself shows of them."""
import csv
import re
import resource
import shutil
import struct
from pathlib import Path
from random import Random

import pytest

from harness import CALLTRIE, calltrie, failure, run
from tracing import comparable
from xray_logs import account_rows

FLAGS = ("-pg", "-g", "-O0", "-fno-builtin")


@pytest.fixture
def program(build):
    return build("uftrace_tour.c", *FLAGS)


def record(program, *arguments, options=("--no-event",)):
    run("uftrace", "record", *options, program, *arguments)
    return sorted(Path("uftrace.data").glob("[0-9]*.dat"))[0]


def both(*arguments):
    theirs = run("uftrace", *arguments, "--no-event", "--no-pager").stdout
    return comparable(calltrie(*arguments).stdout), comparable(theirs)


def calls(*arguments):
    rows = csv.reader(calltrie("report", "--format=csv", "-f", "call", *arguments).stdout.splitlines()[1:])
    return {name: int(count) for count, name in rows}


def paths(*arguments):
    flame = calltrie("stack", "--all-stacks", "--stack-format=flame", "--aggregate-threads", *arguments).stdout
    return {line.split()[0] for line in flame.splitlines()}


@pytest.mark.parametrize("flags", [FLAGS, (*FLAGS, "-no-pie"), ("-finstrument-functions",)], ids=str)
def test_same_as_uftrace(build, flags):
    record(build("uftrace_tour.c", *flags), "calls", 9)
    for command in (["replay"], ["replay", "-F", "branch", "-D", "2"], ["graph"], ["graph", "-f", "total,self"],
                    ["graph", "-f", "none", "-C", "leaf"], ["graph", "descend"], ["graph", "branch"]):
        # uftrace shows the address at which it was called, and calltrie that of the function.
        ours, theirs = (re.sub(r"\(0x\w+\)", "", text) for text in both(*command))
        assert ours == theirs and ours.count("\n") > 4
    ours, theirs = both("report")
    assert sorted(ours.splitlines()) == sorted(theirs.splitlines())


def test_needs_no_program_and_knows_source_lines(program):
    shutil.copy(program, "copy")
    record("./copy", "calls", 2, options=["--no-event", "--srcline"])
    Path("copy").unlink()
    ours, theirs = both("graph", "--srcline")
    assert ours == theirs and "uftrace_tour.c:" in ours


@pytest.mark.parametrize("options", [
    "-a", "-A . -R odd", "-A many@arg2/x32,arg1/i8 -A many@arg3/s,arg1/u16 -R many@retval/i16",
    "-A ^many$@arg1 -A many@arg1/x -A many@arg2 -A ^man@arg2/x", "-A many@arg2/x -A many", "-a -A many@arg2/x",
    "-A many@arg1%rsi,arg1,arg2%rsi,fparg1", "-T many@arg1/x,retval -A odd@arg1/c -A mem@plt,arg2/c",
    "--match glob -A m*y@arg4 -A odd@libc,arg1 -A odd@uftrace_tour,arg2/i16", "-A many@arg5/p -T odd@read=page-fault",
])
def test_arguments(program, options):
    record(program, "values", options=options.split())
    ours, theirs = both("replay", "-f", "none", "--no-merge")
    assert ours == theirs and re.search(r"many\([^)]", ours)


def test_a_misspelt_function_gets_near_names(program):
    record(program, "calls", 3)
    for command in ["graph"], ["account", "--histogram"], ["stack", "--function"]:
        assert "matches 'descnd'; near names: descend" in failure(*command, "descnd")


def test_conditions_on_arguments(program):
    record(program, "calls", 8, options=["-A", "descend@arg1"])
    assert calls("-F", "descend@if:arg1==3", "-D", "1") == {"descend": 3}


def test_threads(program):
    record(program, "threads", 40, options=[])
    assert calls()["in_thread"] == 40 and calls()["leaf"] == 800
    limit = 24  # fewer descriptors than threads
    replay = calltrie("replay", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit))).stdout
    assert replay.count("leaf();") == 800
    ours, theirs = both("graph", "--task", "-f", "tid")
    assert ours == theirs


def test_task_graph_leaves_idle_time_out_of_self_time(program):
    record(program, "threads", 3, options=[])
    ours, theirs = (comparable(run(tool, "graph", "--task", "--no-pager").stdout) for tool in (CALLTRIE, "uftrace"))
    assert ours == theirs


def test_forks_and_exec(program):
    record(program, "forks")
    assert {"main;first_fork;leaf;", "main;first_fork;exit;", "main;second_fork;execl;", "main;branch;leaf;"} < paths()
    assert [calls()[name] for name in ("main", "fork", "first_fork", "leaf")] == [2, 2, 1, 3]
    assert calltrie("graph", "--task", "-f", "none").stdout.splitlines()[1:6] == [
        "uftrace_tour", " |    ", " +----uftrace_tour", " |    ", " +----uftrace_tour"]


def test_libraries_that_take_turns_at_one_address(build, program):
    one, two = (build("uftrace_library.c", "-pg", "-shared", "-fPIC", f"-DNAME={name}", name=f"lib{name}.so")
                for name in ("one", "two"))
    record(program, "libraries", one, "one", two, "two")
    assert re.findall(r"\b(one|two)\(", calltrie("replay").stdout) == ["one", "two"]


def test_longjmp(program):
    record(program, "jump")
    assert {"main;toward_jump;jump;longjmp;", "main;leaf;"} < paths()


def test_deeper_than_its_depth_field(program):
    record(program, "deep", options=["--max-stack", "3000", "--no-event"])
    assert max(paths("-F", "main"), key=len) == "main;" + "descend;" * 2501
    assert "inferred" not in calltrie("replay").stdout


@pytest.mark.parametrize("options", ["-e", "--disable -T leaf@trace_on", "-T descend@trace_off -T leaf@trace_on"])
def test_recordings_with_gaps(program, options):
    record(program, "calls", 9, options=["--no-event", *options.split()])
    assert calls()["leaf"] == 9


def test_stripped_program(build):
    record(build("uftrace_tour.c", "-pg", "-s"), "calls", 7)
    assert 7 in [count for name, count in calls().items() if re.fullmatch("<[0-9a-f]+>", name)]


def test_large_file(program):
    record(program, "calls", 40000)
    ours, theirs = both("graph")
    assert ours == theirs == comparable(calltrie("graph", "--jobs=1").stdout)


def test_newer_symbol_files_have_sizes(program):
    record(program, "calls", 3)
    expected = calltrie("replay").stdout
    file = Path("uftrace.data/uftrace_tour.sym")
    rows = re.findall(r"^(\w{16}) (?:\w{8} )?(.*)", file.read_text(), re.M)
    file.write_text("".join(f"{address} {int(after, 16) - int(address, 16):08x} {rest}\r\n"
                            for (address, rest), (after, _) in zip(rows, rows[1:]) if not rest.startswith("?")))
    assert calltrie("replay").stdout == expected


def test_merges_and_converts(program):
    record(program, "values", options=["-a"])
    Path("uftrace.data").rename("first")
    record(program, "calls", 5)
    assert [calls("first", "uftrace.data")[name] for name in ("main", "many", "leaf")] == [2, 2, 5]
    assert "&leaf" in calltrie("replay", "uftrace.data", "first").stdout
    calltrie("convert", "-o", "log")
    theirs = account_rows(run("llvm-xray-19", "account", "-f=csv", "log").stdout)
    assert account_rows(calltrie("account", "-f=csv").stdout) == theirs != {}


def test_cut_off(program):
    data = record(program, "values", options=["-a", "--no-event"])
    content, whole = data.read_bytes(), calltrie("replay", "--flat").stdout
    for size in range(3, len(content), 29):
        data.write_bytes(content[:size])
        done = calltrie("replay", "--flat")
        assert whole.startswith(done.stdout.split("\ncalltrie stopped")[0])
        assert "cut off" in done.stderr or size % 8 == 0
    record(program, "calls", 3)
    Path("uftrace.data/info").unlink()
    assert calls()["leaf"] == 3 and "cut off" in calltrie("report").stderr


def test_faults_are_named(program):
    data = record(program, "calls", 3)
    content = data.read_bytes()
    data.write_bytes(content[:168] + b"\0" + content[169:])
    assert f"{data}: the record at byte 160 is damaged" in failure("report")
    data.write_bytes(content[:160] + struct.pack("<Q", 5) + content[168:])
    assert re.search(f"byte 160 of {data.name}: .* is earlier than the record before it; open calls: .*main",
                     failure("report"))
    assert calls("-k")["leaf"] == 3
    data.write_bytes(content + struct.pack("<QQ", 0, 12 << 16 | 5 << 3 | 2))
    assert "lost 12 records" in calltrie("report").stderr


def test_random_damage_ends_in_order(program):
    record(program, "values", options=["-a"])
    random = Random(1)
    files = [file for file in sorted(Path("uftrace.data").iterdir())
             if file.stat().st_size and not file.name.startswith(("lib", "ld"))]
    for _ in range(80):
        file = random.choice(files)
        content = file.read_bytes()
        damaged = bytearray(content)
        for _ in range(random.randrange(1, 9)):
            damaged[random.randrange(len(damaged))] = random.choice([0, 10, 32, 57, 255, random.randrange(256)])
        file.write_bytes(damaged)
        done = calltrie(random.choice(["replay", "graph", "account", "info"]), "-k", status=None, timeout=20)
        assert done.returncode == 0 or (done.returncode == 1 and "calltrie: uftrace.data" in done.stderr)
        file.write_bytes(content)
