"""Programs and recordings for the suites on samples. Each is made once, and kept."""
import os
import struct
import time
from pathlib import Path
from typing import Sequence

from bench.measure import CALLTRIE, ROOT, WORK, Command, measure, output_of, row

FOLDER = WORK / "sampling"
DUKTAPE = Path("/usr/share/duktape")
# A cache of its own, which perf fills while it records and both tools may read.
HOME = ["env", f"HOME={FOLDER}", "DEBUGINFOD_URLS="]


def interpreter(name: str, *flags: str) -> Path:
    FOLDER.mkdir(parents=True, exist_ok=True)
    path = FOLDER / name
    if not path.exists():
        output_of(["gcc", "-O2", "-g", *flags, f"-I{DUKTAPE}", "-o", path, ROOT / "bench/programs/interpreter.c",
                   DUKTAPE / "duktape.c", "-lm"], FOLDER)
    return path


def rounds_for(program: Path, seconds: float) -> str:
    start = time.perf_counter()
    output_of([program, "200"], FOLDER)
    return str(int(200 * seconds / (time.perf_counter() - start)))


def record(name: str, options: str, command: Command) -> Path:
    FOLDER.mkdir(parents=True, exist_ok=True)
    path = FOLDER / name
    if not path.exists():
        output_of([*HOME, "perf", "record", "-q", "-e", "cpu-clock", *options.split(), "-o", "new", "--", *command],
                  FOLDER)
        os.rename(FOLDER / "new", path)
    return path


def million() -> Path:
    program = interpreter("with-frames", "-fno-omit-frame-pointer")
    options = "-g -F 50000 -m 1024"
    # Some machines' timers do not keep up with that rate.
    seconds = round(2 * 1.05e6 / sample_count(record("trial.data", options, [program, "2s"])))
    return record("million.data", options, [program, f"{seconds}s"])


def repeat(source: Path, target: Path, times: int) -> None:
    """Appends later copies of a recording's samples. Their time is their third field."""
    data = source.read_bytes()
    start, size = struct.unpack_from("<QQ", data, 40)
    samples, places, at = bytearray(), [], start
    while at < start + size:
        kind, _, length = struct.unpack_from("<IHH", data, at)
        if kind == 9:
            places.append(len(samples) // 8 + 3)
        if kind in (9, 68):
            samples += data[at:at + length]
        at += length
    words = memoryview(samples).cast("Q")
    span = max(words[place] for place in places) - min(words[place] for place in places) + 10 ** 9
    added = len(samples) * (times - 1)
    tail = bytearray(data[start + size:])
    for feature in range(bin(int.from_bytes(data[72:104], "little")).count("1")):
        struct.pack_into("<Q", tail, 16 * feature, struct.unpack_from("<Q", tail, 16 * feature)[0] + added)
    with target.open("wb") as out:
        out.write(data[:48] + struct.pack("<Q", size + added) + data[56:start + size])
        for _ in range(times - 1):
            for place in places:
                words[place] += span
            out.write(samples)
        out.write(tail)


def sample_count(path: Path) -> int:
    lines = output_of([*HOME, CALLTRIE, "report", "--sort", "comm", path], FOLDER).splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith("Samples:"))


FLAT = ("flat", "", "--no-children -g none --no-inline")
ONE_JOB = ("flat, --jobs 1", "--jobs 1", FLAT[2])
CHILDREN = ("--children", "--children", "--children -g none --no-inline")
GRAPH = ("-g", "-g", "--children --no-inline")


def compare(title: str, path: Path, views: Sequence[tuple[str, str, str]], peer_runs: int = 3,
            home: Sequence[str] = tuple(HOME)) -> None:
    """Both tools get the same keys. A view is a name, calltrie's options and perf's."""
    keys = ["--sort", "comm,dso,sym", "-i", str(path)]
    title = f"{title}, {sample_count(path):,} samples"
    for name, options, peer_options in views:
        ours = measure([*home, CALLTRIE, "report", *keys, *options.split()], FOLDER, runs=9)
        theirs = measure([*home, "perf", "report", "--stdio", *keys, *peer_options.split()], FOLDER, runs=peer_runs)
        row(f"{title}: {name}", ours.wall, theirs.wall, "s")
        row("  memory", ours.memory, theirs.memory, "MB")
