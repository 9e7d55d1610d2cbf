"""diff, and report --diff."""
import json
import re
from collections import Counter
from random import Random

import pytest

import xray_logs
from harness import calltrie, failure, run
from perf_files import with_functions
from tracing import uftrace_has_our_layouts
from viewing import random_log, stacks_file, totals


def diff(*arguments):
    return json.loads(calltrie("diff", "--format=json", *arguments).stdout)


def test_changes_by_function_and_by_path():
    (a, of_a), (b, of_b) = random_log(1, "a", functions=4), random_log(2, "b", functions=6)
    before, after = totals(of_a), totals(of_b)
    rows = diff(a, b)["rows"]
    assert {row["function"]: row["change"] for row in rows} == {name: after[name] - before[name] for name in after}
    assert {row["function"] for row in rows if not row["a"]} == {"#5", "#6"}
    assert [abs(row["change"]) for row in rows] == sorted((abs(row["change"]) for row in rows), reverse=True)
    changes = Counter()
    for sign, calls in (-1, of_a), (1, of_b):
        for call in calls:
            changes[call.path] += sign * call.duration
    assert {tuple(row["path"]): row["change"] for row in diff("--paths", a, b)["rows"]} == dict(changes)


def test_text_has_signs_and_marks_new_and_gone():
    a = stacks_file({"main;same": 4000, "main;old": 1000}, "a")
    b = stacks_file({"main;same": 4010, "main;fresh": 3000}, "b")
    text = calltrie("diff", a, b).stdout
    assert "# B - A: +2010, +40.20%" in text
    assert [line.split()[:4] + line.split()[-1:] for line in text.splitlines()[-4:]] == [
        ["-", "3000", "+3000", "new", "fresh"], ["5000", "7010", "+2010", "+40.20%", "main"],
        ["1000", "-", "-1000", "gone", "old"], ["4000", "4010", "+10", "+0.25%~", "same"]]
    assert re.sub("\033\\[\\d+m", "", calltrie("diff", "--color=yes", a, b).stdout) == text
    assert [row["function"] for row in diff("-F", "same", a, b)["rows"]] == ["same"]


def test_different_measures_are_compared_by_share():
    data, chain = with_functions(["main", "f", "g"])
    for path in "main;f", "main;f", "main;f", "main;g":
        data.sample(1, chain(path), weight=250)
    result = diff(stacks_file({"main;f": 1, "main;g": 1}), data.write())
    assert result["scaled"] and result["unit"] == "nanoseconds"
    assert {row["function"]: row["change"] for row in result["rows"]} == {"main": 0, "f": 250, "g": -250}


@pytest.mark.parametrize("before, after, verdict", [
    ({"m;f": 100}, {"m;f": 120}, None),  # so few samples may differ by chance
    ({"m;f": 100000}, {"m;f": 120000}, "the total grew by 20000"),
    ({"m;f": 100000}, {"m;f": 104000}, None),
    ({"m;f": 100000}, {"m;f": 50000}, None),
    ({"m;f": 100000}, {"m;renamed": 100000}, None),
    ({"m;f": 50000, "m;g": 50000}, {"m;f": 70000, "m;g": 30000}, "f grew by 20000"),
])
def test_fail_above(before, after, verdict):
    done = calltrie("diff", "--fail-above", "5%", stacks_file(before, "a"), stacks_file(after, "b"),
                    status=3 if verdict else 0)
    assert verdict in done.stderr if verdict else not done.stderr


def test_fail_above_allows_a_trace_no_noise_and_does_not_pass_on_nothing():
    a, b = (xray_logs.saved(xray_logs.basic(xray_logs.script(f"+1@0 -1@{end}")), str(end)) for end in (100, 106))
    calltrie("diff", "--fail-above=5%", a, b, status=3)
    calltrie("diff", "--fail-above=7", a, b)
    assert "nothing to compare" in calltrie("diff", "--fail-above=7", "-F", "absent", a, b, status=3).stderr
    assert "percentage" in failure("diff", "--fail-above=much", a, b)
    assert "two recordings" in failure("diff", a)


def test_dot_is_that_of_llvm_xray_graph_diff():
    def without_numbers(text):
        return sorted(re.sub(r"^F\d+( -> F\d+)?", "", line) for line in text.splitlines())

    for name, seed, functions in ("a", 7, 4), ("b", 8, 5):
        records = [record._replace(time=1000 * i + record.time % 999) for i, record in enumerate(
            xray_logs.random_records(Random(seed), threads=1, length=600, functions=functions))]
        records = [xray_logs.Record(0, 9, 0, records[0].tid), *records, xray_logs.Record(1, 9, 10**7, records[0].tid)]
        xray_logs.saved(xray_logs.basic(records), name)
    options = ["-e", "sum", "-v", "med", "-c", "count", "-b", "max"]
    ours = calltrie("diff", "--format=dot", "a", "b", *options).stdout
    assert without_numbers(ours) == without_numbers(run("llvm-xray-19", "graph-diff", "-d", "a", "b", *options).stdout)
    run("dot", "-Tsvg", input=ours)


@pytest.mark.parametrize("options", [[], ["--diff-policy=full"], ["--diff-policy=percent,full"], ["--avg-self"],
                                     ["--diff-policy=no-abs", "-s", "self"], ["--diff-policy=full", "--sort-column=0"]])
def test_report_diff_is_that_of_uftrace_with_the_signs_that_it_has_in_colour(build, options):
    def rows(text):
        # In colour it leaves out the plus of a change that is too small for a colour. It also stops at 999.99%.
        text = re.sub(r"\d{4,}\.\d\d%", "999.99%", text)
        return [line.replace("+", "").split() for line in re.sub("\033\\[\\d+m", "", text).splitlines()[2:]]

    if "--avg-self" in options and not uftrace_has_our_layouts():
        pytest.skip("uftrace 0.17 crashes")
    for name, level in ("a", "-O1"), ("b", "-O2"):
        run("uftrace", "record", "--no-event", "--no-libcall", "-d", name, build("tree.c", level, "-pg"))
    ours = rows(calltrie("report", "-d", "a", "--diff", "b", *options).stdout)
    theirs = rows(run("uftrace", "report", "--color=yes", "-d", "a", "--diff", "b", *options).stdout)
    assert sorted(ours) == sorted(theirs)
    assert ours[5] == theirs[5] or "999.99%" in theirs[5]
