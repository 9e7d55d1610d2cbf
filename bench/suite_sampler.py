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
        [],
    ]
    # Each run is compared with the one alone of its turn, so that a drift of the machine cancels out.
    turns = [[int(output_of([*recorder, *work], folder)) for recorder in recorders] for _ in range(41)]
    ours, theirs, again = (statistics.median(100 * (turn[column] / turn[0] - 1) for turn in turns)
                           for column in (1, 2, 3))
    for recorder in recorders[1:3]:
        output_of([*recorder, program, "3s"], folder)
    table("sample at 1 kHz", "perf 6.1")
    row("slowdown of Duktape", ours, theirs, "%")
    row("  the same with no recorder, which is the noise", again, None, "%")
    row("size of a recording of 3 s", size_of(folder / "ours.data") / 1e3, size_of(folder / "theirs.data") / 1e3, "kB")
