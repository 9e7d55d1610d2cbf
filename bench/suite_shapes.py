"""Traces that are extreme in one way, at a tenth of the size and at the whole, beside uftrace."""
from pathlib import Path
from typing import Optional

from bench.measure import CALLTRIE, measure, row, table
from bench.suite_trace import HERE, OURS, THEIRS, build, clean, cost_of

# The shape, its size, and the largest that uftrace gets. It stops at 65,535 levels, and needs a minute for each
# analysis of 5,000 tasks.
SHAPES = [("deep", 100_000, 0), ("paths", 1_000_000, 1_000_000), ("threads", 5_000, 500), ("processes", 2_000, 2_000)]


def run(folder: Path) -> None:
    plain, counted = build(folder, "shapes", ["gcc", HERE / "shapes.c"])
    commands = ["report", "graph", "replay"]
    for shape, size, peer_size in SHAPES:
        table(shape, "uftrace")
        for count in size // 10, size:
            theirs: list[Optional[float]] = [None] * 4 if count > peer_size else [
                cost_of([*THEIRS, counted, shape, str(count)], folder, 1).wall,
                *(measure(["uftrace", command], folder, 1).wall for command in commands)]
            ours = [cost_of([*OURS, plain, shape, str(count)], folder)]
            ours += [measure([CALLTRIE, command], folder) for command in commands]
            for command, cost, peer in zip(["record", *commands], ours, theirs):
                row(f"{count:,}: {command}, in {cost.memory:.0f} MB", cost.wall, peer, "s")
    clean(folder)
