"""The flight recorder and --no-time beside two clock reads, and what attaching does to Redis."""
import contextlib
import os
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Iterator

from bench.measure import CALLTRIE, Command, output_of, row, table
from bench.suite_trace import HERE, OURS, WORKLOADS, added, build, clean, cost_of, our_calls


def run_costs(folder: Path) -> None:
    output_of(["gcc", "-O2", HERE / "clock_reads.c", "-o", "clock_reads"], folder)
    floor = statistics.median(float(output_of(["./clock_reads"], folder)) for _ in range(3))
    for work in WORKLOADS:
        program = [build(folder, work.name, work.compile)[0], *work.arguments]
        base = cost_of(program, folder, 9)
        cost_of([*OURS, *program], folder, 1)
        calls = our_calls(folder)
        table(f"{work.name}: time added to a call", "2 reads")
        for options in "--ring 4M", "--no-time":
            row(options, added(cost_of([*OURS, *options.split(), *program], folder, 5), base, calls)[0], floor, "ns")
    long_run: Command = [folder / "duktape", HERE / "calls.js", "600000"]
    plain, traced = cost_of(long_run, folder, 5), cost_of([*OURS, "--no-time", "-C", "duk_create_heap", *long_run],
                                                          folder, 5)
    row(f"--no-time -C with one call in {plain.wall:.1f} s: slower by", 100 * (traced.wall / plain.wall - 1), None, "%")


def load(folder: Path, socket: str, requests: int) -> float:
    """Returns the seconds that it took."""
    start = time.perf_counter()
    output_of(["taskset", "-c", str(max(os.sched_getaffinity(0))), "redis-benchmark", "-s", socket, "-t", "set", "-n",
               str(requests), "-P", "32", "-q"], folder)
    return time.perf_counter() - start


@contextlib.contextmanager
def redis(folder: Path, socket: str) -> Iterator[int]:
    command = ["redis-server", "--port", "0", "--unixsocket", socket, "--unixsocketperm", "600", "--save", ""]
    with subprocess.Popen(command, executable="redis-check-rdb", cwd=folder, stdout=subprocess.DEVNULL) as server:
        try:
            time.sleep(0.5)
            yield server.pid
        finally:
            server.terminate()


def run_redis(folder: Path) -> None:
    """An untouched twin, timed in short turns with it on the same processor, takes out the machine's drift."""
    with redis(folder, "traced") as pid, redis(folder, "twin") as twin:
        def share() -> float:
            return statistics.median(load(folder, "twin", 100_000) / load(folder, "traced", 100_000) for _ in range(81))

        for server in pid, twin:
            os.sched_setaffinity(server, [min(os.sched_getaffinity(0))])
        before, again, stops = share(), share(), []
        for _ in range(5):
            with ThreadPoolExecutor() as pool:
                pool.submit(load, folder, "traced", 500_000)
                output_of([*OURS, "-p", str(pid), "--duration", "100ms"], folder)
            stops.append(float(output_of([CALLTRIE, "info"], folder).split("longest stop")[1].split()[1]))
        after = share()
    table("attaching to Redis under load", "")
    row("longest stop in five cycles", max(stops), None, "ms")
    row("throughput lost afterwards", 100 - 100 * after / again, None, "%")
    row("the same with no attaching: the noise", 100 - 100 * again / before, None, "%")


def run(folder: Path) -> None:
    run_costs(folder)
    run_redis(folder)
    clean(folder)
