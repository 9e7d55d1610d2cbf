"""export beside uftrace dump and perf script; and how soon the terminal browser and the HTML page answer."""
import os
import pty
import select
import shutil
import statistics
import subprocess
import time
from pathlib import Path
from typing import Sequence

from bench import sampling
from bench.browser import Browser
from bench.measure import CALLTRIE, ROOT, Command, measure, output_of, row, size_of, table
from bench.suite_trace import WORKLOADS, build, our_calls

DUKTAPE = WORKLOADS[0]
DOWN, END = "j", "G"
# Each of these changes the screen.
KEYS = [DOWN, "x", "b", DOWN, "\n", "x", "f", "s", END, "c", "x", "t", "z", "/", "e", "\n", "n", "r", DOWN, "\n"]


def output_size(command: Command, folder: Path) -> float:
    """In megabytes."""
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        return int(subprocess.check_output(["wc", "-c"], stdin=process.stdout)) / 1e6


def exports(folder: Path) -> None:
    plain, counted = build(folder, DUKTAPE.name, DUKTAPE.compile)
    output_of([CALLTRIE, "record", "--no-event", plain, *DUKTAPE.arguments], folder)
    output_of(["uftrace", "record", "--no-event", counted, *DUKTAPE.arguments], folder)
    os.sync()  # or the writing of those files would take a processor
    table(f"export, {our_calls(folder) / 1e6:.1f} million calls", "uftrace dump")
    for flag in "--flame-graph", "--chrome":
        theirs = measure(["uftrace", "dump", flag], folder, 1)
        for data in "calltrie.data", "uftrace.data":
            ours = measure([CALLTRIE, "dump", flag, data], folder, 5)
            row(f"{flag}, from {data}", ours.wall, theirs.wall, "s")
        row("  memory", ours.memory, theirs.memory, "MB")
    shutil.rmtree(folder / "uftrace.data")
    for name in "perfetto", "speedscope", "pprof", "svg", "html":
        row(name, measure([CALLTRIE, "export", f"--format={name}"], folder).wall, None, "s")
    table("size of that timeline as perfetto", "as chrome")
    sizes = [output_size([CALLTRIE, "export", f"--format={name}"], folder) for name in ("perfetto", "chrome")]
    row("file", sizes[0], sizes[1], "MB")


def flame_graph() -> None:
    data = sampling.million()
    table(f"perf.data, {sampling.sample_count(data):,} samples", "perf script")
    ours = measure([*sampling.HOME, CALLTRIE, "export", "--format=svg", data], data.parent, 5)
    theirs = measure([*sampling.HOME, "perf", "script", "--no-inline", "-i", data], data.parent, 1)
    row("to a flame graph, beside the text alone", ours.wall, theirs.wall, "s")


def wait_for_screen(terminal: int, text: bytes = b"") -> None:
    """Until the output has the text, or for any output; then takes what else has come."""
    seen = b""
    while not seen or text not in seen or select.select([terminal], [], [], 0)[0]:
        if not select.select([terminal], [], [], 30)[0]:
            raise RuntimeError("the browser does not answer")
        seen += os.read(terminal, 1 << 16)


def answer_time(terminal: int, key: str, text: bytes = b"") -> float:
    while select.select([terminal], [], [], 0)[0]:
        os.read(terminal, 1 << 16)
    start = time.perf_counter()
    os.write(terminal, key.encode())
    wait_for_screen(terminal, text)
    return (time.perf_counter() - start) * 1000


def start_browser(data: Path) -> tuple[int, int]:
    process, terminal = pty.fork()
    if not process:
        os.execve(CALLTRIE, ["calltrie", "tui", str(data)], {"TERM": "xterm", "LINES": "50", "COLUMNS": "160"})
    return process, terminal


def browse(data: Path) -> None:
    start = time.perf_counter()
    process, terminal = start_browser(data)
    wait_for_screen(terminal, b"main")
    row("tui: first screen", time.perf_counter() - start, None, "s")
    early = []
    while time.perf_counter() - start < 3:
        early += [answer_time(terminal, "?", b"search for a name"), answer_time(terminal, " ", b"main")]
        time.sleep(0.02)
    row("tui: slowest key in the first 3 s, while it reads", max(early), None, "ms")
    times = []
    for key in KEYS:
        times.append(answer_time(terminal, key))
        time.sleep(1.5 if key == "r" else 0.1)  # for the first calls to be listed
    row(f"tui: median of {len(KEYS)} keys through all panes", statistics.median(times), None, "ms")
    row("tui: slowest of them", max(times), None, "ms")
    status = Path(f"/proc/{process}/status").read_text()
    row("tui: memory", int(status.split("VmHWM:")[1].split()[0]) / 1024, None, "MB")
    os.write(terminal, b"q")
    os.waitpid(process, 0)
    os.close(terminal)


def open_page(folder: Path) -> None:
    page = folder / "calltrie.html"
    row("html: written in", measure([CALLTRIE, "html"], folder).wall, None, "s")
    row("html: size", size_of(page) / 1e6, None, "MB")
    browser = Browser()
    start = time.perf_counter()
    browser.open(page)
    row("html: opened and drawn by Chromium in", time.perf_counter() - start, None, "s")
    browser.close()


def viewers(title: str, folder: Path, command: Sequence[object]) -> None:
    output_of([CALLTRIE, "record", *map(str, command)], folder)
    table(f"{title}, {our_calls(folder) / 1e6:.1f} million calls", "")
    browse(folder / "calltrie.data")
    open_page(folder)


def long_trace(folder: Path) -> None:
    viewers("Duktape", folder, [build(folder, DUKTAPE.name, DUKTAPE.compile)[0], DUKTAPE.arguments[0], 230000])


def wide_trie(folder: Path) -> None:
    output_of(["gcc", "-O1", "-o", "paths", ROOT / "bench/programs/paths.c"], folder)
    viewers("A path for each call", folder, [folder / "paths"])


def run(folder: Path) -> None:
    exports(folder)
    flame_graph()
    long_trace(folder)
    wide_trie(folder)
    for path in folder.glob("calltrie.data*"):
        path.unlink()
