"""`calltrie sample`, and fresh recordings of perf, on a program whose split of time is known."""
import os
import re
import resource
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from harness import CALLTRIE, IN_SHELL, calltrie, failure, run
from perf_files import rows, shares, weights

PARANOID = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
pytestmark = pytest.mark.skipif(PARANOID > 2 and os.geteuid() != 0, reason="kernel.perf_event_paranoid forbids it")
AS_USER = ["--user-callchains"] * (os.geteuid() != 0)
SPLIT = {"main": 100, "burn": 100, "heavy": 60, "recurse": 30, "light": 10}


@pytest.fixture
def program(build):
    return build("split.c", "-O2", "-g", "-Wl,--build-id")


def assert_shares(expected, *arguments):
    found = shares(*arguments)
    assert {name: found.get(name, 0) for name in expected} == pytest.approx(expected, abs=5)
    assert max(found.values()) <= 100


def perf(*arguments):
    return run("perf", *arguments, env={**os.environ, "HOME": os.getcwd(), "DEBUGINFOD_URLS": ""}).stdout


def perf_record(*arguments):
    perf("record", "-o", "perf.data", *AS_USER, *arguments)


def assert_agrees_with_perf(path):
    text = perf("report", "-i", path, "--stdio", "--children", "--no-inline", "-g", "none", "-n", "--sort", "sym")
    theirs = {name: (float(children), int(count))
              for children, count, name in re.findall(r"(?m)^ +([\d.]+)% +[\d.]+% +(\d+) +\[\.\] (\w+)", text)}
    ours = {row["Symbol"]: (float(row["Children"][:-1]), int(row["Sample"]))
            for row in rows(path, "--children", "--sort", "symbol")}
    assert {name: ours[name] for name in SPLIT} == {name: theirs[name] for name in SPLIT}


@pytest.mark.parametrize("compiler, flags, options", [
    ("gcc", "-O2", ""), ("clang", "-O2 -fuse-ld=lld", "-g --no-compress"), ("gcc", "-O2 -static", "-f 2000"),
    ("gcc", "-O2 -g -fno-asynchronous-unwind-tables", "-e cpu-clock:u -c 500000"),
    ("gcc", "-O2 -fno-asynchronous-unwind-tables -fno-omit-frame-pointer", ""),
    ("gcc", "-O2 -fno-omit-frame-pointer", "--call-graph fp"),
])
def test_known_split(build, compiler, flags, options):
    done = calltrie("sample", *options.split(), build("split.c", *flags.split(), compiler=compiler), "300")
    assert re.match(r"calltrie: calltrie.data: \d+ samples of", done.stderr)
    assert_shares(SPLIT if "fp" in options else {**SPLIT, "_start": 100})
    assert os.stat("calltrie.data").st_mode & 0o777 == 0o600
    assert_agrees_with_perf("calltrie.data")


@pytest.mark.parametrize("mode, expected", [
    ("family", {"in_thread": 50, "in_child": 50, "never_returns": 50, "main": 50}),
    ("signal", {"in_handler": 100, "raise": 100, "main": 100}),
])
def test_threads_children_and_signals(program, mode, expected):
    calltrie("sample", "sh", "-c", f"{program} 400 {mode}; true")
    assert_shares(expected)


def test_deep_stacks_are_joined(program):
    said = calltrie("sample", program, "600", "deep").stderr
    found = shares()
    cut = re.search(r"\(([\d.]+)%\) lack their outer callers.*--call-graph", said)
    assert "deep stacks joined" in said and found["left"] > 50
    assert float(cut[1]) == pytest.approx(100 - found["_start"], abs=1)


def test_a_frame_with_untouched_pages_does_not_end_stacks(program):
    calltrie("sample", program, "600", "hollow")
    assert shares()["main"] > 50


def test_stacks_that_alternate_are_not_joined_to_the_wrong_callers(program):
    assert "lack their outer callers" in calltrie("sample", program, "600", "alternate").stderr
    assert weights("--children")["burn"][0] and "burn" not in weights("--children", "-F", "right")


def test_symbols_travel_with_the_recording(build, program):
    other = build("split.c", "-O0", "-no-pie", "-Dheavy=other_heavy", "-Wl,--build-id")
    calltrie("sample", "sh", "-c", f"cp {program} prog; ./prog 300; rm prog; cp {other} prog; ./prog 300")
    os.unlink("prog")
    assert_shares({"heavy": 30, "other_heavy": 30, "light": 10})


def test_vdso():
    Path("clock.c").write_text("#include <time.h>\nint main(void) { for (time_t end = time(0) + 9; time(0) < end;); }")
    run("gcc", "-O2", "-o", "clock", "clock.c")
    calltrie("sample", "--duration", "0.3", "./clock")
    found = weights("--children", key="dso,symbol")
    assert found["[vdso]", "time"][1] and shares()["main"] > 95


def test_no_samples_and_the_programs_own_ending():
    calltrie("sample", "-g", "sleep", "0.1")
    assert "Children  Self" in calltrie("report", "--children").stdout
    calltrie("sample", "-c", 10 ** 10, "true")
    assert "Samples: 0" in calltrie("report", "-g").stdout and Path("calltrie.data.old").exists()
    calltrie("graph")
    assert calltrie("sample", "sh", "-c", "cat; ulimit -n; exit 3", input="text\n", status=3).stdout == (
        f"text\n{resource.getrlimit(resource.RLIMIT_NOFILE)[0]}\n")
    calltrie("sample", "sh", "-c", "kill -TERM $$", status=-signal.SIGTERM)
    calltrie("sample", "no-such-program", status=127)


