"""account, stack and graph on random call trees, against the slow, obvious model."""
import csv
import re
import statistics
from collections import Counter, defaultdict
from random import Random

import pytest

import xray_logs as logs
from harness import calltrie, failure
from xray_logs import account_of, account_rows, calls_of, percentile, saved, script, stacks_in


@pytest.fixture(params=range(4))
def records(request):
    records = logs.random_records(Random(request.param), threads=3, length=150, functions=3)
    saved(logs.basic(records, frequency=10**9))
    return records


def table(*arguments):
    return list(csv.reader(calltrie("account", "-f=csv", "log", *arguments).stdout.splitlines()))[1:]


def names(path):
    return [f"#{function}" for function in path]


def test_recursive_calls_only(records):
    recursive = [call for call in calls_of(records) if call.is_recursive]
    text = calltrie("account", "log", "-f=csv", "-recursive-calls-only").stdout
    assert account_rows(text) == account_of(recursive, 1e9)


def test_percentiles_of_many_small_durations():
    random, time, words = Random(1), 0, []
    for _ in range(20000):
        words.append(f"+1@{time} -1@{(time := time + int(random.lognormvariate(5, 2.5)))}")
    records = script(" ".join(words))
    text = calltrie("account", "-f=csv", saved(logs.basic(records))).stdout
    assert account_rows(text) == account_of(calls_of(records))


def test_sorting_and_top():
    saved(logs.basic(logs.random_records(Random(5), length=400, functions=12)))
    for column, key in enumerate(["funcid", "count", "min", "med", "90p", "99p", "max", "sum"]):
        values = [float(row[column]) for row in table("--sort", key)]
        assert len(values) == 12 and values == sorted(values)
        assert [float(row[column]) for row in table("-s", key, "-r", "dsc", "-p", "3")] == values[:-4:-1]
    assert [row[9] for row in table("--sort=func", "--top=-1")] == sorted(names(range(1, 13)))
    assert calltrie("account", "log", "-top", "1").stdout.startswith("Functions with latencies: 12\n")
    assert [row[0] for row in table("--function", "^#1.$")] == ["10", "11", "12"]
    assert "is not one of" in failure("account", "log", "--sort=size")
    assert "-sortt is not an option" in failure("account", "log", "-sortt")


def test_units_are_stated_and_small_values_readable():
    done = calltrie("account", saved(logs.basic(script("+1@0 -1@25 +2@25 -2@2025"), frequency=10**9)))
    assert "[2.500e-08, " in done.stdout and "[ 0.000002, " in done.stdout
    assert "in seconds" in done.stderr and "no instrumentation map" in done.stderr
    assert "in ticks" in calltrie("account", saved(logs.basic(script("+1@0 -1@25")))).stderr


@pytest.mark.parametrize("flag, member", [("--threads", "tid"), ("--cpus", "cpu")])
def test_threads_and_cpus(records, flag, member):
    times = defaultdict(list)
    for record in records:
        times[getattr(record, member)].append(record.time)
    spans = [(key, min(own), max(own)) for key, own in sorted(times.items())]
    assert table(flag) == [[str(key), str(first), str(last), f"{(last - first) / 1e9:e}"] for key, first, last in spans]
    assert [line.split() for line in calltrie("account", "log", flag).stdout.splitlines()[2:]] == [
        [str(key), str(first), str(last), f"{(last - first) / 1e9:.6f}"] for key, first, last in spans]


def test_verbose():
    log = saved(logs.basic([record._replace(cpu=3) for record in script("+1@10 +2@11 +3@12 -2@15 -1@20 -9@21", tid=8)]))
    lines = calltrie("account", "-v", log, status=1).stdout.splitlines()[1:7]
    assert [re.sub(" +", " ", line[:38]) + line[38:] for line in lines] == [
        " 8 3 10 entry #1", " 8 3 11 entry   #2", " 8 3 12 entry     #3", " 8 - 15 exit?     #3", " 8 3 15 exit    #2",
        " 8 3 20 exit  #1"]


def test_histogram(records):
    durations = [call.duration for call in calls_of(records) if call.path[-1] == 3]
    saved(logs.basic(records))
    rows = table("--histogram", "#3")
    assert sum(int(row[2]) for row in rows) == len(durations)
    for start, end, count, _ in rows:
        assert int(count) == sum(float(start) <= duration < float(end) for duration in durations)
    assert "|" + "#" * 50 + "\n" in calltrie("account", "log", "--histogram=#3").stdout
    assert "no function of log matches" in failure("account", "log", "--histogram=nothing")


def test_slowest(records):
    calls = sorted(calls_of(records), key=lambda call: -call.duration)
    assert [row[0] for row in table("--slowest", "7")] == [f"{call.duration / 1e9:e}" for call in calls[:7]]
    [[_, tid, span, path]] = table("--slowest", "1", "--function", "#3")
    call = next(call for call in calls if call.path[-1] == 3 and " > ".join(names(call.path)) == path)
    assert call.duration == max(other.duration for other in calls if other.path[-1] == 3) and call.tid == int(tid)
    flat = calltrie("replay", "log", "--flat", "--tid", tid, "-r", span).stdout
    assert f"ip (#3), time ({call.start})" in flat and f"({call.start + call.duration}:{call.duration})" in flat


