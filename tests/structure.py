"""Part of ./dev lint: includes point one way, and nothing is defined for no one. The argument is a built folder."""
import json
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SOURCES = {path.relative_to(ROOT / "src"): path.read_text() for path in sorted(ROOT.glob("src/**/*.[chS]"))}
# As in docs/architecture.md.
LAYERS = ["base", "arch", "symbols", "model", "formats", "views", "pgo", "sample", "trace", "cli"]


def may_include(path, header):
    own, other = path.parts[0], header.split("/")[0]
    if own == "runtime" or path.name == "hooks.S":
        return other in ("runtime", "arch")
    if other == "runtime":
        return own == "trace" and header == "runtime/protocol.h"
    return other in LAYERS[:LAYERS.index(own) + 1]


def wrong_includes():
    for path, text in SOURCES.items():
        for header in re.findall(r'(?m)^#include "(.*)"', text):
            if not may_include(path, header):
                yield f"src/{path}: may not include {header}"


def lone_symbols(build):
    """Once such a function is static, the compiler says whether it is used at all."""
    objects = [re.search(r" -o (\S+)", entry["command"])[1]
               for entry in json.loads((build / "compile_commands.json").read_text())]
    listing = subprocess.check_output(["nm", "--portability", "--print-file-name", "--extern-only", *objects],
                                      cwd=build, text=True)
    symbols = [line.split()[:3] for line in listing.splitlines()]
    used = {name for _, name, kind in symbols if kind == "U"} | {"main"}
    for path, name, kind in symbols:
        # The runtime's entry points are looked up by name.
        if name not in used and (source := re.search(r"calltrie(?:-core)?\.dir/(src/.*\.c)\.o", path)):
            yield f"{source[1]}: no other file uses {name}"


def lone_definitions():
    """Compilers are silent on what a header defines."""
    mentions = Counter(word for text in SOURCES.values() for word in re.findall(r"\w+", text))
    for path, text in SOURCES.items():
        for name in re.findall(r"(?m)^(?:#define|static inline [^(]*?) \*?(\w+)(?:\(| |$)", text):
            # SCOPED() puts some names together.
            if path.suffix == ".h" and mentions[name] == 1 and not name.endswith(("_leave_scope", "_fini")):
                yield f"src/{path}: nothing uses {name}"


sys.exit("\n".join([*wrong_includes(), *lone_symbols(Path(sys.argv[1])), *lone_definitions()]) or None)
