"""The terminal browser in tmux; replay --fold; and how long commands show progress and stop."""
import contextlib
import os
import pty
import re
import shlex
import signal
import subprocess
import time
from pathlib import Path

import pytest

import xray_logs
from harness import CALLTRIE, calltrie, failure
from tracing import lines, record
from viewing import HOSTILE, exported_json, hostile_file, stacks_file
from watching import Terminal


class Screen(Terminal):
    def press(self, *keys, until):
        self.tmux("send-keys", *keys)
        return self.wait(until)

    def wait(self, pattern):
        deadline = time.monotonic() + 30
        while not (match := re.search(pattern, text := self.screen(), re.M)):
            assert time.monotonic() < deadline, text
            time.sleep(0.02)
        return match


@contextlib.contextmanager
def browsing(*arguments, editor="false"):
    screen = Screen()
    settings = ["LC_ALL=C.UTF-8", "VISUAL=", f"EDITOR={editor}", "LINES=20", "COLUMNS=70"]  # the size is stale
    command = shlex.join(["env", *settings, str(CALLTRIE), "tui", *arguments])
    screen.tmux("-u", "new-session", "-d", "-x", "110", "-y", "24", f"{command}; echo status $?; read x")
    try:
        screen.wait("top-down")
        yield screen
        screen.press("q", until="status 0")
    finally:
        screen.tmux("kill-server")


def test_trees_table_callers_search_help_and_resize():
    stacks = {"main;parse;lex": 50, "main;parse": 10, "main;print;lex": 10, "main;print;write;flush": 30}
    with browsing(stacks_file(stacks)) as screen:
        screen.wait(r"60\.00% +60 +10 +60 +▾ parse\n.* lex\n.*▸ print\n\n")
        screen.press("z", until=r"▸ main\n\n")
        screen.press("x", until=r"^3/4 ")
        screen.press("/", "FLU", "Enter", until=r"▾ write\n.* flush\n(.*\n)*6/7 ")
        screen.press("/", "lex", "Enter", until=r"^3/7 ")
        screen.press("n", until=r"^7/7 ")
        screen.press("c", until=r"60 +▾ lex\n.* 50 +▸ parse\n.* 10 +▸ print\n")
        screen.press("b", "j", "Enter", until=r"▸ lex\n.*30\.00% +30 +30 +▾ flush\n.*▸ write\n.*▸ parse")
        screen.press("f", "s", until=r"Function\n.*100 +0 +100 +main\n")
        screen.press("r", until="only a trace")
        screen.press("?", until="jump to the hottest path")
        screen.press("Space", until="main")
        screen.tmux("resize-window", "-x", "60", "-y", "6")
        screen.wait(r"\A.*\n.*\n100\.00%.*main\n.*\n.*\n1/6 .*\n\Z")
        screen.tmux("resize-window", "-x", "5", "-y", "2")
        screen.press("G", until=r"^6/6")
        screen.tmux("resize-window", "-x", "110", "-y", "24")
        screen.wait(r"█.* main\n")


def test_names_stay_text():
    with browsing(hostile_file()) as screen:
        for name in HOSTILE.values():
            screen.wait(re.escape(name) + "$")
    assert "needs a terminal" in failure("tui", "hostile")


def test_the_editor_gets_the_source_line(build):
    record([build("tree.c", "-O2", "-g")])
    with browsing(editor="sh -c 'echo $0 $1 >edited'") as screen:
        screen.press("/", "nap", "Enter", "e", "?", until="Any key")
        screen.press("Space", until="main")
    assert re.fullmatch(r"\+1[67] /.*/tree\.c\n", Path("edited").read_text())


