"""replay, report and info: their layouts, their figures, and what they do on a terminal."""
import os
import pty
import re
import shlex
import subprocess
import time

import pytest

from harness import CALLTRIE, PROGRAMS, calltrie, run
from tracing import counts, lines, record, rows, uftrace_has_our_layouts


@pytest.fixture
def program(build):
    return build("tree.c", "-O2", "-pg")


def layout(text):
    """The text without its numbers, but with the room that they take."""
    text = re.sub(r" *\d+\.\d{3} +(us|ms|s)\b", lambda amount: "T" * len(amount[0]), text)
    return re.sub(r" *\b[0-9][0-9a-f.]*", lambda number: "N" * len(number[0]), text)


@pytest.mark.parametrize("command", [
    "replay",
    "replay -f time,delta,elapsed",
    "replay -f +task,module",
    "replay --column-view",
    "replay --task-newline",
    "report -s func",
    "report -s func --avg-total",
    "report -s func --avg-self",
    "report -s func -f call,self,total-avg",
])
def test_layout_is_uftraces(program, command):
    if not uftrace_has_our_layouts():
        pytest.skip("the layouts are those of uftrace 0.13")
    record([program])
    run("uftrace", "record", "--no-event", program)
    options = [*command.split(), "-F", "work"]
    ours, theirs = calltrie(*options, "calltrie.data").stdout, run("uftrace", *options, "--no-pager").stdout
    assert layout(ours).splitlines()[:1] == layout(theirs).splitlines()[:1]
    assert layout(ours).splitlines()[2:] == layout(theirs).splitlines()[2:]


def test_flat(program):
    record([program], "-F", "release")
    assert [
        re.search(r"(==>|<==).*ip \((\w+)\)", line).groups()
        for line in calltrie("replay", "--flat").stdout.splitlines()
    ] == [("==>", "release"), ("==>", "free"), ("<==", "free"), ("<==", "release")]


def test_figures_add_up(program):
    before = time.monotonic_ns()
    record([program], "-F", "main")
    table = rows("-f", "total,self,call,total-min,total-max,p50,p90,p99")
    assert sum(row["self"] for row in table.values()) == table["main"]["total"] < time.monotonic_ns() - before
    assert 30e6 <= table["usleep"]["total"] <= table["nap"]["total"]
    recurse = table["recurse"]
    assert recurse["call"] == 3 and recurse["total"] == recurse["total-max"] == recurse["p99"]
    assert recurse["total-min"] < recurse["p50"] < recurse["total-max"]
    assert before < float(calltrie("replay", "-f",
                                   "time").stdout.splitlines()[1].split()[0]) * 1e9 < time.monotonic_ns()


def test_sorting(program):
    record([program], "-F", "main")
    assert list(rows())[:4] == ["main", "work", "nap", "usleep"]
    assert list(rows("-s", "self"))[0] == "usleep"
    assert list(rows("-s", "call,func"))[:3] == ["leaf", "recurse", "free"]


def test_demangling(build):
    record([build("arguments.cc", "-O2")])
    assert "own::twice" in counts()
    assert "int own::twice<int>(int)" in counts("--demangle=full")
    assert "_ZN3own5twiceIiEET_S1_" in counts("--demangle=no")


def test_names_cannot_steer_a_terminal_or_a_spreadsheet(build):
    run("objcopy", "--redefine-sym=nap=n\033[2Jap", '--redefine-sym=load==1+1,"x"', build("tree.c", "-O2"), "odd")
    record(["./odd"])
    for command in "replay", "report", "info --symbols":
        assert "\033" not in calltrie(*command.split()).stdout
    assert {"n\\x1b[2Jap", "'=1+1,\"x\""} <= set(counts())


def test_info(program):
    record([program, "3"])
    text = calltrie("info").stdout
    assert f"exe image           : {program}\n" in text
    assert "exited with code: 3" in text and "number of tasks     : 1" in text


def test_live_can_keep_the_recording_and_report(program):
    text = calltrie("--record", "--no-event", "--report", "-C", "release", program).stdout
    assert text.index("Total time") < text.index("release();")
    assert lines()[2] == "release();"


def on_terminal(*arguments, pager):
    reader, writer = pty.openpty()
    subprocess.run([CALLTRIE, *arguments], stdout=writer, check=True, env=os.environ | {
        "PAGER": pager,
        "TERM": "xterm"
    })
    os.close(writer)
    with open(reader, "rb", buffering=0) as terminal:
        return terminal.read(1 << 16).decode()


def test_colour_and_pager_only_on_a_terminal(program):
    record([program])
    pager = "sed s/^/paged:/"
    assert "\033[" in on_terminal("replay", pager=pager) and "paged:" in on_terminal("replay", pager=pager)
    assert "\033[" not in on_terminal("replay", "--color=no", pager=pager)
    assert "paged:" not in on_terminal("replay", "--no-pager", pager=pager)
    piped = calltrie("replay", env=os.environ | {"PAGER": pager}).stdout
    assert "\033[" not in piped and "paged:" not in piped and "\033[" in calltrie("replay", "--color=yes").stdout


def test_interrupt_on_a_real_terminal_ends_the_program_and_shows_its_calls(build, tmp_path):
    tmux = ["tmux", "-S", tmp_path / "socket", "-f", "/dev/null"]

    def wait_for(pattern):
        deadline = time.monotonic() + 60
        while not re.search(pattern, screen := run(*tmux, "capture-pane", "-p").stdout):
            assert time.monotonic() < deadline, screen
            time.sleep(0.02)

    command = shlex.join(map(str, [CALLTRIE, "-H", "leaf", build("processes.c", "-O2"), "waits"]))
    run(*tmux, "new-session", "-d", "-x", "100", "-y", "10", f"PAGER=less exec {command}")
    try:
        wait_for(r"^\d+\n")
        run(*tmux, "send-keys", "C-c")
        wait_for(r"main\(\)(.|\n)*\n:")
        run(*tmux, "send-keys", "G")
        wait_for(r"\[0\] main")
    finally:
        run(*tmux, "kill-server", status=None)


def test_rust_names_and_panic():
    run("rustc", "-O", "-o", "panic", PROGRAMS / "panic.rs")
    assert record(["./panic"], "-F", "^panic::", "-D", "2").stdout == "true\n"
    assert [line for line in lines("-H", "^[^p]") if "panic::" in line] == [
        "panic::main() {", "panic::fail();", "panic::report();", "} /* panic::main */"]
    assert any(re.fullmatch(r"panic::fail::h[0-9a-f]{16}", name) for name in counts("--demangle=full"))
