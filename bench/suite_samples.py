"""`report` on recordings that perf made, beside `perf report`."""
from pathlib import Path

from bench.measure import table
from bench.sampling import CHILDREN, DUKTAPE, FLAT, GRAPH, ONE_JOB, compare, interpreter, million, record

SCRIPT = """
const words = Array.from({length: 20000}, (_, i) => (i * 7919 % 10007).toString(36));
function index(list) { const m = new Map(); for (const w of list) m.set(w, (m.get(w) || 0) + 1); return m; }
function churn(n) { return JSON.parse(JSON.stringify([...index(words)])).sort((a, b) => a[0] < b[0] ? -1 : 1)[n]; }
for (const end = Date.now() + 5000; Date.now() < end;) churn(words.join(' ').replace(/[a-f]+/g, 'x').length % 9);
"""
BUILD = """for i in $(seq 150); do
echo "#include <stdio.h>
int f$i(int n) { return n < 2 ? puts(\\"$i\\") : f$i(n - 1) + f$i(n - 2); }" | gcc -O2 -x c -c -o part.o -; done"""


def run(folder: Path) -> None:
    table("report", "perf 6.1")
    compare("Duktape", million(), [FLAT, ONE_JOB, CHILDREN, GRAPH])
    program = interpreter("without-frames")
    stacks = record("dwarf.data", "--call-graph dwarf -F 4000 -m 2048", [program, "12s"])
    compare("dwarf stacks", stacks, [CHILDREN, ("--inline", "--children --inline", "--children -g none --inline")], 1)
    build = record("build.data", "-g -F 10000", ["sh", "-c", BUILD])
    compare("450 processes", build, [FLAT, CHILDREN, GRAPH])
    compare("with no cache", build, [FLAT], home=["env", f"HOME={folder}", "DEBUGINFOD_URLS="])
    compare("node", record("node.data", "-g -F 10000", ["node", "--perf-basic-prof", "-e", SCRIPT]),
            [FLAT, CHILDREN, GRAPH])
    compile_it = ["clang-19", "-O2", "-c", "-o", "part.o", str(DUKTAPE / "duktape.c")]
    compare("clang", record("clang.data", "-g -F 10000", compile_it), [FLAT, CHILDREN, GRAPH])
