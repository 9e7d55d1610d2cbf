"""Live output, top, summaries and context switches. `record --no-event` is the measure for what they cost."""
import os
import statistics
import subprocess
import time
from pathlib import Path

from bench.measure import CALLTRIE, ROOT, Command, measure, output_of, row, size_of, table
from bench.suite_trace import HERE, WORKLOADS, added, build, clean, cost_of, our_calls

PLAIN: Command = [CALLTRIE, "record", "--no-event"]


def delays(service: Path, count: int) -> list[float]:
    """From an order to the program until the line of its call, in milliseconds."""
    found = []
    with subprocess.Popen([CALLTRIE, "--no-libcall", "--no-event", service], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, bufsize=0) as live:
        assert live.stdin and live.stdout
        for turn in range(count):
            start, text = time.perf_counter(), b""
            live.stdin.write(b"request 1\n")
            while b"/* request */" not in text:
                text += os.read(live.stdout.fileno(), 1 << 16)
            found.append((time.perf_counter() - start) * 1e3)
            time.sleep(turn * 0.0037 % 0.06)
    return found


def run_live(folder: Path) -> None:
    service = build(folder, "service", ["gcc", ROOT / "tests" / "programs" / "service.c"])[0]
    first, *later = delays(service, 60)
    table("live: from a call until its line", "")
    row("the program's first call, start-up included", first, None, "ms")
    row("later calls, median", statistics.median(later), None, "ms")
    row("later calls, longest", max(later), None, "ms")


def run_costs(folder: Path) -> None:
    work = WORKLOADS[0]
    program = build(folder, work.name, work.compile)[0]
    for size in "30000", "300000":
        command: Command = [program, HERE / "calls.js", size]
        runs = 7 if size == "30000" else 1
        base, plain = cost_of(command, folder, runs), cost_of([*PLAIN, *command], folder, runs)
        calls, events_size = our_calls(folder), size_of(folder / "calltrie.data")
        events_report = measure([CALLTRIE, "report"], folder)
        table(f"Duktape, {calls / 1e6:.0f} million calls", "events")
        for words in "record", "top", "record --summary":
            cost = cost_of([CALLTRIE, *words.split(), *command], folder, runs)
            for kind, ours, theirs in zip(("time", "CPU"), added(cost, base, calls), added(plain, base, calls)):
                row(f"{words}: {kind} added to a call", ours, theirs, "ns")
            row(f"{words}: memory", cost.memory, plain.memory, "MB")
        row("summary: file", size_of(folder / "calltrie.data") / 1e6, events_size / 1e6, "MB")
        row("summary: report", measure([CALLTRIE, "report"], folder).wall * 1e3, events_report.wall * 1e3, "ms")


def run_switches(folder: Path) -> None:
    program = build(folder, "handoff", ["gcc", HERE / "handoff.c"])[0]
    turns = 100_000
    table("context switches", "--no-event")
    for name, pause in ("one run after another", 0.0), ("the first in a while", 1.5):
        ours, theirs = (measure([*tool, program], folder, 5 if pause else 41, lambda: time.sleep(pause)).wall * 1e3
                        for tool in (PLAIN[:2], PLAIN))
        row(f"a trivial program, {name}", ours, theirs, "ms")
    ours, theirs = (cost_of([*tool, program, str(turns)], folder).wall / (2 * turns) * 1e6
                    for tool in (PLAIN[:2], PLAIN))
    row("a handoff between two threads", ours, theirs, "us")
    output_of([*PLAIN[:2], program, str(turns)], folder)
    row("file size for a handoff", size_of(folder / "calltrie.data") / (2 * turns), None, "B")


def run(folder: Path) -> None:
    run_live(folder)
    run_costs(folder)
    run_switches(folder)
    clean(folder)
