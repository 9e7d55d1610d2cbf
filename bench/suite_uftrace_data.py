"""report, graph, replay and folded stacks of folders that uftrace recorded, beside uftrace on the same folder.

CALLTRIE_BENCH_HUGE=1 adds a folder of 5 GB.
"""
import os
import shutil
from pathlib import Path

from bench import script_threads
from bench.measure import CALLTRIE, measure, output_of, row, size_of, table

BYTES_A_ROUND = 110000
COMMANDS = {command: ([command], [command]) for command in ("report", "graph", "replay")}
COMMANDS["folded stacks"] = ["export", "--format=folded"], ["dump", "--flame-graph"]


def compare(title: str, program: Path, size: int, threads: int, *options: str) -> None:
    folder, data = program.parent, program.with_name("uftrace.data")
    output_of(["uftrace", "record", "--no-event", *options, program, str(size // BYTES_A_ROUND // threads),
               str(threads)], folder)
    os.sync()  # or the kernel would take one core to write the folder out
    table(f"{title}, {size_of(data) / 1e6:.0f} MB", "uftrace")
    measure([CALLTRIE, "report"], folder, 1)  # brings the folder into the page cache
    for command, (own_words, their_words) in COMMANDS.items():
        ours = measure([CALLTRIE, *own_words], folder, 5)
        theirs = measure(["uftrace", *their_words, "--no-pager"], folder, 1 if size > 1e8 else 3)
        row(command, ours.wall * 1000, theirs.wall * 1000, "ms")
        row(f"{command}: memory", ours.memory, theirs.memory, "MB")
    shutil.rmtree(data)


def run(folder: Path) -> None:
    program = script_threads.build(folder, "traced", "gcc", "-pg")
    compare("One thread", program, 500_000_000, 1)
    compare("16 threads", program, 500_000_000, 16)
    compare("With all arguments", program, 375_000_000, 1, "-a")
    compare("One thread", program, 10_000_000, 1)
    if os.environ.get("CALLTRIE_BENCH_HUGE"):
        compare("One thread", program, 5_000_000_000, 1)
