"""Filters give what they promise, the same at recording and at analysis, and the same as uftrace's replay."""
import random

import pytest

from harness import SANITIZED, calltrie, failure, run
from tracing import counts, lines, record, replay, shapes

RECURSION = "recurse(recurse(recurse(leaf)))"

CASES = {
    "-F work": f"work({RECURSION} nap(usleep leaf))",
    "-F load -F nap": "load(malloc leaf release(free)) nap(usleep leaf)",
    "-F work -N recurse": "work(nap(usleep leaf))",
    "-N work -N load": "main(leaf)",
    "-H work -H recurse -N load": "main(leaf nap(usleep leaf) leaf)",
    "-D 2": "main(load work leaf)",
    "-F work -D 2": "work(recurse nap)",
    "-D 2 -H work": "main(load recurse nap leaf)",
    "-t 20ms": "main(work(nap(usleep)))",
    "-t 20000000.000ns": "main(work(nap(usleep)))",
    "-C release": "main(load(release))",
    "-C release -C nap": "main(load(release) work(nap))",
    "-C ^(na|rel)": "main(load(release) work(nap))",
    "--match=glob -C rel*": "main(load(release))",
    "-C nap -C release -t 20ms": "main(work(nap))",
    "-t 1000s -T release@trace": "main(load(release))",
    "-C nap -T release@trace": "main(load(release) work(nap))",
    "--through nap": "main(work(nap(usleep leaf)))",
    "--through nap -t 20ms": "main(work(nap(usleep)))",
    "-C leaf -F work -D 3": "work(recurse(recurse) nap(leaf))",
    "-F lea": "",
    "-F ea[f]": "leaf leaf leaf leaf",
    "-Z 8 --no-libcall": "main(load(release) work(recurse(recurse(recurse)) nap))",
    "-T work@depth=2 -N load": "main(work(recurse nap) leaf)",
    "-D 2 -T work@depth=3": "main(load work(recurse(recurse) nap(usleep leaf)) leaf)",
    "-T work@time=20ms -N load": "main(work(nap(usleep)) leaf)",
    "-T work@size=8 -N load --no-libcall": "main(work(recurse(recurse(recurse)) nap) leaf)",
    "-T load@filter -T release@notrace": "load(malloc leaf)",
    "-T release@caller -T load@hide": "main(release)",
    "--trace=off -T nap@trace_on": "main>(work>(nap(usleep leaf)) leaf)",
    "-T release@trace_off -T nap@trace_on": "main(load<(malloc leaf) work(nap(usleep leaf)) leaf)",
    "-T release@finish": "main<(load<(malloc leaf release<))",
}


@pytest.fixture
def program(build):
    return build("tree.c", "-O2")


@pytest.mark.parametrize("options", CASES)
def test_filter(program, options):
    record([program])
    record([program], "-o", "narrow", *options.split())
    assert replay("narrow") == replay(*options.split())
    if "trace_off" not in options:
        assert replay("narrow") == CASES[options]
    assert " | ".join(shapes(calltrie("--no-event", *options.split(), program).stdout)) == replay("narrow")


def test_tracing_is_switched_off_and_on(program):
    record([program], "-T", "release@trace_off", "-T", "nap@trace_on")
    assert counts() == {"main": 1, "load": 1, "malloc": 1, "leaf": 3, "work": 0, "nap": 1, "usleep": 1}


def random_options(chance):
    def name():
        return chance.choice(["main", "load", "leaf", "release", "work", "recurse", "nap", "^re", "^.{4}$"])

    actions = ["trace", "depth=1", "depth=3", "size=20", "time=20ms", "trace_off"]
    makers = 3 * [lambda: [chance.choice(["-F", "-N", "-H", "-C", "--through"]), name()]] + [
        lambda: ["-D", str(chance.randint(1, 4))],
        lambda: ["-T", f"{name()}@{chance.choice(actions)}"],
        lambda: chance.choice([["-t", "20ms"], ["-Z", "20"], ["--no-libcall"]]),
    ]
    return [word for _ in range(chance.randint(1, 4)) for word in chance.choice(makers)()]


@pytest.mark.parametrize("seed", range(2 if SANITIZED else 4))
def test_recording_with_a_filter_equals_replaying_with_it(program, seed):
    chance = random.Random(seed)
    record([program])
    for _ in range(25):
        options = random_options(chance)
        calltrie("record", "--no-event", "-o", "narrow", *options, program)
        assert lines("narrow") == lines(*options), options


@pytest.mark.parametrize("options", [
    "", "-F work", "-F work -N recurse", "-H work", "-D 2", "-F work -D 2", "-t 20ms", "-C release", "-C ^re",
    "-T work@depth=2", "-T work@time=20ms", "-t 1s -T release@trace", "--no-libcall", "--no-comment", "--no-merge",
    "-T leaf@color=red",
])
def test_replay_is_uftraces(build, options):
    program = build("tree.c", "-O2", "-pg")
    record([program])
    run("uftrace", "record", "--no-event", program)
    common = ["replay", "-f", "none", "-N", "^__", *options.split()]
    assert calltrie(*common, "calltrie.data").stdout == run("uftrace", *common, "--no-pager").stdout


def test_time_range(program):
    record([program])
    assert replay("-r", "10ms~") == "main>(work>(nap>(usleep> leaf)) leaf)"
    assert replay("-r", "~20ms").endswith("nap<(usleep<)))")


def test_backtrace_trigger(program):
    record([program], "-F", "release", "-T", "release@backtrace")
    assert [line.split()[-2] for line in lines() if "[" in line] == ["main", "load"]


@pytest.mark.parametrize("options, reason", [
    ("-C relase", "no function is named 'relase'; near names: release"),
    ("-F sleep", "near names: usleep"),
    ("-C unused", "'unused' was never called"),
    ("-C release -t 1s", "no call that was asked for ran that long"),
    ("--trace=off", "no trace_on trigger"),
    ("-F load -N main", "no call passes all of the filters together"),
])
def test_empty_result_says_why(program, options, reason):
    record([program])
    assert reason in calltrie("replay", *options.split()).stderr
    assert reason in calltrie(*options.split(), program).stderr


@pytest.mark.parametrize("options, cause", [
    ("-t 5parsecs", "-t"),
    ("-D 0", "-D"),
    ("-T main@dept=2", "depth"),
    ("-T main", "has no action"),
    ("-r 5ms", "range"),
    ("-F *x", "--match=glob"),
    ("-F f@if:arg1=3", "not a condition"),
    ("--kernel", "not supported"),
    ("--no-such-option", "is not an option"),
    ("-A f@arg1/q", "formats"),
    ("-A f@arg1%rbx", "registers"),
])
def test_bad_option_is_refused_before_the_program_runs(options, cause, tmp_path):
    assert cause in failure(*options.split(), "touch", "ran")
    assert not (tmp_path / "ran").exists()
