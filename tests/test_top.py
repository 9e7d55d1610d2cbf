"""The table of top, on a pipe and in a terminal."""
import os
import re
import subprocess

import pytest

from harness import CALLTRIE, SANITIZED, calltrie, failure
from watching import eventually, serving, terminal

ROW = re.compile(r" *([\d.]+)% +([\d.]+)%  (.{10})  (.{10})  +(\d+)  (.*)")
UNITS = {"us": 1e-6, "ms": 1e-3, "s": 1}


@pytest.fixture
def service(build):
    return build("service.c", "-O1")


def seconds(text):
    return float(text.split()[0]) * UNITS[text.split()[1]] if text.strip() else 0


def tables(text):
    """Each has a row for each function: its share, its self and total time, and its count."""
    return [{row[6]: (float(row[1]), seconds(row[3]), seconds(row[4]), int(row[5]))
             for row in map(ROW.match, table.splitlines()) if row} for table in text.split("Function\n")[1:]]


def test_counts_of_the_tables_add_up_to_those_of_the_run(service):
    done = calltrie("top", "--interval=0.1", "--no-libcall", "--no-event", "-s", "call", service, status=5,
                    input="request 700\nnap 150\nclients 10\nnap 600\nexit 5\n")
    *parts, whole = tables(done.stdout)
    assert len(parts) >= 3 and "service, traced: all " in done.stdout and os.listdir() == []
    assert whole["leaf"][3] == sum(part.get("leaf", [0] * 4)[3] for part in parts) == 2800 + 60
    assert list(whole)[:2] == ["recurse", "leaf"] and whole["nap"][1] >= 0.75
    assert whole["recurse"][2] <= whole["request"][2]
    # A call that is still running has the time of each table.
    assert any(part.get("nap", [0] * 4)[0::3] == (100, 0) for part in parts)


def test_filters_apply(service):
    assert set(tables(calltrie("top", "-F", "recurse", "--no-event", service, input="request 9\n").stdout)[-1]) == {
        "recurse", "leaf"}


def test_call_that_a_filter_holds_back_gets_all_its_time(service):
    whole = tables(calltrie("top", "-t", "10ms", "--interval=0.1", "--no-libcall", "--no-event", service,
                            input="nap 20\nnap 600\n").stdout)[-1]
    assert whole["nap"][1] >= 0.62 and whole["main"][1] < 0.2


def test_samples_show_time_on_the_processor(service):
    done = calltrie("top", "--sample", "--interval=0.1", "--rows=1000", service, input="spin 400\nnap 300\n")
    *parts, whole = tables(done.stdout)
    assert next(iter(whole)) == "spin" and 0.2 < whole["spin"][1] < 0.6 and any("spin" in part for part in parts)
    assert whole["main"][2] >= whole["spin"][2] and whole.get("nap", [0] * 4)[2] < 0.05
    totals = [row[2] for row in whole.values() if not row[1]]
    assert totals == sorted(totals, reverse=True)
    assert os.listdir() == [] and "/dev/null" not in done.stderr


@pytest.mark.parametrize("options", [[], ["--sample"]])
def test_running_process(service, options):
    with subprocess.Popen([service], stdin=subprocess.PIPE, stderr=subprocess.PIPE, bufsize=0) as process:
        process.stdin.write(b"spin 10\nnap 10\n" * 100)
        process.stderr.readline()
        done = calltrie("top", "-p", process.pid, "--duration=0.5", "--interval=0.1", *options)
        assert process.poll() is None
        process.kill()
    *parts, whole = tables(done.stdout)
    assert parts and whole["spin"][1] > 0.02 and whole["main"][2] >= whole["spin"][2]
    assert options or whole["linux:schedule"][3] >= 2


@pytest.mark.skipif(SANITIZED, reason="the sanitizer holds freed memory back")
def test_memory_does_not_follow_the_calls(service):
    def heap():
        with open(f"/proc/{live.process.pid}/status") as status:
            return int(re.search(r"RssAnon:\s*(\d+)", status.read())[1])

    with serving("top", service) as live:
        live.do("request 300000")
        live.expect("Function")
        before = heap()
        live.do("request 3000000")
        assert heap() - before < 4000
        assert tables(live.end())[-1]["request"][3] == 2


@pytest.mark.parametrize("options", [[], ["--sample"]])
def test_terminal_shows_one_table_below_the_program(service, options):
    with terminal() as window:
        window.type(CALLTRIE, "top", "--interval=0.2", *options, service)
        window.expect("Function")
        for _ in range(12):
            window.type("spin", 60)
        eventually(lambda: re.search(r"\d  spin$", window.screen(), re.M))
        eventually(lambda: window.screen("-S", "-").count("done spin") == 12)
        above, below = window.screen().split("service, ")
        assert "done spin" in above and "done spin" not in below and below.count("Function") == 1
        window.tmux("resize-window", "-x", 70, "-y", 20)
        eventually(lambda: window.screen().splitlines()[6].endswith("Function"))
        window.tmux("send-keys", "C-c")
        eventually(lambda: re.search(r": all .*spin.*ready>", window.screen("-S", "-"), re.S))
        assert window.tmux("display", "-p", "#{scroll_region_lower}").strip() == "19"


def test_stopping_gives_the_terminal_back(service):
    with terminal() as window:
        window.type(CALLTRIE, "top", "--interval=0.1", service)
        window.expect("Function")
        window.tmux("send-keys", "C-z")
        assert "Function" not in window.expect("Stopped")
        assert window.tmux("display", "-p", "#{scroll_region_lower}").strip() == "29"
        window.type("fg")
        window.expect("Function")


@pytest.mark.parametrize("options, message", [(["-s", "size"], "self, total"), (["--interval=0"], "--interval"),
                                              (["--sample", "-F", "f"], "no filters"), (["-o", "x"], "no file"),
                                              (["--freq=9"], "--sample")])
def test_bad_options(service, options, message):
    assert message in failure("top", *options, service)
