"""Real programs for the suites on profile-guided optimisation. A build without a profile is made once, and kept."""
import json
import random
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Sequence

from bench.measure import ROOT, WORK, output_of

FOLDER = WORK / "pgo-programs"
INPUTS = ROOT / "bench" / "pgo"
PROBES = "-fpseudo-probe-for-profiling"


@dataclass
class Program:
    name: str
    sources: Sequence[str]  # and the flags that they need
    training: Sequence[str]  # arguments; the last is a number of rounds
    measuring: Sequence[str]
    is_cpp: bool = False

    def driver(self, compiler: str) -> str:
        return {"clang": ("clang-19", "clang++-19"), "gcc": ("gcc", "g++")}[compiler][self.is_cpp]

    def build(self, variant: str, *flags: str, compiler: str = "clang") -> Path:
        FOLDER.mkdir(parents=True, exist_ok=True)
        path = FOLDER / f"{self.name}-{variant}"
        if not path.exists():
            output_of([self.driver(compiler), "-O2", "-g", "-w", *flags, "-o", path, *self.sources, "-lm"], FOLDER)
        return path

    def build_shifted(self, folder: Path, shifts: Sequence[int], *flags: str, compiler: str) -> list[Path]:
        """Compiles anew into `folder`, and links the code once behind each number of unused bytes."""
        folder.mkdir(exist_ok=True)
        driver = self.driver(compiler)
        output_of([driver, "-O2", "-g", "-w", *flags, "-c", *self.sources], folder)
        for shift in shifts:
            # The linker puts this section ahead of all other code.
            (folder / "shift.s").write_text(f'.section .text.unlikely,"ax"\n.skip {shift}\n.section .note.GNU-stack\n')
            output_of([driver, *flags, "-o", f"at-{shift}", "shift.s", *sorted(folder.glob("*.o")), "-lm"], folder)
        return [folder / f"at-{shift}" for shift in shifts]


def duktape() -> Program:
    sources = ["-I/usr/share/duktape", "/usr/share/duktape/duktape.c", f"{ROOT}/bench/duktape_main.c"]
    return Program("duktape", sources, [f"{INPUTS}/train.js", "100"], [f"{INPUTS}/measure.js", "100"])


def lua() -> Program:
    # The one Debian package that holds Lua's source.
    files = Path("/usr/share/cargo/registry").glob("lua52-sys-*/lua/src/*.c")
    sources = sorted(str(path) for path in files if path.name != "luac.c")
    return Program("lua", ["-DLUA_USE_POSIX", *sources], [f"{INPUTS}/train.lua", "300"],
                   [f"{INPUTS}/measure.lua", "300"])


def write_json(name: str, document: Any, indent: int) -> str:
    FOLDER.mkdir(parents=True, exist_ok=True)
    (FOLDER / name).write_text(json.dumps(document, indent=indent or None))
    return str(FOLDER / name)


def json_library() -> Program:
    chance = random.Random(1)

    def words(count: int) -> str:
        return " ".join("".join(chance.choices("etaoinshrdlu", k=chance.randint(2, 9))) for _ in range(count))

    def folder(depth: int) -> Any:
        files = [{"name": words(1), "size": chance.randrange(10 ** 6), "hidden": chance.random() < 0.1, "link": None}
                 for _ in range(chance.randint(0, 6))]
        return {"title": words(3), "load": chance.random(), "files": files,
                "folders": [folder(depth - 1) for _ in range(3 if depth else 0)]}

    orders = [{"id": number, "customer": {"name": words(2), "note": words(8) + "\n"}, "paid": number % 3 == 0,
               "lines": [[chance.randrange(1000), round(chance.uniform(0, 99), 2)] for _ in range(3)]}
              for number in range(1500)]
    return Program("json", [f"{INPUTS}/json_main.cc"], [write_json("orders.json", orders, 0), "40"],
                   [write_json("folders.json", folder(6), 1), "25"], is_cpp=True)


def googletest() -> Path:
    """GoogleTest's own tests as one program: large C++, most of which runs."""
    root = Path("/usr/src/googletest")
    tests = ["matchers-arithmetic", "matchers-comparisons", "matchers-containers", "matchers-misc", "actions",
             "more-actions", "function-mocker"]
    sources = [root / "googletest/src/gtest-all.cc", root / "googlemock/src/gmock-all.cc",
               root / "googlemock/src/gmock_main.cc",
               *(root / f"googlemock/test/gmock-{test}_test.cc" for test in tests)]
    includes = [f"-I{root / part / inner}" for part in ("googletest", "googlemock") for inner in ("", "include")]
    objects = [Program(source.stem, ["-c", *includes, str(source)], [], [], is_cpp=True).build("probes.o", PROBES)
               for source in sources]
    return Program("googletest", [str(path) for path in objects], [], [], is_cpp=True).build("probes", "-pthread")
