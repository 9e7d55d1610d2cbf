"""Recording, and the analysis of our own recordings, beside uftrace on a -pg build."""
import csv
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Sequence

from bench.measure import CALLTRIE, ROOT, Command, Cost, measure, output_of, row, size_of, table

HERE = ROOT / "bench"
OURS: Command = [CALLTRIE, "record"]
THEIRS: Command = ["uftrace", "record"]


@dataclass
class Workload:
    name: str
    compile: Command
    arguments: Command
    rare: str  # a function that makes few of the calls
    caller: str


WORKLOADS = [
    Workload("duktape", ["gcc", "-I/usr/share/duktape", "/usr/share/duktape/duktape.c", HERE / "duktape_main.c", "-lm"],
             [HERE / "calls.js", "30000"], "duk_create_heap", "duk_err_create_and_throw"),
    Workload("expressions", ["g++", HERE / "expressions.cc"], ["8000"], "printf", "printf"),
]


def build(folder: Path, name: str, command: Command) -> tuple[Path, Path]:
    """The plain build and the -pg one."""
    for suffix, flags in ("", ""), ("-pg", "-pg"):
        if not (folder / (name + suffix)).exists():
            output_of([*command, "-O2", "-g", "-pthread", *flags.split(), "-o", name + suffix], folder)
    return folder / name, folder / f"{name}-pg"


def clean(folder: Path) -> None:
    for path in folder.glob("*.data*"):
        shutil.rmtree(path) if path.is_dir() else path.unlink()


def cost_of(command: Command, folder: Path, runs: int = 3) -> Cost:
    return measure(command, folder, runs, lambda: clean(folder))


def our_calls(folder: Path) -> int:
    return sum(
        int(line["call"])
        for line in csv.DictReader(output_of([CALLTRIE, "report", "--format=csv"], folder).splitlines()))


def their_calls(folder: Path) -> int:
    lines = output_of(["uftrace", "report", "--no-event", "-f", "call"], folder).splitlines()[2:]
    return sum(int(line.split()[0]) for line in lines)


def added(cost: Cost, base: Cost, calls: int) -> tuple[float, float]:
    """Wall and CPU time, in nanoseconds a call."""
    return (cost.wall - base.wall) / calls * 1e9, (cost.cpu - base.cpu) / calls * 1e9


def analyses(folder: Path, tool: Command, data: str) -> list[Cost]:
    return [
        measure([*tool, command, "-d", data], folder, 1 if "uftrace" in data else 5) for command in ("report", "replay")
    ]


def run_workload(work: Workload, folder: Path) -> None:
    plain, counted = build(folder, work.name, work.compile)
    base = cost_of([plain, *work.arguments], folder)

    peer = cost_of([*THEIRS, counted, *work.arguments], folder)
    peer_calls, peer_size = their_calls(folder), size_of(folder / "uftrace.data")
    peer_analyses = analyses(folder, ["uftrace"], "uftrace.data")
    own_pg = cost_of([*OURS, counted, *work.arguments], folder, 5)
    pg_calls = our_calls(folder)
    own_analyses = analyses(folder, [CALLTRIE], "calltrie.data")
    own = cost_of([*OURS, plain, *work.arguments], folder, 5)
    calls = our_calls(folder)

    table(f"{work.name}: {calls / 1e6:.1f} million calls in {base.wall:.3f} s", "uftrace")
    peer_wall, peer_cpu = added(peer, base, peer_calls)
    row("time added to a call, plain build", added(own, base, calls)[0], peer_wall, "ns")
    row("time added to a call, -pg build", added(own_pg, base, pg_calls)[0], peer_wall, "ns")
    row("CPU added to a call, recorder included", added(own, base, calls)[1], peer_cpu, "ns")
    row("file size for a call", size_of(folder / "calltrie.data") / calls, peer_size / peer_calls, "B")
    for name, ours, theirs in zip(("report", "replay"), own_analyses, peer_analyses):
        row(name, ours.wall, theirs.wall, "s")
    filters: Sequence[Sequence[str]] = (["-C", work.caller], ["-t", "1ms"], ["-F", work.rare], ["-D", "1"],
                                        ["-A", f"{work.rare}@arg1"], ["-a"])
    for options in filters:
        ours = cost_of([*OURS, *options, plain, *work.arguments], folder, 5)
        size = size_of(folder / "calltrie.data")
        theirs = cost_of([*THEIRS, *options, counted, *work.arguments], folder)
        row(f"time added to a call, with {options[0]}",
            added(ours, base, calls)[0],
            added(theirs, base, peer_calls)[0], "ns")
    row("file size for a call, with -a", size / calls, size_of(folder / "uftrace.data") / peer_calls, "B")