@pytest.mark.parametrize("options", [[], ["-N", "finish"]], ids=["seeks", "spools"])
def test_replay_unfolds_calls_and_goes_to_a_time(build, options):
    record([build("many_calls.c", "-O0"), "400000"], "-A", "step@arg1/i32", "--no-libcall")
    events = exported_json("chrome", "-F", "step@if:arg1==345678")["traceEvents"]
    moment = next(event["ts"] for event in events if event["ph"] == "B")
    with browsing(*options) as screen:
        screen.press("r", until=r"▸ main\(\)")
        screen.press("j", "Enter", until=r"▸ round_of_steps")
        screen.press("j", "j", "Enter", until=r"step\(100\)\n.* step\(101\)\n")
        screen.press("@", f"{moment:.3f}us", "Enter", until=r"earlier calls.*\n.*step\(34567[78]\)")
        screen.press("Left", "Left", "k", "Enter", until=r"main\(\)\n.*round_of_steps")
        screen.press("@", "1h", "Enter", until=r"earlier calls.*\n\n")


def test_fold_prints_a_run_once_with_its_count_and_time():
    records = xray_logs.script("+1@0 +2@0 +3@1 -3@2 +3@2 -3@4 -2@5 +2@5 +3@6 -3@7 +3@7 -3@9 -2@10 "
                               "+2@10 +3@11 -3@12 -2@20 +4@20 -4@21 -1@30")
    text = calltrie("replay", "--fold", "-f", "duration", xray_logs.saved(xray_logs.basic(records))).stdout
    assert [" ".join(line.split()) for line in text.splitlines()[1:]] == [
        "| #1() {", "| #2() { /* 2 times */", "6 | #3(); /* 2 times */", "10 | } /* #2 */", "| #2() {", "1 | #3();",
        "10 | } /* #2 */", "1 | #4();", "30 | } /* #1 */"]


def test_fold_holds_long_runs_and_keeps_different_arguments_apart(build):
    program = build("many_calls.c", "-O0")
    record([program, "300000"], "--no-libcall")
    assert lines("--fold")[1:3] == ["round_of_steps() { /* 3000 times */", "step(); /* 100 times */"]
    record([program, "100000"], "--no-libcall", "-A", "step@arg1/i32")
    assert lines("--fold") == lines()


@contextlib.contextmanager
def reading_slowly(*arguments, **streams):
    """The command waits for the rest of its input."""
    with subprocess.Popen([CALLTRIE, *arguments, "-"], stdin=subprocess.PIPE, env=os.environ | {"TERM": "xterm"},
                          **streams) as process:
        try:
            yield process
        finally:
            process.kill()


def test_progress_shows_on_a_terminal_and_is_wiped():
    reader, writer = pty.openpty()
    with open(reader, "rb", buffering=0) as terminal:
        with reading_slowly("export", "-o", "out.folded", stderr=writer) as process:
            assert terminal.read(999).startswith(b"\rcalltrie: reading, ")
            process.communicate(b"a;b 1\n")
        os.write(writer, b"end")
        os.close(writer)
        rest = b""
        while not rest.endswith(b"end"):
            rest += terminal.read(999)
    assert rest.endswith(b"\r\033[Kend") and Path("out.folded").read_text() == "a;b 1\n"


def test_a_closed_pipe_stops_the_work():
    with reading_slowly("graph", stdout=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.wait(30) == 0


def test_an_interrupt_leaves_the_earlier_file_and_no_draft():
    # Each of 40,000 levels has a line of its own, which makes gigabytes.
    records = xray_logs.script(" ".join(f"+1@{time}" for time in range(40000)))
    log = xray_logs.saved(xray_logs.basic(records))
    Path("out.folded").write_text("earlier")
    with subprocess.Popen([CALLTRIE, "export", log, "-o", "out.folded"]) as process:
        while process.poll() is None and not any(path.stat().st_size for path in Path().glob(".calltrie-*")):
            time.sleep(0.001)
        process.send_signal(signal.SIGINT)
    assert process.returncode == -signal.SIGINT
    assert sorted(os.listdir()) == [log, "out.folded"] and Path("out.folded").read_text() == "earlier"
