"""What `sample` costs a program that has no frame pointers, beside `perf record --call-graph dwarf`."""
import statistics
from pathlib import Path

from bench.measure import CALLTRIE, Command, output_of, row, size_of, table
from bench.sampling import HOME, interpreter, rounds_for

# The program's own time, without the recorder's start and end.
TIMED = ["bash", "-c", 'start=$(date +%s%N); "$@" >/dev/null; echo $(($(date +%s%N) - start))', "timed"]


def run(folder: Path) -> None:
    program = interpreter("without-frames")
    work: Command = [*TIMED, program, rounds_for(program, 0.4)]
    recorders: list[Command] = [
        [],
        [CALLTRIE, "sample", "-F", "1000", "-o", "ours.data"],
        [*HOME, "perf", "record", "-q", "-F", "1000", "--call-graph", "dwarf", "-o", "theirs.data"],
    ]
    # In turns, so that a drift of the machine falls on all alike. Other work only ever adds time, so the quicker
    # runs are the ones that count.
    turns = [[int(output_of([*recorder, *work], folder)) for recorder in recorders] for _ in range(25)]
    alone, *sampled = (statistics.mean(sorted(times)[:5]) for times in zip(*turns))
    ours, theirs = (100 * (time / alone - 1) for time in sampled)
    for recorder in recorders[1:]:
        output_of([*recorder, program, "3s"], folder)
    table("sample at 1 kHz", "perf 6.1")
    row("slowdown of Duktape", ours, theirs, "%")
    row("size of a recording of 3 s", size_of(folder / "ours.data") / 1e3, size_of(folder / "theirs.data") / 1e3, "kB")
