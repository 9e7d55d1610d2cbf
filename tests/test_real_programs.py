"""Installed, unmodified programs run as they do untraced, and their counts are right."""
import json
import random
import sysconfig
from pathlib import Path

import pytest

from harness import ROOT, calltrie, run
from tracing import counts, record

PYTHON = """
import json, os, re, subprocess, threading
def work():
    try: raise ValueError(re.sub("b+", "-", json.dumps({"abbc": list(range(9))})))
    except ValueError as error: print(error, flush=True)
thread = threading.Thread(target=work); thread.start(); thread.join()
if not os.fork(): os._exit(3)
print(os.wait()[1], subprocess.run(["echo", "child"], capture_output=True).stdout)
"""
GARBAGE = """
let kept = [];
for (let i = 0; i < 400000; i++) { kept.push({i, text: "x" + i}); if (kept.length > 5e4) kept = []; }
try { JSON.parse("{"); } catch (error) { console.log(error.name, kept.length); }
gc();
"""
EMBEDDER = "#include <Python.h>\nint main(int count, char **words) { return Py_BytesMain(count, words); }\n"


@pytest.mark.parametrize("command, function", [
    (["bash", "-c", "f() { echo $1 | tr a b; }; trap 'f trapped' EXIT; for i in a $(f aa); do f $i; done; exit 4"],
     "execute_command"),
    (["perl", "-e", "eval { die qq(x\\n) }; print $@, join(',', sort { $b <=> $a } 1..5); fork or exit; wait"],
     "Perl_die_sv"),
    (["sqlite3", ":memory:", "select sum(value), group_concat(value) from generate_series(1, 30)"], "sqlite3_step"),
    (["/usr/bin/python3", "-c", PYTHON], "_PyEval_EvalFrameDefault"),
])
@pytest.mark.parametrize("options", ["", "-l -a -P .@lib*"])
def test_program(command, function, options):
    record(command, *options.split())
    assert counts()[function]


def test_git():
    run("git", "init", "-q")
    Path("file").write_text("text\n")
    calltrie("record", "--no-event", "git", "add", "file")
    calltrie("record", "--no-event", "git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", "commit",
             "-qm", "One")
    assert "+text" in record(["git", "log", "-p"]).stdout
    assert counts()["inflate"]


def test_xz_with_threads():
    Path("data").write_bytes(random.Random(1).randbytes(1 << 18) * 4)
    record(["xz", "-T2", "--block-size=200K", "-c", "data"], "-P", ".@liblzma")
    assert len(calltrie("report", "--task").stdout.splitlines()) == 2 + 3


def test_libpython():
    Path("embedder.c").write_text(EMBEDDER)
    run("gcc", "embedder.c", "-o", "embedder", "-I", sysconfig.get_path("include"),
        f"-lpython{sysconfig.get_python_version()}")
    record(["./embedder", "-c", PYTHON], "-P", ".@libpython3")
    assert counts()["_PyEval_EvalFrameDefault"] > 100


@pytest.mark.parametrize("arguments", [["-e", ""], ["--expose-gc", "-e", GARBAGE]])
def test_node(arguments):
    record(["node", *arguments], "-C", "Builtin_.*", "-a", "-P", ".", "-P", ".@libnode", "-C", "JSON.*Parse|JsonParser")
    assert counts()["main"] == 1


def test_clang_reaches_mmap_through_its_parser():
    Path("big.h").write_text("".join(f"int function{number}(int);\n" for number in range(2000)))
    Path("big.c").write_text('#include "big.h"\nint main(void) { return function7(1); }\n')
    record(["clang-19", "-S", "-o", "-", "big.c"], "-C", "mmap", "-P", ".@libclang-cpp", "-P", ".@libLLVM")
    assert counts("-F", "clang::ParseAST")["mmap"]


def test_counts_equal_gcovs():
    flags = ["-O0", "-I/usr/share/duktape", "/usr/share/duktape/duktape.c", ROOT / "bench/duktape_main.c", "-lm"]
    run("gcc", "--coverage", "-o", "counted", *flags)
    Path("script.js").write_text((ROOT / "bench/calls.js").read_text())
    calltrie("record", "--no-event", "--no-libcall", "./counted", "script.js", "2000")
    gcov = json.loads(run("gcov", "--json-format", "--stdout", "counted-duktape.gcda").stdout)
    expected = {
        function["name"]: function["execution_count"]
        for file in gcov["files"] for function in file["functions"]
    }
    traced = counts()
    assert {name: traced.get(name, 0) for name in expected} == expected and sum(expected.values()) > 100000
