"""A summary gives what the events would, and stays small."""
import csv
import io
import os
import random
import re
import shutil
import stat

import pytest

from harness import IN_SHELL, calltrie, failure, run
from tracing import counts, record, rows
from watching import eventually, serving

ORDERS = "request 500\nclients 4\nnap 3\nrequest 9\nexit 0\n"
QUIET = ["--no-libcall", "--no-event"]


@pytest.fixture
def service(build):
    return build("service.c", "-O1")


@pytest.fixture
def both(service):
    record([service], "-o", "events", input=ORDERS)
    record([service], "--summary", input=ORDERS)


def account(*options):
    text = calltrie("account", "-f", "csv", *options).stdout
    return {row["function"]: row for row in csv.DictReader(io.StringIO(text))}


def path_counts(*options):
    text = calltrie("stack", "--all-stacks", "--stack-format=flame", "--aggregation-type=count", "--aggregate-threads",
                    *options).stdout
    return sorted(text.splitlines())


@pytest.mark.parametrize("options", [[], ["-F", "request"], ["-N", "clients"], ["-D", "3"], ["-H", "recurse"],
                                     ["--no-libcall"]])
def test_views_count_as_they_do_from_events(both, options):
    assert counts(*options) == counts("events", *options) and counts(*options)["request"] >= 2
    assert path_counts(*options) == path_counts("events", *options)
    graph = ["graph", "-f", "none", *options]
    assert calltrie(*graph).stdout == calltrie(*graph, "events").stdout
    assert ({name: row["count"] for name, row in account(*options).items()} ==
            {name: row["count"] for name, row in account("events", *options).items()})


def test_times_add_up(both):
    table = rows("-f", "all")
    assert sum(row["self"] for row in table.values()) == sum(
        int(row["total"]) for row in csv.DictReader(io.StringIO(calltrie("report", "--task", "--format=csv").stdout)))
    assert table["nap"]["total"] == table["nap"]["total-min"] == table["nap"]["p99"] >= 3000000
    assert abs(table["leaf"]["total-avg"] - table["leaf"]["total"] / table["leaf"]["call"]) < 1
    assert table["main"]["total-max"] == table["main"]["total"]


def test_caller_filter_keeps_the_paths_and_says_what_callers_count(both):
    assert counts("-C", "nap") == {"main": 1, "nap": 1}
    assert "all its calls on the path" in calltrie("report", "-C", "nap").stderr


def test_coroutines_and_windows_count_alike(build, service):
    for command, options in ([build("jumps.c", "-O1"), "coroutines"], []), \
            ([service], ["-T", "nap@trace_on", "--trace=off"]):
        record(command, *options, "-o", "events", input=ORDERS)
        record(command, *options, "--summary", input=ORDERS)
        assert counts() == counts("events") and path_counts() == path_counts("events")


def test_percentiles_are_within_one_percent(service):
    """Each depth of the recursion has one call, so its path's time is that call's exact duration."""
    for seed in range(3):
        depth = random.Random(seed).randrange(200, 400)
        record([service], "--summary", "--no-libcall", input=f"descend {depth}\n")
        paths = calltrie("stack", "--all-stacks", "--stack-format=flame", "-H", "leaf").stdout.splitlines()
        paths.sort(key=lambda line: -line.count(";"))
        selves = [int(line.split()[-1]) for line in paths if "recurse" in line]
        durations = [sum(selves[:level + 1]) for level in range(len(selves))]
        row = rows("-f", "all")["recurse"]
        assert (row["call"], row["total-min"], row["total-max"]) == (depth + 1, durations[0], durations[-1])
        for percent in 50, 90, 99:
            assert row[f"p{percent}"] == pytest.approx(durations[len(durations) * percent // 100], rel=0.01)


def test_summary_with_no_time_counts(both, service):
    record([service], "--summary", "--no-time", input=ORDERS)
    assert counts() == counts("events") and " us " not in calltrie("report").stdout
    assert "does not go with" in failure("record", "--summary", "--ring", "1M", service)


def test_histogram_has_every_call(both):
    assert f"Calls of leaf: {counts()['leaf']}\n" in calltrie("account", "--histogram", "leaf").stdout


@pytest.mark.parametrize("command", [["replay"], ["convert", "-f", "yaml"], ["report", "-t", "1us"],
                                     ["graph", "-r", "1ms~"], ["account", "--slowest", "3"], ["stack", "--stats"],
                                     ["account", "--recursive-calls-only"], ["report", "--avg-self", "-D", "2"]])
def test_what_needs_single_calls_says_so(both, command):
    assert re.fullmatch(r"calltrie: calltrie.data is a summary, [^.\n]*\n", failure(*command))


def test_summaries_merge_with_each_other_only(both):
    shutil.copy("calltrie.data", "again")
    assert counts("calltrie.data", "again") == {name: 2 * count for name, count in counts().items()}
    assert "merges only" in failure("report", "calltrie.data", "events")


def test_size_follows_neither_calls_nor_threads(service):
    sizes = []
    for scale in 1, 10:
        record([service], "--summary", *QUIET, input=f"request {70000 * scale}\nclients {300 * scale}\n")
        assert counts()["leaf"] == (280000 + 300 * 6) * scale and counts()["client"] == 300 * scale
        sizes.append(os.path.getsize("calltrie.data"))
    assert sizes[1] < 1.5 * sizes[0] < 300000
    assert "(later tasks)" in calltrie("report", "--task").stdout


def test_paths_past_the_limit_are_still_counted(service):
    record([service], "--summary", *QUIET, input="branch 20\n")
    table = rows()
    assert table["left"]["call"] == table["right"]["call"] - 1 == (1 << 20) - 1
    assert sum(row["self"] for row in table.values()) == table["main"]["total"]
    assert "million call paths" in calltrie("report").stderr


def test_file_is_whole_while_it_runs_and_after_a_kill(service):
    with serving("record", "--summary", *QUIET, service) as live:
        live.do("request 7")
        eventually(lambda: "leaf" in calltrie("report", status=None).stdout)
        assert counts() == {"main": 1, "request": 1, "recurse": 28, "leaf": 28}
        assert "still being written" in calltrie("report").stderr
        live.do("request 7")
        eventually(lambda: counts() == {"main": 1, "request": 2, "recurse": 56, "leaf": 56})
        live.process.kill()
    assert counts()["leaf"] == 56 and "cut off" in calltrie("report").stderr
    assert os.listdir() == ["calltrie.data"] and stat.S_IMODE(os.stat("calltrie.data").st_mode) == 0o600


def test_pipe_gets_one_summary_and_a_full_device_is_an_error(service):
    done = run("bash", "-c", f"{IN_SHELL} record --summary -o >({IN_SHELL} report -) {service} | cat", input=ORDERS)
    assert re.search(r" 6  request", done.stdout)
    assert "cannot write" in failure("record", "--summary", "-o", "/dev/full", service)
