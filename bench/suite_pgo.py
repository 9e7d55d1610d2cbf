"""What software branch sampling costs, and how much faster its profiles make real programs."""
import re
import statistics
import subprocess
from pathlib import Path

from bench.measure import CALLTRIE, Command, Cost, output_of, run_once
from bench.pgo_programs import PROBES, Program, duktape, json_library, lua

TRAINING_SECONDS = 10
ROUNDS = 15


def in_turn(commands: dict[str, Command], folder: Path, rounds: int = ROUNDS) -> dict[str, list[Cost]]:
    """The commands take turns, so that a drift of the machine hits all alike."""
    times: dict[str, list[Cost]] = {name: [] for name in commands}
    for _ in range(rounds):
        for name, command in commands.items():
            times[name].append(run_once(command, folder))
    return times


def training_for(program: Program, binary: Path, seconds: float, folder: Path) -> list[str]:
    took = run_once([binary, *program.training], folder).wall
    return [*program.training[:-1], str(int(int(program.training[-1]) * seconds / took))]


def sampled_build(program: Program, compiler: str, folder: Path) -> tuple[Path, str]:
    """The optimised build, and what pgo said of the samples."""
    flags, use = ([PROBES], "-fprofile-sample-use") if compiler == "clang" else ([], "-fauto-profile")
    binary = program.build(f"{compiler}-training", *flags, compiler=compiler)
    profile = folder / f"{program.name}.{compiler}"
    said = subprocess.run([CALLTRIE, "pgo", "-o", profile, binary,
                           *training_for(program, binary, TRAINING_SECONDS, folder)],
                          check=True, capture_output=True, text=True).stderr
    optimised = program.build(f"{compiler}-sampled", *flags, f"{use}={profile}", compiler=compiler, fresh=True)
    return optimised, re.findall(r"density of (\d+)", said)[0]


def instrumented_build(program: Program, compiler: str, folder: Path) -> Path:
    counts = folder / f"{program.name}-{compiler}-counts"
    # gcc names its counts after the output, so both of its builds need the one name.
    variant = f"{compiler}-instrumented"
    subprocess.run(["rm", "-rf", counts], check=True)
    counting = program.build(variant, f"-fprofile-generate={counts}", compiler=compiler, fresh=True)
    output_of([counting, *program.training], folder)
    if compiler == "clang":
        output_of(["llvm-profdata-19", "merge", "-o", counts / "default.profdata", counts], folder)
    return program.build(variant, f"-fprofile-use={counts}", compiler=compiler, fresh=True)


def compare_builds(program: Program, compiler: str, folder: Path) -> None:
    sampled, density = sampled_build(program, compiler, folder)
    builds = {"plain": program.build(f"{compiler}-plain", compiler=compiler), "sampled": sampled,
              "instrumented": instrumented_build(program, compiler, folder)}
    commands: dict[str, Command] = {name: [path, *program.measuring] for name, path in builds.items()}
    if len({output_of(command, folder) for command in commands.values()}) != 1:
        raise RuntimeError(f"the builds of {program.name} give different results")
    best = {name: min(cost.cpu for cost in costs) for name, costs in in_turn(commands, folder).items()}
    ours, theirs = (best["plain"] / best[name] - 1 for name in ("sampled", "instrumented"))
    print(f"| {program.name}, {compiler} | {density} | {best['plain']:.2f} s | {ours:+.1%} | {theirs:+.1%} "
          f"| {ours / theirs:.0%} |", flush=True)


def measure_overhead(program: Program, folder: Path) -> None:
    binary = program.build("clang-training", PROBES)
    command: Command = [binary, *training_for(program, binary, 3, folder)]
    times = in_turn({"alone": command, "sampled": [CALLTRIE, "sample", "-b", *command]}, folder, 5)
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
