"""profgen against llvm-profgen, on the same samples as text."""
import filecmp
import random
import subprocess
from pathlib import Path
from typing import Iterator

from bench.measure import CALLTRIE, Command, measure, output_of, row, table
from bench.pgo_programs import FOLDER, INPUTS, PROBES, duktape, googletest


def sampled_lines(command: Command, burst: int) -> Iterator[str]:
    """The text of one run after another."""
    for _ in range(40):
        output_of([CALLTRIE, "sample", "-F", "2000", f"--burst={burst}", "--branch-depth=40", *command], FOLDER)
        with subprocess.Popen([CALLTRIE, "export", "--format=perfscript"], cwd=FOLDER, stdout=subprocess.PIPE,
                              text=True) as export:
            yield from export.stdout or ()
    raise RuntimeError(f"{command} gives too few distinct samples")


def script_of(name: str, command: Command, count: int, burst: int) -> Path:
    """`count` samples with their stacks, no two alike. They have 24 to 40 branches, 32 on average."""
    path = FOLDER / f"{name}.script"
    if path.exists():
        return path
    chance, seen, stack = random.Random(1), set[int](), ""
    with (FOLDER / "new").open("w") as out:
        for line in sampled_lines(command, burst):
            if line[0] == "P":
                out.write(line)
            elif line[0] == "\t":
                stack += line
            elif line[0] == " ":
                sample, stack = f"{stack} {'  '.join(line.split()[:chance.randint(24, 40)])}\n\n", ""
                if hash(sample) not in seen:
                    seen.add(hash(sample))
                    out.write(sample)
            if len(seen) == count:
                break
    return (FOLDER / "new").rename(path)


def compare(title: str, binary: Path, script: Path, folder: Path, peer_runs: int = 3) -> None:
    for kind, ignores in ("contexts", 0), ("plain", 1):
        words = [f"--binary={binary}", f"--perfscript={script}", "--format=text", f"--ignore-stack-samples={ignores}"]
        ours = measure([CALLTRIE, "profgen", "-o", "ours", *words], folder, runs=5)
        theirs = measure(["llvm-profgen-19", *words, "-o", "theirs"], folder, runs=peer_runs)
        verdict = "same" if filecmp.cmp(folder / "ours", folder / "theirs", shallow=False) else "differs"
        row(f"{title}, {kind} ({verdict})", ours.wall, theirs.wall, "s")
        row("  memory", ours.memory, theirs.memory, "MB")


def run(folder: Path) -> None:
    table("profgen", "llvm-profgen")
    # Without address randomisation, so that a sample of one run is the same as that of the next.
    builds = {"probes": duktape().build("clang-training", PROBES), "lines": duktape().build("clang-plain")}
    for name, binary in builds.items():
        command: Command = ["setarch", "-R", binary, INPUTS / "train.js", "200"]
        compare(f"Duktape by {name}, 10,000", binary, script_of(name, command, 10000, 320), folder)
    binary = googletest()
    command = ["setarch", "-R", binary, "--gtest_repeat=500", "--gtest_filter=-*Death*:Default*:*Bipartite*"]
    title = f"C++ of {binary.stat().st_size >> 20} MB"
    compare(f"{title}, 10,000", binary, script_of("large", command, 10000, 320), folder)
    million = script_of("million", command, 1000000, 8000)
    compare(f"{title}, a million", binary, million, folder, peer_runs=1)
    million.unlink()
