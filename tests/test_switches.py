"""Time off the processor shows among the calls."""
import csv
import io
import json
import os
import re

import pytest

from harness import CALLTRIE, calltrie, run
from tracing import counts, lines, rows
from watching import serving

WAITING, PREEMPTED = "linux:schedule", "linux:schedule (pre-empted)"
MILLISECOND = 1000000


@pytest.fixture
def service(build):
    program = build("service.c", "-O1")
    if calltrie("sample", "-o", "probe", "true", status=None).returncode:
        pytest.skip("perf_event_open is refused here")
    return program


def record(program, orders, *options, **keywords):
    return calltrie("record", *options, program, input=orders, **keywords)


def on_one_processor():
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})


def test_wait_shows_in_each_view(service):
    record(service, "nap 30\n" * 3, "--no-sched-preempt", "-F", "nap")
    assert lines() == ["nap() {", "usleep() {", "/* linux:schedule */", "} /* usleep */", "} /* nap */"] * 3
    table = rows()
    assert table[WAITING]["call"] == 3 and table[WAITING]["self"] > 89 * MILLISECOND
    assert table["usleep"]["self"] == table["usleep"]["total"] - table[WAITING]["total"]
    assert re.search(r"\(3\) usleep\n.*\(3\) linux:schedule\n", calltrie("graph").stdout)
    task, = csv.DictReader(io.StringIO(calltrie("report", "--task", "--format=csv").stdout))
    assert int(task["total"]) - int(task["self"]) == table[WAITING]["total"]
    total, on_processor = re.findall(r"([\d.]+) (.s)", calltrie("graph", "--task").stdout)[:2]
    assert total[1] == "ms" and (on_processor[1] == "us" or float(on_processor[0]) < float(total[0]) - 89)
    for command in ["convert", "-f", "trace_event", "-y"], ["export", "--format=chrome"]:
        assert WAITING in {event.get("name") for event in json.loads(calltrie(*command).stdout)["traceEvents"]}
    assert WAITING not in calltrie("account").stdout + calltrie("stack").stdout


def test_self_time_is_time_on_the_processor(service):
    """The program's own clock says how long it ran, while a rival takes half of its processor."""
    with serving("record", "-o", "rival", "--no-event", service) as rival:
        rival.do("nap 0")
        with open(f"/proc/{rival.process.pid}/task/{rival.process.pid}/children") as children:
            os.sched_setaffinity(int(children.read()), {min(os.sched_getaffinity(0))})
        rival.send("spin 300")
        record(service, "spin 200\n", "--no-libcall", preexec_fn=on_one_processor)
        rival.end()
    table = rows()
    assert table[PREEMPTED]["total"] > 50 * MILLISECOND and f"/* {PREEMPTED} */" in lines()
    assert 190 * MILLISECOND < sum(table.get(name, {"self": 0})["self"] for name in ("spin", "now")) < 260 * MILLISECOND
    assert PREEMPTED not in counts("--no-sched-preempt") and counts("--no-sched-preempt")["spin"] == 1


@pytest.mark.parametrize("flag", ["--no-event", "--no-sched"])
def test_flags_leave_them_out_when_recording_or_later(service, flag):
    record(service, "nap 5\n")
    assert WAITING in counts() and not {WAITING, PREEMPTED} & set(counts(flag))
    assert "usleep();" in lines(flag) and rows(flag)["usleep"]["self"] >= 5 * MILLISECOND
    record(service, "nap 5\n", flag)
    assert not {WAITING, PREEMPTED} & set(counts())


def test_threads_and_children_have_their_own(service):
    calltrie("record", "--no-sched-preempt", "sh", "-c", f"{service}; true", input="sleepers 20\n" * 5)
    assert counts("-F", "nap")[WAITING] == 10 and rows("-F", "nap")[WAITING]["total"] > 195 * MILLISECOND
    assert "/* linux:sched-out */" in lines() and lines().count("/* linux:sched-out */") == lines().count(
        "/* linux:sched-in */")


def test_each_of_many_short_waits_is_inside_its_call(service):
    record(service, "nap 1\n" * 300 + "clients 700\n", "--no-sched-preempt")
    assert counts("-F", "usleep") == {"usleep": 300, WAITING: pytest.approx(300, abs=3)}
    assert WAITING not in counts("-F", "nap", "-N", "usleep") and counts()["client"] == 700


def test_filters_find_the_paths_that_wait(service):
    for options in [], ["--summary"]:
        done = record(service, "request 50\nnap 5\n", "-C", WAITING, "--no-sched-preempt", *options)
        assert {"nap", "usleep", WAITING} <= set(counts()) and "leaf" not in counts() and "calltrie" not in done.stderr


def test_thread_that_still_waits_shows_at_once(service):
    with serving("--no-sched-preempt", service) as live:
        live.expect("/* linux:sched-out */")
        assert "sched-in" in live.end()


def test_refusal_is_quiet(build):
    done = run(build("refusal.c"), CALLTRIE, "record", build("service.c", "-O1"), input="nap 5\n")
    assert done.stderr == "done nap\n" and counts()["usleep"] == 1 and WAITING not in counts()
    assert calltrie("report").stderr == ""


@pytest.mark.parametrize("bound, files", [("--ring 256K", [""]), ("--max-size 256K --rotate 2", ["", ".1", ".2"])])
def test_waits_show_in_rings_and_parts(service, bound, files):
    record(service, "request 8000\nnap 1\n" * 200, "--no-sched-preempt", *bound.split())
    tables = [counts(f"calltrie.data{ending}", "-F", "nap") for ending in files]
    assert 2 < sum(table.get("nap", 0) for table in tables) < 200
    assert all(table.get(WAITING, 0) == pytest.approx(table.get("usleep", 0), abs=2) for table in tables)