def test_several_events(program):
    calltrie("sample", "-e", "task-clock,page-faults:u", "-c", "1000000", program, "200")
    assert_shares(SPLIT, "--event", "task-clock")
    calltrie("sample", "-e", "page-faults", "-c", "2", program, "1")
    assert {int(row["EventCount"]) / int(row["Sample"]) for row in rows()} == {2}


@pytest.fixture
def running(program):
    with subprocess.Popen([program, "60000", "signal"]) as process:
        yield process
        process.kill()


def wait_for_samples(path="calltrie.data"):
    deadline = time.monotonic() + 20
    while not re.search(r"Samples: \d\d\d", calltrie("report", path, status=None).stdout):
        assert time.monotonic() < deadline
        time.sleep(0.1)


@pytest.mark.parametrize("ending", ["duration", "program", "interrupt", "exit"])
def test_running_process(running, ending):
    options = {"duration": ["--duration", "0.3"], "program": ["sleep", "0.3"]}.get(ending, [])
    with subprocess.Popen([CALLTRIE, "sample", "-p", str(running.pid), *options]) as sampler:
        if not options:
            wait_for_samples()
            (sampler if ending == "interrupt" else running).send_signal(signal.SIGINT)
        assert sampler.wait(20) == 0
    assert ending == "exit" or running.poll() is None
    assert_shares({"in_handler": 100, "main": 100})
    assert list(weights(key="comm,pid")) == [("split", str(running.pid))]


def test_killed_sampler(running):
    with subprocess.Popen([CALLTRIE, "sample", "-p", str(running.pid)]) as sampler:
        wait_for_samples()
        sampler.kill()
    assert "cut off" in calltrie("report").stderr
    assert_shares({"in_handler": 100, "main": 100})


def test_a_full_disk_leaves_the_program_alone(program):
    done = calltrie("sample", "--no-compress", "sh", "-c", f"{program} 500; echo done", status=1,
                    preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)))
    assert done.stdout == "done\n" and "calltrie.data: cannot write" in done.stderr


@pytest.mark.parametrize("arguments, cause", [
    ("", "name a program"), ("-e nothing true", "'nothing' is not an event"), ("-F 1 -c 1 true", "not both"),
    ("-F 99999999 true", "perf_event_max_sample_rate"), ("-p 2147483647", "no process"), ("-m 33 true", "power of two"),
    ("--call-graph lbr true", "dwarf, fp, none"), ("--call-graph dwarf,70000 true", "65528"),
    ("-o no/file true", "no/"),
])
def test_refusals(arguments, cause):
    Path("calltrie.data").write_text("earlier")
    assert cause in failure("sample", *arguments.split())
    assert Path("calltrie.data").read_text() == "earlier"


@pytest.mark.skipif(PARANOID != 2, reason="kernel.perf_event_paranoid is not the default")
def test_ordinary_user(program):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.chmod(folder, 0o777)
        tool, program = (shutil.copy(path, folder) for path in (CALLTRIE, program))
        user = {"cwd": folder, "preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_MEMLOCK, (65536, 65536))}
        user.update({"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {})
        if not re.search(r"CapEff:\s+0+\n", run("cat", "/proc/self/status", **user).stdout):
            pytest.skip("this user has capabilities")
        assert re.search(r"samples of (cpu-clock|cycles):u", run(tool, "sample", program, "300", **user).stderr)
        assert_shares(SPLIT, f"{folder}/calltrie.data")
        assert "kernel.perf_event_paranoid=0" in run(tool, "sample", "-a", "true", status=1, **user).stderr
        assert "paranoid=1" in run(tool, "sample", "-e", "cpu-clock:k", "true", status=1, **user).stderr


@pytest.mark.parametrize("flags, options", [
    ("-fno-omit-frame-pointer", "-g"), ("-fno-omit-frame-pointer", "-g -z"), ("", "--call-graph dwarf"),
    ("-fno-omit-frame-pointer", "-g -e cpu-clock --buildid-mmap"),
])
def test_recordings_of_perf(build, flags, options):
    perf_record("-F", "1000", "-m", "128", *options.split(), build("split.c", "-O2", *flags.split()), "300")
    assert_shares(SPLIT)
    assert_agrees_with_perf("perf.data")
    Path("script").write_text(perf("script", "--no-inline", "--header"))
    ours, from_text = weights("--children"), weights("--children", "script")
    assert {name: from_text[name] for name in SPLIT} == {name: ours[name] for name in SPLIT}


def test_copies_of_stacks_give_the_same_for_any_jobs(build):
    perf_record("-F", "4000", "--call-graph", "dwarf", build("split.c", "-O2"), "300")
    assert os.path.getsize("perf.data") > 3 << 20
    assert len({calltrie("report", "-g", "--inline", "--jobs", jobs).stdout for jobs in (1, 2, 4)}) == 1
    assert_shares(SPLIT)


def test_static_program_in_perfs_pipe(build):
    program = build("split.c", "-O2", "-static", "-Wl,--no-eh-frame-hdr")
    assert "GNU_EH_FRAME" not in run("readelf", "-l", program).stdout
    run("sh", "-c", f"perf record {' '.join(AS_USER)} -N -F 1000 -m 128 --call-graph dwarf -o - {program} 300 | "
        f"tee pipe | {IN_SHELL} report -i - --children -o out")
    assert Path("out").read_text() == calltrie("report", "--children", "pipe").stdout
    assert_shares({**SPLIT, "_start": 100}, "pipe")
    perf_record("--call-graph", "dwarf,1024", program, "50", "deep")
    assert "lack their outer callers" in calltrie("report", "--children").stderr
