"""Calls are printed, and recordings are read, while the program runs."""
import os
import re

import pytest

from harness import CALLTRIE, calltrie
from tracing import counts, shapes
from watching import eventually, serving, terminal

QUIET = ["--no-libcall", "--no-event"]


@pytest.fixture
def service(build):
    return build("service.c", "-O1")


def test_calls_show_while_the_program_runs_and_are_those_of_the_recording(service):
    with serving(*QUIET, "--record", service) as live:
        live.expect("main() {")
        live.do("request 2")
        live.expect("} /* request */")
        live.send("nap 400")
        live.expect("nap() {")
        for order in "clients 40", "request 3000", "sleepers 100", "exit 3":
            live.send(order)
        output = live.end(status=3)
    recorded = calltrie("replay").stdout
    assert shapes(output) == shapes(recorded) and len(shapes(output)) == 43
    assert output.endswith("[0] main\n\n") and output.count("# DURATION") == 1


def test_tasks_come_in_the_order_of_their_times(service):
    output = calltrie(*QUIET, "-f", "time", "--no-merge", service,
                      input="nap 200\n" + "clients 300\nnap 20\n" * 8).stdout
    times = [float(line.split()[0]) for line in output.splitlines()[1:]]
    assert len(times) > 2400 * 20 and sum(b < a for a, b in zip(times, times[1:])) <= 2


def test_run_with_no_time(service):
    output = calltrie("--no-time", "--record", service, input="request 2\nnap 300\n").stdout
    assert shapes(output) == shapes(calltrie("replay").stdout) and " us " not in output


def test_filters_apply(service):
    with serving("-C", "nap", "--no-event", service) as live:
        live.do("request 5")
        live.do("nap 1")
        live.expect("nap()")
        assert shapes(live.end()) == ["main(nap)"]


def test_program_does_not_wait_for_the_reader(service):
    with serving(*QUIET, service) as live:
        live.expect("main() {")
        for _ in range(10):
            live.do("request 7000")
            live.do("nap 20")
        assert live.end().count("leaf();") == 10 * 28000


def test_reader_that_leaves_does_not_end_the_program(service):
    with serving(*QUIET, service) as live:
        live.expect("main() {")
        live.process.stdout.close()
        for order in "request 1000", "nap 200", "request 1000":
            live.do(order)
        live.send("exit 7")
        assert live.process.wait(20) == 7


def test_temporary_file_gives_back_what_was_printed(service):
    with serving(*QUIET, "-f", "none", service) as live:
        live.do("request 700000")
        live.do("nap 1")
        folder = f"/proc/{live.process.pid}/fd/"
        path = next(folder + name for name in os.listdir(folder) if "/calltrie-" in os.readlink(folder + name))
        while b"nap" not in os.read(live.process.stdout.fileno(), 1 << 20):
            pass
        assert os.stat(path).st_size > 2 << 20
        eventually(lambda: os.stat(path).st_blocks * 512 < 1.1 * (1 << 20))


def test_pager_is_only_for_a_program_that_has_ended(service, build):
    with terminal() as window:
        pager = "PAGER=sed s/^/paged/"
        window.type("env", pager, CALLTRIE, *QUIET, service)
        window.expect("main() {")
        window.type("request", 1)
        window.expect("/* request */")
        window.tmux("send-keys", "C-d")
        assert not re.search("^paged", window.expect("/* main */"), re.M)
        window.type("env", pager, CALLTRIE, "true")
        eventually(lambda: re.search("^paged", window.screen(), re.M))


@pytest.mark.parametrize("command", ["record", "sample"])
def test_recording_is_read_while_it_is_written(service, command):
    with serving(command, service) as live:
        live.do("request 7")
        live.do("spin 100")
        done = eventually(lambda: "spin" in (done := calltrie("report", status=None)).stdout and done)
        assert done.returncode == 0 and "still being written" in done.stderr and "cut off" not in done.stderr
        assert command == "sample" or counts()["leaf"] == 28
        live.end()
    assert calltrie("report").stderr == ""