def expected_stacks(calls, aggregates):
    """For each stack, the calls that stand behind each of its levels."""
    threads = defaultdict(set)
    for call in calls:
        if call.is_leaf:
            threads[call.path, None if aggregates else call.tid].add(call.tid)
    return [[(path[depth - 1], [call for call in calls if call.tid in tids and call.path == path[:depth]
                                and call.is_leaf == (depth == len(path))]) for depth in range(1, len(path) + 1)]
            for (path, _), tids in threads.items()]


def shown(levels):
    return [[f"#{function}", str(len(calls)), str(sum(call.duration for call in calls))] for function, calls in levels]


@pytest.mark.parametrize("flags", [[], ["--aggregate-threads"]])
def test_stacks(records, flags):
    expected = [shown(levels) for levels in expected_stacks(calls_of(records), flags)]
    text = calltrie("stack", "log", "--top=0", *flags).stdout
    assert f"Unique Stacks: {len(expected)}\n" in text
    by_sum, by_count = (stacks_in(half) for half in text.split("by leaf count"))
    assert sorted(by_sum) == sorted(by_count) == sorted(expected)
    for stacks, column in (by_sum, 2), (by_count, 1):
        assert stacks == sorted(stacks, key=lambda stack: -int(stack[-1][column]))
    assert stacks_in(calltrie("stack", "log", *flags).stdout) == by_sum[:10] + by_count[:10]
    assert stacks_in(calltrie("stack", "log", "--top", "3", *flags).stdout) == by_sum[:3] + by_count[:3]
    marked = [[level + ["*"] * (level[0] == "#2") for level in stack] for stack in by_sum]
    assert stacks_in(calltrie("stack", "log", "--function=#2", *flags).stdout) == [
        stack for stack in marked if any("*" in level for level in stack)]


def test_per_thread_stacks(records):
    reports = re.split(r"Thread (\d+):\n", calltrie("stack", "log", "--per-thread-stacks").stdout)[1:]
    assert [int(tid) for tid in reports[::2]] == sorted({record.tid for record in records})
    for tid, report in zip(reports[::2], reports[1::2]):
        assert report == calltrie("stack", "log", "--tid", tid).stdout + "\n"
    assert "exclude each other" in failure("stack", "log", "--per-thread-stacks", "--aggregate-threads")
    assert "go together" in failure("stack", "log", "--all-stacks")


def finished(records):
    """With an exit that has no entry at the end of each thread, which ends its open calls."""
    return records + [logs.Record(logs.EXIT, 99, own[-1].time, tid) for tid, own in logs.by_thread(records).items()]


@pytest.mark.parametrize("flags", [[], ["--aggregate-threads"]])
def test_stats(records, flags):
    expected = {str(shown(levels)): levels for levels in expected_stacks(calls_of(records), flags)}
    roots = [call for call in calls_of(finished(records)) if len(call.path) == 1]
    for stack in stacks_in(calltrie("stack", "log", "--stats", *flags).stdout):
        levels = expected[str([level[:3] for level in stack])]
        whole = sum(call.duration for call in roots if call.tid in {leaf.tid for leaf in levels[-1][1]})
        for level, (_, calls) in zip(stack, levels):
            durations, own = [call.duration for call in calls] or [0], sum(call.own for call in calls)
            assert [float(figure.rstrip("%")) for figure in level[3:]] == pytest.approx([
                100 * sum(durations) / whole, own, 100 * own / whole, percentile(durations, 0.5),
                percentile(durations, 0.99), statistics.mean(durations), statistics.pstdev(durations)],
                abs=0.051, rel=1e-12)


@pytest.mark.parametrize("flags", [[], ["--aggregate-threads"]])
def test_flame_values_are_self_time_or_counts(records, flags):
    times, counts = Counter(), Counter()
    for call in calls_of(finished(records)):
        line = ";".join(([] if flags else [f"thread_{call.tid}"]) + names(call.path)) + ";"
        times[line] += call.own
        counts[line] += 1
    for kind, expected in ("time", times), ("count", counts):
        text = calltrie("stack", "log", "--all", "--stack-format=flame", "--aggregation-type", kind, *flags).stdout
        assert sorted(text.splitlines()) == sorted(f"{line} {value}" for line, value in expected.items())


def test_graph_of_one_function():
    log = saved(logs.basic(script("+1@0 +2@0 +3@1 -3@3 +2@3 +3@4 -3@5 -2@6 -2@10 "
                                  "+4@10 +2@10 +3@11 -3@15 -2@30 -4@30 -1@40")))
    assert calltrie("graph", log, "#2", "-f", "+self").stdout.splitlines() == [
        "# Function Call Graph for '#2'",
        "=============== BACKTRACE ===============",
        " backtrace #0: hit 1, time         20", "   [0] #1 (0)", "   [1] #4 (0)", "   [2] #2 (0)", "",
        " backtrace #1: hit 1, time         10", "   [0] #1 (0)", "   [1] #2 (0)", "",
        "========== FUNCTION CALL GRAPH ==========",
        "# TOTAL TIME   SELF TIME   FUNCTION",
        "          30          21 : (2) #2",
        "           6           6 :  +-(2) #3",
        "                         :  | ",
        "           3           2 :  +-(1) #2",
        "           1           1 :    (1) #3", ""]
    assert "no call of '#3'" in failure("graph", log, "#3", "-D", "2")
    saved(b"not a recording", "#2")
    assert "(2) #2" in calltrie("graph", "#2", log).stdout
