"""Bounded recordings, recordings without times, and the ways to steer one from outside and inside."""
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from harness import CALLTRIE, ROOT, calltrie, failure, run
from tracing import COMPILERS, counts, lines, record, replay, rows, trace

KILOBYTE = 1024


@pytest.fixture
def program(build):
    return build("requests.c", "-O2")


def test_ring_keeps_the_latest_calls_and_the_stack_at_a_crash(program):
    calltrie("record", "--no-event", "--ring", "512K", program, "serve", env=os.environ | {"CRASH": "1"},
             status=-signal.SIGABRT)
    assert 256 * KILOBYTE < os.path.getsize("calltrie.data") < 768 * KILOBYTE
    found = counts()
    assert found["after"] == 1 and "before" not in found and 1000 < found["handle_request"] < 500000
    assert calltrie("replay", "-D", "2").stdout.split()[-4:] == ["[1]", "serve", "[0]", "main"]


def test_large_ring_holds_all(program):
    record([program, "serve"], "--ring", "1G")
    assert counts().items() >= {"main": 1, "before": 1, "handle_request": 1000000}.items()


def test_slow_call_leaves_a_snapshot(program):
    done = record([program, "serve"], "--ring", "4M", "-T", "handle_request@snapshot=250ms")
    assert "wrote the snapshot calltrie.data.1" in done.stderr
    assert counts("calltrie.data.1")["usleep"] == 1 and "after" not in counts("calltrie.data.1")
    assert os.stat("calltrie.data.1").st_mode & 0o777 == 0o600


def test_signal_leaves_a_snapshot_and_does_not_reach_the_program(build):
    command = [CALLTRIE, "record", "--no-event", "--ring", "1M", build("processes.c", "-O2"), "waits"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                          text=True) as recorder:
        recorder.stdout.readline()
        recorder.send_signal(signal.SIGUSR2)
        assert "calltrie.data.1" in recorder.stderr.readline()
        assert recorder.communicate("")[0] == "done\n"
    assert replay("calltrie.data.1", "-H", "leaf", "--no-libcall") == "main<(waits<(busy))"


def test_max_size_stops_the_recording_and_not_the_program(program):
    assert "stopped at --max-size" in record([program, "serve"], "--max-size", "512K").stderr
    assert 512 * KILOBYTE <= os.path.getsize("calltrie.data") < 768 * KILOBYTE and counts()["before"] == 1


def test_parts_open_by_themselves_and_lose_nothing(program):
    record([program, "serve"], "--max-size", "1M", "--rotate", "100")
    parts = list(Path().glob("calltrie.data*"))
    assert len(parts) > 2 and sum(counts(part).get("handle_request", 0) for part in parts) == 1000000
    assert all("serve" in counts(part) for part in parts) and counts()["after"] == 1


def test_old_parts_go(program):
    record([program, "serve"], "--max-size", "256K", "--rotate", "2")
    assert sorted(os.listdir()) == ["calltrie.data", "calltrie.data.1", "calltrie.data.2"]


def test_duration_stops_the_recording_and_not_the_program(program):
    record([program, "serve"], "--duration", "100ms")
    assert "before" in counts() and "after" not in counts()


@pytest.mark.parametrize("options", ["", "-F work -D 2", "-N recurse", "--through nap"])
def test_no_time_gives_the_same_paths(build, options):
    command = [build("tree.c", "-O2")]
    assert trace(command, "--no-time", *options.split()) == trace(command, *options.split())


def test_no_time_counts_calls_in_place_of_time(build):
    record([build("tree.c", "-O2")], "--no-time", "--no-libcall")
    assert rows()["recurse"]["call"] == 3 and rows()["work"]["total"] == 6


@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_no_time_finds_callers_on_the_stack(build, compiler, level):
    shown = trace([build("tree.c", level, compiler=compiler)], "--no-time", "-C", "leaf")
    assert shown.replace("<", "") == "main(load(leaf) work(recurse(recurse(recurse(leaf))) nap(leaf)) leaf)"


def test_no_time_keeps_coroutines_apart(build):
    command = [build("jumps.c", "-O2"), "moving_coroutine"]
    record(command, "--no-time", "--no-libcall")
    assert counts().items() >= {"endless_body": 1, "yield": 2000}.items()


