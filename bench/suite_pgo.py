"""What software branch sampling costs, and how much faster its profiles make real programs."""
import re
import shutil
import statistics
import subprocess
from pathlib import Path
from typing import Mapping, TypeVar

from bench.measure import CALLTRIE, Command, Cost, output_of, run_once
from bench.pgo_programs import PROBES, Program, duktape, json_library, lua

TRAINING_SECONDS = 10
# Where code lies within cache lines changes its speed by several percent, so each build is timed at several places.
SHIFTS = range(16, 8 * 1040, 1040)

Name = TypeVar("Name")


def in_turn(commands: Mapping[Name, Command], folder: Path) -> dict[Name, list[Cost]]:
    """The commands take turns, so that a drift of the machine hits all alike."""
    times: dict[Name, list[Cost]] = {name: [] for name in commands}
    for _ in range(5):
        for name, command in commands.items():
            times[name].append(run_once(command, folder))
    return times


def training_for(program: Program, binary: Path, seconds: float, folder: Path) -> list[str]:
    took = run_once([binary, *program.training], folder).wall
    return [*program.training[:-1], str(int(int(program.training[-1]) * seconds / took))]


def sampled_flags(program: Program, compiler: str, folder: Path) -> tuple[list[str], str]:
    """The flags of the optimised build, and what pgo said of the samples."""
    flags, use = ([PROBES], "-fprofile-sample-use") if compiler == "clang" else ([], "-fauto-profile")
    binary = program.build(f"{compiler}-training", *flags, compiler=compiler)
    profile = folder / f"{program.name}.{compiler}"
    said = subprocess.run([CALLTRIE, "pgo", "-o", profile, binary,
                           *training_for(program, binary, TRAINING_SECONDS, folder)],
                          check=True, capture_output=True, text=True).stderr
    return [*flags, f"{use}={profile}"], re.findall(r"density of (\d+)", said)[0]


def instrumented_flags(program: Program, compiler: str, folder: Path) -> list[str]:
    """gcc names its counts after the objects, so the optimised build must be made in `folder` too."""
    shutil.rmtree(folder, ignore_errors=True)
    counts = folder / "counts"
    counting, = program.build_shifted(folder, SHIFTS[:1], f"-fprofile-generate={counts}", compiler=compiler)
    output_of([counting, *program.training], folder)
    if compiler == "clang":
        output_of(["llvm-profdata-19", "merge", "-o", counts / "default.profdata", counts], folder)
    return [f"-fprofile-use={counts}"]


def compare_builds(program: Program, compiler: str, folder: Path) -> None:
    places = {name: folder / f"{program.name}-{compiler}-{name}" for name in ("plain", "sampled", "instrumented")}
    sampled, density = sampled_flags(program, compiler, folder)
    flags: dict[str, list[str]] = {"plain": [], "sampled": sampled,
                                   "instrumented": instrumented_flags(program, compiler, places["instrumented"])}
    builds = {name: program.build_shifted(place, SHIFTS, *flags[name], compiler=compiler)
              for name, place in places.items()}
    commands: dict[Path, Command] = {path: [path, *program.measuring]
                                     for paths in zip(*builds.values()) for path in paths}
    if len({output_of(command, folder) for command in commands.values()}) != 1:
        raise RuntimeError(f"the builds of {program.name} give different results")
    best = {path: min(cost.cpu for cost in costs) for path, costs in in_turn(commands, folder).items()}
    plain = statistics.mean(best[path] for path in builds["plain"])
    gains = [[plain / best[path] - 1 for path in builds[name]] for name in ("sampled", "instrumented")]
    ours, theirs = (f"{statistics.mean(each):+.1%} ({min(each):+.1%} to {max(each):+.1%})" for each in gains)
    share = f"{sum(gains[0]) / sum(gains[1]):.0%}" if sum(gains[1]) > 0 else ""
    print(f"| {program.name}, {compiler} | {density} | {plain:.2f} s | {ours} | {theirs} | {share} |", flush=True)


def measure_overhead(program: Program, folder: Path) -> None:
    binary = program.build("clang-training", PROBES)
    command: Command = [binary, *training_for(program, binary, 3, folder)]
    times = in_turn({"alone": command, "sampled": [CALLTRIE, "sample", "-b", *command]}, folder)
    alone, sampled = (statistics.median(cost.wall for cost in times[name]) for name in ("alone", "sampled"))
    size = (folder / "calltrie.data").stat().st_size
    print(f"| {program.name} | {alone:.2f} s | {sampled:.2f} s | {sampled / alone - 1:+.1%} "
          f"| {size / alone / 1e6:.2f} MB |", flush=True)


def run(folder: Path) -> None:
    programs = [duktape(), lua(), json_library()]
    print("\n| sample -b | alone | sampled | slower by | file, each second |\n|---|--:|--:|--:|--:|")
    for program in programs:
        measure_overhead(program, folder)
    print("\n| Speed-up on another input | density | -O2 | calltrie pgo | instrumented | share |")
    print("|---|--:|--:|--:|--:|--:|")
    for compiler in ("clang", "gcc"):
        for program in programs:
            compare_builds(program, compiler, folder)
