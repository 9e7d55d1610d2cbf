"""Each command on each format, small and large: beside the peer that has it, and always beside reading the file."""
import os
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import Iterator

from bench import sampling, script_threads, suite_uftrace_data, suite_xray
from bench.measure import CALLTRIE, Command, measure, output_of, row, size_of, table
from bench.suite_trace import clean

OF_TREES = ["info", "info --task", "report", "graph", "stack", "diff", *(f"export --format={name}" for name in (
    "folded", "svg", "html", "pprof", "speedscope", "callgrind", "dot", "mermaid", "json"))]
TIMELINES = ["export --format=perfetto", "export --format=chrome"]
OF_CALLS = [*OF_TREES, *TIMELINES, "account", "replay", "convert"]

# What a peer runs for one of our commands. The input is added, and also stands for {}.
UFTRACE = {"info": "info -d", "info --task": "info --task -d",
           "report": "report -d", "graph": "graph -d", "replay": "replay -d",
           "diff": "report --diff {} -d", "export --format=folded": "dump --flame-graph -d",
           "export --format=chrome": "dump --chrome -d", "export --format=dot": "dump --graphviz -d"}
LLVM_XRAY = {"account": "account -d -m traced", "stack": "stack -m traced", "convert": "convert -m traced",
             "diff": "graph-diff -d -m traced {}", "export --format=dot": "graph -d -m traced",
             "export --format=folded": "stack --all-stacks --stack-format=flame -m traced",
             "export --format=chrome": "convert -f trace_event -m traced"}
PERF = {"info": "report --header-only -i", "info --task": "report --tasks -i",
        "export --format=folded": "script --no-inline -i",
        "report": "report --stdio --no-children -g none --no-inline -i",
        "graph": "report --stdio --no-inline -i", "diff": "diff {}"}
PPROF = {"report": "-top", "graph": "-tree", "stack": "-traces", "diff": "-top -diff_base {}",
         "export --format=callgrind": "-callgrind", "export --format=dot": "-dot", "export --format=pprof": "-proto"}


@dataclass
class Input:
    title: str
    path: Path
    commands: list[str]
    peer: str = ""
    peer_commands: dict[str, str] = field(default_factory=dict)
    options: str = ""


def written(path: Path, command: Command) -> Path:
    with path.open("wb") as out:
        subprocess.run(command, cwd=path.parent, stdout=out, stderr=subprocess.DEVNULL, check=True)
    return path


def traces(folder: Path, size: int) -> Iterator[Input]:
    program = [str(script_threads.build(folder, "counted", "gcc", "-pg")),
               str(size // suite_uftrace_data.BYTES_A_ROUND), "1"]
    output_of(["uftrace", "record", "--no-event", *program], folder)
    yield Input("A uftrace folder", folder / "uftrace.data", OF_CALLS, "uftrace", UFTRACE)
    output_of([CALLTRIE, "record", "--no-event", *program], folder)
    yield Input("The same run, traced by calltrie", folder / "calltrie.data", OF_CALLS)
    output_of([CALLTRIE, "record", "--summary", *program], folder)
    yield Input("Its summary", folder / "calltrie.data", [*OF_TREES, "account"])


def xray_logs(folder: Path, size: int) -> Iterator[Input]:
    program = script_threads.build(folder, "traced", "clang-19", "-DWITH_XRAY", "-fxray-instrument",
                                   "-fxray-instruction-threshold=1")
    rounds = size // suite_xray.BYTES_A_ROUND
    log = suite_xray.record(program, rounds, 1)
    yield Input("An XRay log in basic mode", log, OF_CALLS, suite_xray.PEER, LLVM_XRAY, "-m traced")
    log = suite_xray.record(program, rounds, 1, is_flight_recorder=True)
    yield Input("Of the flight recorder", log, OF_CALLS, suite_xray.PEER,
                {name: f"{words} -k" if words.startswith(("account", "stack", "graph ")) else words
                 for name, words in LLVM_XRAY.items() if name != "diff"}, "-m traced")
    log = suite_xray.record(program, rounds // 20, 1)
    yield Input("As YAML", suite_xray.as_yaml(log), OF_CALLS, suite_xray.PEER, LLVM_XRAY, "-m traced")
    log.unlink()


def samples(folder: Path, size: int) -> Iterator[Input]:
    program = sampling.interpreter("with-frames", "-fno-omit-frame-pointer")
    data = sampling.record(f"commands-{size}.data", "-g -F 50000 -m 1024", [program, "4s" if size else "3"])
    yield Input("perf.data", data, [*OF_TREES, *TIMELINES], "perf", PERF)
    text = written(folder / "script.data", [*sampling.HOME, "perf", "script", "--no-inline", "-i", data])
    yield Input("As the text of perf script", text, [*OF_TREES, *TIMELINES])
    export = [*sampling.HOME, str(CALLTRIE), "export", str(data)]
    yield Input("As folded stacks", written(folder / "folded.data", [*export, "--format=folded"]), OF_TREES)
    pprof = output_of(["go", "tool", "-n", "pprof"], folder).strip()
    yield Input("As a pprof profile", written(folder / "pprof.data", [*export, "--format=pprof"]), OF_TREES,
                f"{pprof} -symbolize=none", PPROF)


def compare(given: Input, folder: Path, runs: int) -> None:
    peer_name = os.path.basename(given.peer.split(" ")[0])
    table(f"{given.title}, {size_of(given.path) / 1000:,.0f} kB", peer_name)
    os.sync()  # or the writing of the input would take a processor
    files = sorted(given.path.iterdir()) if given.path.is_dir() else [given.path]
    row("reading it, with cat", measure(["cat", *files], folder).wall * 1000, None, "ms")
    for command in given.commands:
        inputs = [given.path] * (2 if command == "diff" else 1)
        ours = measure([*sampling.HOME, CALLTRIE, *command.split(), *given.options.split(), *inputs], folder, runs)
        work, peer_wall = f"{command.replace('--format=', '')}, in {ours.memory:.0f} MB", None
        if command in given.peer_commands:
            words = [word.format(given.path) for word in f"{given.peer} {given.peer_commands[command]} {{}}".split()]
            theirs = measure([*sampling.HOME, *words], folder, 1)
            theirs = measure([*sampling.HOME, *words], folder, runs) if theirs.wall < 0.2 else theirs
            work, peer_wall = f"{work} for {theirs.memory:.0f}", theirs.wall * 1000
        row(work, ours.wall * 1000, peer_wall, "ms")


def run(folder: Path) -> None:
    sampling.FOLDER.mkdir(exist_ok=True)
    for size in 0, 50_000_000:
        for make in traces, xray_logs, samples:
            for given in make(folder, size):
                compare(given, folder, 5)
    clean(folder)
