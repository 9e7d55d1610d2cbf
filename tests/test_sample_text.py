"""Samples that come as text: folded stacks, and what `perf script` prints."""
from pathlib import Path

import pytest

from harness import calltrie, failure
from perf_files import weights

FOLDED = "main;parse;std::map<int, int>::at(int const&) 30\nmain;parse;parse 10\nmain 2\nmain;parse 3\n"
SCRIPT = """\
# a comment
Web Content 7 12/14 [001]  50.000100:        300 cycles:u:
\t    1a2b f(void (*)(int))+0x1b (/usr/lib/my lib.so (deleted))
\t    2000 [unknown] (/bin/prog)
\t    1000 main+0x10 (/bin/prog)

prog 12/12 [000]  50.000200:        100 cycles:u:
\t    1004 main+0x14 (/bin/prog)
  prog.c:7

            prog 12/12 [000]  50.000300:         20 cycles:u:      1008 main+0x18 (/bin/prog)
"""
SAVED = {
    "plain": lambda text: text,
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "returns": lambda text: text.replace("\n", "\r"),
    "loose": lambda text: "\n" + text.replace("\n", "  \n\n").replace("\t", "    "),
    "unended": lambda text: text.rstrip(),
}


def write(text):
    Path("input").write_bytes(text.encode())
    return "input"


@pytest.mark.parametrize("save", SAVED)
def test_folded(save):
    assert weights(write(SAVED[save](FOLDED)), "--children") == {
        "main": (45, 2), "parse": (43, 13), "std::map<int, int>::at(int const&)": (30, 30)}
    assert "(43) parse" in calltrie("graph", "input").stdout


@pytest.mark.parametrize("save", SAVED)
def test_script(save):
    assert weights(write(SAVED[save](SCRIPT)), "--children", key="comm,tid,dso,symbol") == {
        ("Web Content 7", "14", "/usr/lib/my lib.so (deleted)", "f(void (*)(int))"): (300, 300),
        ("Web Content 7", "14", "/bin/prog", "prog[+2000]"): (300, 0),
        ("Web Content 7", "14", "/bin/prog", "main"): (300, 0),
        ("prog", "12", "/bin/prog", "main"): (120, 120)}
    assert weights("input", "--cpu", "0", "-r", "150us~") == {"main": 20}


def test_a_first_stack_may_be_long():
    assert weights(write("f;" * 50000 + "g 4\n"), "--children") == {"f": (4, 0), "g": (4, 4)}


@pytest.mark.parametrize("text, cause", [
    (FOLDED + "main;f 1.5\n", "input:5: a folded stack"), (FOLDED + "main;f\n", "input:5:"),
    (FOLDED + "main;f -1\n", "input:5:"), (f"a {2 ** 63}\nb {2 ** 63}\n", "input:2: the counts"),
    (SCRIPT + "something else\n", "input:12: neither"), ("some words\n", "not a recording"),
])
def test_bad_lines_are_named(text, cause):
    assert cause in failure("report", write(text))
