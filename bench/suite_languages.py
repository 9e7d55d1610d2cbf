"""Heavy C++ templates and Rust, traced beside uftrace and sampled beside perf, at one size and at ten times that."""
from dataclasses import dataclass
from pathlib import Path

from bench import sampling
from bench.measure import CALLTRIE, ROOT, Command, Cost, measure, output_of, row, size_of, table
from bench.suite_trace import clean, our_calls

PROGRAMS = ROOT / "bench" / "programs"


@dataclass
class Language:
    name: str
    compile: Command
    traced_flags: str  # little is inlined, and both tracers get the same calls of mcount
    sampled_flags: str
    traced_rounds: int  # for two million calls
    sampled_rounds: int  # for half a second


LANGUAGES = [
    Language("C++", ["g++", "-std=c++20", "-g", "-fno-omit-frame-pointer", PROGRAMS / "templates.cc"],
             "-O1 -fno-inline -pg", "-O2", 20, 36000),
    Language("Rust", ["env", "RUSTC_BOOTSTRAP=1", "rustc", "--edition=2021", "-g", "-Cforce-frame-pointers=yes",
                      PROGRAMS / "collections.rs"], "-Zinstrument-mcount", "-O", 50, 32000),
]


def build(language: Language, flags: str, path: Path) -> Path:
    if not path.exists():
        output_of([*language.compile, *flags.split(), "-o", path], path.parent)
    return path


def show(work: str, ours: Cost, theirs: Cost) -> None:
    row(f"{work}, in {ours.memory:.0f} MB for {theirs.memory:.0f}", ours.wall, theirs.wall, "s")


def trace(language: Language, times: int, folder: Path) -> None:
    program: Command = [build(language, language.traced_flags, folder / f"{language.name}-traced"),
                        str(language.traced_rounds * times)]
    clean(folder)
    theirs = measure(["uftrace", "record", "--no-event", *program], folder, 1)
    ours = measure([CALLTRIE, "record", "--no-event", *program], folder)
    table(f"{language.name}, {our_calls(folder) / 1e6:.1f} million calls", "uftrace")
    show("record", ours, theirs)
    row("file", size_of(folder / "calltrie.data") / 1e6, size_of(folder / "uftrace.data") / 1e6, "MB")
    for command in "report", "graph", "replay", "report --demangle=full":
        theirs = measure(["uftrace", *command.split()], folder, 1)
        show(command, measure([CALLTRIE, *command.split()], folder), theirs)
        show("  of uftrace's folder", measure([CALLTRIE, *command.split(), "uftrace.data"], folder), theirs)
    clean(folder)


def sample(language: Language, times: int, folder: Path) -> None:
    program: Command = [build(language, language.sampled_flags, folder / f"{language.name}-sampled"),
                        str(language.sampled_rounds * times)]
    ours, perf = [*sampling.HOME, str(CALLTRIE)], [*sampling.HOME, "perf"]
    sampling.FOLDER.mkdir(exist_ok=True)
    table(f"{language.name}, sampled for {measure(program, folder, 1).wall:.1f} s", "perf 6.1")
    record = [*perf, "record", "-q", "-e", "cpu-clock"]
    show("sample at 2 kHz", measure([*ours, "sample", "-F", "2000", *program], folder, 1),
         measure([*record, "--call-graph=dwarf", "-F", "2000", "-m", "2048", "-o", "dwarf.data", *program], folder, 1))
    row("file", size_of(folder / "calltrie.data") / 1e6, size_of(folder / "dwarf.data") / 1e6, "MB")
    output_of([*record, "-g", "-F", "20000", "-o", "frames.data", *program], folder)
    for title, name, views in (("at 20 kHz", "frames.data", [sampling.FLAT, sampling.CHILDREN, sampling.GRAPH]),
                               ("dwarf stacks", "dwarf.data", [sampling.CHILDREN])):
        sampling.compare(title, folder / name, views, 1)
    row("dwarf stacks: --inline", measure([*ours, "report", "--children", "--inline", "dwarf.data"], folder).wall,
        None, "s")
    clean(folder)


def run(folder: Path) -> None:
    for language in LANGUAGES:
        for work in trace, sample:
            for times in 1, 10:
                work(language, times, folder)
