"""Values in bulk, as the quick hooks and the recorder's shortcuts take them, and from memory that goes away."""
import os
import random
import re

import pytest

from harness import PROGRAMS, run
from tracing import lines, record, rows

TEXT = "abcdefghijklmnopqrstuvwxyz0123456789" * 4
INTEGERS = {"short": 15, "int": 31, "long": 63}
TYPES = [*INTEGERS, *INTEGERS, "double", "const char *"]


def random_value(chance, kind):
    """In C, and as replay shows it."""
    if kind in INTEGERS:
        number = chance.choice([-1, 1]) * chance.getrandbits(chance.randint(1, INTEGERS[kind]))
        return f"{number}L", str(number)
    if kind == "double":
        number = chance.randint(-999, 999) / 8
        return str(number), f"{number:f}"
    start = chance.randint(30, len(TEXT))
    return f"text + {start}", f'"{TEXT[start:][:96]}{"..." * (len(TEXT) - start > 96)}"'


def random_program(chance, count=40):
    """The source of a program that makes the same calls again and again, and the lines of one round."""
    source, calls, expected = [f'#include "{PROGRAMS}/scenario.h"', f'char text[] = "{TEXT}";'], [], []
    for number in range(count):
        kinds = chance.choices(TYPES if number % 2 else list(INTEGERS), k=chance.randint(0, 8))
        result = chance.choice(["void", *TYPES])
        returned, shown = ("", None) if result == "void" else random_value(chance, result)
        parameters = ", ".join(f"{kind} a{index}" for index, kind in enumerate(kinds)) or "void"
        names = ", ".join(f"a{index}" for index in range(len(kinds)))
        uses = "".join(f'__asm__ volatile("" :: "m"(a{index}));' for index in range(len(kinds)))
        source += [f'KEPT {result} f{number}({parameters}) {{ {uses} __asm__ volatile("nop"); return {returned}; }}',
                   f"KEPT {result} same{number}({parameters}) {{ return f{number}({names}); }}",
                   f"KEPT void drops{number}({parameters}) {{ f{number}({names}); }}"]
        for outer in chance.choices(["f", "f", "same", "drops"], k=3):
            values = [random_value(chance, kind) for kind in kinds]
            calls.append(f"{outer}{number}({', '.join(value for value, _ in values)});")
            arguments, end = ", ".join(text for _, text in values), f" = {shown};" if shown else ";"
            inner = [f"f{number}({arguments}){end}"]
            closing = f"}}{end if shown and outer == 'same' else ''} /* {outer}{number} */"
            expected += inner if outer == "f" else [f"{outer}{number}({arguments}) {{", *inner, closing]
    source.append(f"int main(void) {{ for (int i = 0; i < 50; i++) {{ {' '.join(calls)} }} }}")
    return "\n".join(source), expected


@pytest.mark.parametrize("seed", range(3))
def test_random_signatures(seed):
    source, expected = random_program(random.Random(seed))
    run("gcc", "-O2", "-g", "-fno-ipa-icf", "-o", "random", "-xc", "-", input=source)
    for options in [], ["-D", "3"], ["-F", "main"], ["--no-time"], ["--no-time", "-D", "3"]:
        record(["./random"], "-a", *options)
        assert lines()[1:-1] == expected * 50, options
    record(["./random"], "-a", "-C", "^f7$")
    assert [line for line in lines() if line.startswith("f")] == [e for e in expected if e.startswith("f7(")] * 50


def test_values_outlast_signals_and_a_busy_recorder(build):
    """On one processor the recorder falls behind, and may leave values unpacked."""
    program = build("jumps.c", "-O2")
    done = record([program, "signal_storm"], "--no-libcall", "-A", "^(middle|one|tick)$@arg1,arg2,arg3", "-R",
                  ".@retval", preexec_fn=lambda: os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]))
    calls, ticks = map(int, done.stderr.split())
    assert {name: row["call"] for name, row in rows().items() if name in ("one", "two")} == {"one": calls, "two": ticks}
    assert ticks > 10 and all(re.fullmatch(r"tick\(\w+, .*", line) for line in lines("-F", "tick", "-D", "1"))
    assert len({line.split(",")[0] for line in lines("-F", "tick", "-D", "1")}) == 1


@pytest.mark.parametrize("which, how", [
    *((which, how) for which in ("global", "stack", "heap") for how in ("mprotect", "mmap", "syscall")),
    ("global", "munmap"), ("heap", "munmap"), ("heap", "brk"),
    ("file", "truncate"), ("file", "munmap"), ("file", "without libc")])
def test_string_whose_memory_has_gone(build, which, how):
    record([build("vanishing.c", "-O2"), which, how], "-A", "show@arg1/s")
    shown = [re.sub("0x[0-9a-f]+", "ADDRESS", line) for line in lines("-F", "show")]
    assert shown == ['show("here");'] * 2 + ["show(ADDRESS);"] * 2
