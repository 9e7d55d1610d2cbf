"""Threads and children are followed, and nothing is lost however the program or the recorder ends."""
import os
import resource
import signal
import stat
import subprocess
import time

import pytest

from harness import CALLTRIE, calltrie, failure
from tracing import COMPILERS, counts, record, replay, trace

CHILDREN = {
    "forks": "main(forks(in_parent)) | main>(forks>(in_child))",
    "bare_fork": "main(bare_fork(in_parent)) | in_child",
    "vforks": "main(vforks(in_parent)) | >(>(leaf)) main(replaced(in_child))",
    "spawns": "main(spawns(in_parent)) | main(replaced(in_child))",
    "execs": "main<(execs<(leaf)) main(replaced(in_child))",
    "daemonises": "main(daemonises) | >(>(in_child))",
}


@pytest.fixture
def program(build):
    return build("processes.c", "-O2")


@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize("scenario", CHILDREN)
def test_children(build, compiler, scenario):
    command = [build("processes.c", "-O2", compiler=compiler), scenario]
    assert trace(command, "--no-libcall") == CHILDREN[scenario]
    record(command)
    assert replay("--no-libcall") == CHILDREN[scenario]


def test_fork_in_threaded_program(program):
    record([program, "threaded_fork"])
    assert counts().items() >= {"leaf": 1000000, "in_child": 20, "in_parent": 20, "fork": 20}.items()


def test_ten_thousand_short_threads(program):
    assert record([program, "short_threads"]).stderr == ""
    assert counts().items() >= {"busy": 10000, "leaf": 10000}.items()


def test_busy_threads_drop_nothing(program):
    record([program, "busy_threads"])
    assert counts()["leaf"] == 6400000


def test_thread_names_and_tid_filter(program):
    record([program, "names_thread"], "--no-libcall")
    worker = next(line for line in calltrie("report", "--task").stdout.splitlines() if line.endswith("worker"))
    assert replay("--tid", worker.split()[-3]) == "named(leaf)"


@pytest.mark.parametrize("scenario, status", [("crashes", -signal.SIGSEGV), ("is_killed", -signal.SIGKILL),
                                              ("exits", 7)])
def test_all_calls_and_the_last_stack_outlive_the_program(program, scenario, status):
    calltrie("record", "--no-event", "--no-libcall", program, scenario, status=status)
    assert counts()["leaf"] == 50000
    assert replay("-H", "leaf") == f"main<({scenario}<(busy die<))"
    assert calltrie("replay").stdout.split()[-6:] == ["[2]", "die", "[1]", scenario, "[0]", "main"]


def start_waiting(program):
    recorder = subprocess.Popen([CALLTRIE, "record", "--no-event", program, "waits"], stdin=subprocess.PIPE,
                                stdout=subprocess.PIPE,
                                text=True)
    return recorder, int(recorder.stdout.readline())


def test_program_outlives_its_recorder(program):
    recorder, _ = start_waiting(program)
    with recorder:
        deadline = time.monotonic() + 60
        while "getchar" not in calltrie("report", status=None).stdout and "getc" not in calltrie("report",
                                                                                                 status=None).stdout:
            assert time.monotonic() < deadline
        recorder.kill()
        assert recorder.communicate("")[0] == "done\n"
    assert counts()["leaf"] == 1000
    assert "cut off" in calltrie("report").stderr


def test_signal_to_the_recorder_goes_to_the_program(program):
    recorder, _ = start_waiting(program)
    with recorder:
        recorder.terminate()
        assert recorder.wait(60) == -signal.SIGTERM
    assert "terminated by signal: 15" in calltrie("info").stdout


def test_full_disk_leaves_the_program_running_and_the_file_readable(program):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (300000, 300000))

    done = calltrie("record", "--no-event", program, "busy_threads", status=1, preexec_fn=limit)
    assert done.stdout == "done\n" and "calltrie.data: cannot write" in done.stderr
    assert 0 < counts()["leaf"] < 6400000


def test_recording_is_private_and_the_earlier_one_is_kept(program, build):
    record([build("tree.c", "-O2")])
    calltrie("record", "--no-event", program, "replaced", umask=0)
    assert stat.S_IMODE(os.stat("calltrie.data").st_mode) == 0o600
    assert "nap" in counts("calltrie.data.old") and "replaced" in counts()


def test_mistakes_are_found_before_the_earlier_recording_is_touched(program):
    record([program, "replaced"])
    assert calltrie("record", "--no-event", "no-such-program",
                    status=127).stderr == "calltrie: no-such-program: no such program on PATH\n"
    assert "not a regular expression" in failure("record", "-F", "(", program)
    assert "is the program" in failure("record", "-o", program, program)
    assert "replaced" in counts() and not os.path.exists("calltrie.data.old")


def test_program_keeps_its_input_and_status():
    done = calltrie("-F", "nothing", "sh", "-c", "cat; exit 5", input="text\n", status=5)
    assert done.stdout == "text\n"


def test_scripts_are_followed(build, tmp_path):
    (tmp_path / "script").write_text(f"#!/bin/sh\nexec {build('tree.c', '-O2')}\n")
    (tmp_path / "script").chmod(0o755)
    assert trace(["./script"], "-F", "release") == "release(free)"