def test_signals_as_triggers(program):
    calltrie("record", "--no-event", "--no-libcall", "--trace=off", "--signal", "SIGUSR1@trace_on;usr2@finish",
             program, "signals")
    assert [name for name, count in counts().items() if count] == ["inside"]


def test_read_trigger(program):
    record([program, "touch"], "-F", "touch", "-T", "touch@read=proc/statm,read=page-fault")
    assert re.fullmatch(r"touch\(\) { /\* read:proc/statm \(size=\d+KB, rss=\d+KB, shared=\d+KB\), read:page-fault .*",
                        lines()[0])
    size, minor = re.search(r"diff:proc/statm \(size=\+(\d+)KB.*minor=\+(\d+)", lines()[-1]).groups()
    assert int(size) == 1024 and 256 <= int(minor) < 300


def test_read_counters(build, program):
    """Few test machines have counters, so the kernel's count of page faults stands in for each of them."""
    options = ["-F", "touch", "-T", "touch@read=pmu-cycle,read=pmu-cache,read=pmu-branch", program, "touch"]
    assert "read=pmu-cycle needs" in run(build("refusal.c"), CALLTRIE, "record", *options, status=1).stderr
    stand_in = {"LD_PRELOAD": str(build("faults_for_counters.c", "-shared", "-fPIC"))}
    calltrie("record", "--no-event", *options, env=os.environ | stand_in)
    assert "read:pmu-cycle (cycles=" in lines()[0]
    found = re.search(r"diff:pmu-cycle \(cycles=\+(\d+), instructions=\+\1, IPC=1.00\), "
                      r"diff:pmu-cache \(refers=\+\1, misses=\+\1, hit=0.00%\), diff:pmu-branch ", lines()[-1])
    assert 256 <= int(found[1]) < 300


def test_watch_variables(program):
    done = record([program, "count"], "-F", "count", "-W", "var:level", "-W", "var:wide", "-W", "var:absent")
    assert lines() == ["count() { /* watch:var (level=0), watch:var (wide=0) */", "before();",
                       "inside(); /* watch:var (level=-3) */", "after();",
                       "} /* count */ /* watch:var (wide=1099511627776) */"]
    assert "'absent'" in done.stderr and "level" not in done.stderr


def test_watch_cpu(build):
    cpu = max(os.sched_getaffinity(0))
    calltrie("record", "--no-event", "-W", "cpu", build("tree.c", "-O2"),
             preexec_fn=lambda: os.sched_setaffinity(0, {cpu}))
    assert [line for line in lines() if "watch" in line] == [f"main() {{ /* watch:cpu (cpu={cpu}) */"]


@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize("flags", ["", "-s", "-pg", "-flto -Wl,--gc-sections", "-finstrument-functions"])
def test_header(build, compiler, flags):
    steering = build("requests.c", "-O2", "-DSTEERS", f"-I{ROOT}/include", *flags.split(), compiler=compiler)
    record([steering, "steers"], "--trace=off", "--ring", "1M")
    calls = [line for line in lines() if line.endswith(";")]
    assert [calls[0], *calls[2:]] == ["calltrie_start();", 'calltrie_mark("half way");', "calltrie_snapshot();"]
    assert "calltrie_mark" in counts("calltrie.data.1")


@pytest.mark.parametrize("command", ["gcc -std=c89 -x c", "g++ -x c++", "clang++-19 -x c++"])
def test_header_compiles_cleanly_in_two_units(command):
    Path("one").write_text("#include <calltrie.h>\nint main(void) { calltrie_start(); return 0; }\n")
    Path("two").write_text("#include <calltrie.h>\n")
    run(*command.split(), "-Wall", "-Wextra", "-pedantic", "-Werror", f"-I{ROOT}/include", "one", "two")
    assert "calltrie_start();" in calltrie("./a.out").stdout


@pytest.mark.parametrize("options, cause", [
    ("--ring 1K", "at least 256K"),
    ("--rotate 2", "needs --max-size"),
    ("--summary --ring 1M", "keeps no calls"),
    ("-T main@snapshot", "--ring"),
    ("--no-time -t 1ms", "--no-time"),
    ("--signal SIGKILL@finish", "can be caught"),
    ("-W memory", "cpu"),
    ("-T main@read=cycles", "page-fault"),
    ("-p 1", "either"),
])
def test_bad_options(options, cause):
    assert cause in failure("record", *options.split(), "true")