def run_loops(folder: Path) -> None:
    plain, counted = build(folder, "loops", ["gcc", HERE / "loops.c"])
    calls = 10_000_000
    table(f"loops of {calls // 1_000_000} million calls", "uftrace")
    for name, threads in ("to a library call", 0), ("with 2 busy threads", 2), ("with 64 busy threads", 64):
        arguments = [str(threads), str(calls)]
        base = cost_of([plain, *arguments], folder)
        row(f"time added {name}", added(cost_of([*OURS, plain, *arguments], folder), base, calls)[0],
            added(cost_of([*THEIRS, counted, *arguments], folder), base, calls)[0], "ns")
    row("a trivial program, start to end", cost_of([*OURS, plain], folder, 21).wall * 1e3,
        cost_of([*THEIRS, counted], folder, 21).wall * 1e3, "ms")


def run_memory(folder: Path) -> None:
    table("memory, on Duktape", "")
    for size in "30000", "300000":
        recorder = cost_of([*OURS, folder / "duktape", HERE / "calls.js", size], folder, 1)
        calls = f"{our_calls(folder) / 1e6:.0f} million calls"
        row(f"recorder, {calls}", recorder.memory, None, "MB")
        for command in ["report"], ["report", "-f", "p50,p90,p99"], ["replay"]:
            row(f"{' '.join(command)}, {calls}", measure([CALLTRIE, *command], folder, 1).memory, None, "MB")


def patched_share(folder: Path, options: Command) -> float:
    """Of the functions of 16 bytes or more in the files that -P names. Cold parts are no functions."""
    output_of([*OURS, "--no-libcall", *options], folder)

    def sizes(option: str) -> list[int]:
        lines = output_of([CALLTRIE, "info", option], folder).split("Dynamic symbols")[0].splitlines()
        return [
            int(line.rsplit("(size: ")[1].split(")")[0]) for line in lines
            if "(size: " in line and "not entered" not in line
        ]

    missed = sum(size >= 16 for size in sizes("--unpatched"))
    parts = output_of([CALLTRIE, "info", "--unpatched"], folder).count("not entered")
    return 100 - 100 * missed / (sum(size >= 16 for size in sizes("--symbols")) - parts)


def run_large(folder: Path) -> None:
    (folder / "empty.c").write_text("int main(void) {}\n")
    output_of(["gcc", "empty.c", "-o", "with-python", "-Wl,--no-as-needed", "-lpython3.11"], folder)
    table("large programs", "")
    node = ["-P", ".", "-P", ".@libnode", "node", "--version"]
    row("planning and patching node",
        cost_of([*OURS, *node], folder, 5).wall - cost_of(node[-2:], folder, 5).wall, None, "s")
    row("node: functions patched", patched_share(folder, node), None, "%")
    row("libpython: functions patched", patched_share(folder, ["-P", ".@libpython", "./with-python"]), None, "%")
    row("sqlite3: functions patched", patched_share(folder, ["-P", ".@libsqlite3", "sqlite3", "--version"]), None, "%")


def run(folder: Path) -> None:
    for work in WORKLOADS:
        run_workload(work, folder)
    run_loops(folder)
    run_memory(folder)
    run_large(folder)
    clean(folder)
