"""Times commands and prints the rows of the benchmark's tables."""
import os
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Optional, Sequence, Union

ROOT = Path(__file__).resolve().parent.parent
WORK = ROOT / "build" / "bench"
CALLTRIE = ROOT / "build" / "calltrie"

Command = Sequence[Union[str, Path]]


@dataclass
class Cost:
    wall: float  # seconds
    cpu: float  # seconds, children included
    memory: float  # megabytes resident in the largest process


def run_once(command: Command, folder: Path) -> Cost:
    # GNU time measures the memory: a child of this process would start from Python's.
    with tempfile.NamedTemporaryFile("r") as peak, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(["/usr/bin/time", "-f", "%M", "-o", peak.name, *command], cwd=folder,
                                   stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - start
        process.returncode = status
        errors.seek(0)
        if status:
            raise RuntimeError(f"{command} failed: {errors.read()}")
        return Cost(wall, usage.ru_utime + usage.ru_stime, int(peak.read()) / 1024)


def measure(command: Command, folder: Path, runs: int = 3, before: Optional[Callable[[], object]] = None) -> Cost:
    """The median of each figure. `before` runs ahead of each run, untimed."""
    costs = []
    for _ in range(runs):
        if before:
            before()
        costs.append(run_once(command, folder))
    return Cost(statistics.median(cost.wall for cost in costs), statistics.median(cost.cpu for cost in costs),
                statistics.median(cost.memory for cost in costs))


def output_of(command: Command, folder: Path) -> str:
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


def size_of(path: Path) -> int:
    return sum(file.stat().st_size for file in path.iterdir()) if path.is_dir() else path.stat().st_size


def table(title: str, peer: str) -> None:
    print(f"\n| {title:<58} | {'calltrie':>12} | {peer:>12} | {'ratio':>7} |")
    print(f"|{'-' * 60}|{'-' * 13}:|{'-' * 13}:|{'-' * 8}:|", flush=True)


def row(work: str, ours: float, theirs: Optional[float], unit: str) -> None:
    """The ratio says how many times less calltrie needs."""
    def shown(value: float) -> str:
        return f"{value:.{0 if value >= 100 else 1 if value >= 10 else 2 if value >= 1 else 3}f} {unit}"

    peer, ratio = ("", "") if theirs is None else (shown(theirs), f"{theirs / max(ours, 1e-9):.1f}")
    print(f"| {work:<58} | {shown(ours):>12} | {peer:>12} | {ratio:>7} |", flush=True)
