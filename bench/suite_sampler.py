"""What `sample` costs a program that has no frame pointers, beside `perf record --call-graph dwarf`."""
import statistics
from pathlib import Path

from bench.measure import CALLTRIE, Command, output_of, row, size_of, table
from bench.sampling import HOME, interpreter, rounds_for

# The program's own time, without the recorder's start and end.
TIMED = ["bash", "-c", 'start=$(date +%s%N); "$@" >/dev/null; echo $(($(date +%s%N) - start))', "timed"]


def run(folder: Path) -> None:
    program = interpreter("without-frames")
    work: Command = [*TIMED, program, rounds_for(program, 1.5)]
    recorders: list[Command] = [
        [],
        [CALLTRIE, "sample", "-F", "1000", "-o", "ours.data"],
        [*HOME, "perf", "record", "-q", "-F", "1000", "--call-graph", "dwarf", "-o", "theirs.data"],
    ]
    # In turns, so that a drift of the machine falls on all alike.
    turns = [[int(output_of([*recorder, *work], folder)) for recorder in recorders] for _ in range(11)]
    ours, theirs = (statistics.median(100 * (turn[i] / turn[0] - 1) for turn in turns) for i in (1, 2))
    table("sample at 1 kHz", "perf 6.1")
    row("slowdown of Duktape", ours, theirs, "%")
    row("size of the recording", size_of(folder / "ours.data") / 1e3, size_of(folder / "theirs.data") / 1e3, "kB")
