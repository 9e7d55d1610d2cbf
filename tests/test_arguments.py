"""Arguments, return values, conditions, weights and source lines."""
import re

import pytest

from harness import PROGRAMS, calltrie, failure
from tracing import COMPILERS, counts, lines, record, replay, rows

LONG = '"' + "x" * 96 + '..."'


def shown(*options):
    """Addresses that differ from run to run become ADDRESS."""
    return [re.sub(r"0x[57][0-9a-f]{11}\b", "ADDRESS", line) for line in lines(*options)]


@pytest.fixture
def program(build):
    return build("arguments.c", "-O2", "-g")


@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize("flags", ["-O0 -g", "-O2 -g", "-O2 -gdwarf-4 -pg", "-O2 -g -gsplit-dwarf"])
def test_types_from_dwarf(build, compiler, flags):
    record([build("arguments.c", *flags.split(), compiler=compiler)], "-a")
    assert not {
        "integers(-1, 4000000000, -5000000000, -4, 'e', true, 7, 8) = -8;",
        "floats(1.500000, 2, 0.250000) = 3.750000;",
        "extended(2, 1.250000) = 2.500000;",
        r'strings("a \"b\"\n\x1b[1m", NULL) = "a \"b\"\n\x1b[1m";',
        f"strings(0x10, {LONG}) = 0x10;",
        'strings("", ADDRESS) = "";',
        "colors(GREEN) = RED;",
        "colors(RED) = BLUE;",
        "structs(point{...}, 3, mixed{...}, 6.000000, large{...}, 8, 9, 10) = large{...};",
        "pointers(&callback, 0x1234);",
        "inner(2) = 3;",
        "} = 3; /* outer */",
        "mmap(0, 8192, PROT_READ|PROT_WRITE, MAP_PRIVATE|MAP_ANONYMOUS, -1, 0) = ADDRESS;",
        'open("/nonexistent", O_WRONLY|O_CLOEXEC) = -1;',
        "malloc(5000) = ADDRESS;",
    } - set(shown())
    assert "integers();" in lines("--no-args")


@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_cxx_types_from_dwarf(build, compiler, level):
    record([build("arguments.cc", level, "-g", compiler=compiler)], "-a")
    assert shown("-F", "::(greet|copy|grow|twice)$", "-N", "std::|operator|~", "--no-libcall") == [
        'own::greet("world"s, "!"s, 1) = "hello world!"s;',
        "own::copy(counted{...}, 2) = counted{...};",
        "own::widget::grow(ADDRESS, 4) = 7;",
        "own::twice(21) = 42;",
    ]


@pytest.mark.parametrize("options, line", [
    ("-A integers@arg1/i32,arg2/u32,arg3,arg4/x16,arg5/c",
     "integers(-1, 4000000000, 0xfffffffed5fa0e00, 0xfffc, 'e');"),
    ("-A integers@arg7/i32,arg8 -R integers@retval/i32", "integers(7, 8) = -8;"),
    ("-A integers@arg1/o32%rcx -A integers@arg2%stack+2", "integers(037777777774, 8);"),
    ("-A floats@fparg1/32,arg1,fparg2 -R floats@retval/f", "floats(1.500000, 2, 0.250000) = 3.750000;"),
    ("-A floats@fparg1%xmm1", "floats(0.250000);"),
    ("-A extended@fparg1/80%stack+1 -R extended@retval/f80", "extended(1.250000) = 2.500000;"),
    ("-A strings@arg1/s,arg2/S -R strings@retval/s", "strings(0x10, 0x7878787878787878) = 0x10;"),
    ("-A pointers@arg1/p,arg2/p", "pointers(&callback, 0x1234);"),
    ("-A open@arg1/s,arg2/e:open_flags", 'open("/nonexistent", O_WRONLY|O_CLOEXEC);'),
    ("-A open", 'open("/nonexistent", O_WRONLY|O_CLOEXEC);'),
    ("-T inner@arg1,retval", "inner(2) = 3;"),
    ("-R inner@retval", "inner() = 3;"),
])
def test_specifications_need_no_dwarf(build, options, line):
    record([build("arguments.c", "-O2")], *options.split())
    assert line in shown()


def test_missing_dwarf_is_said(build):
    assert "has no DWARF" in record([build("arguments.c", "-O2")], "-a").stderr
    assert "malloc(5000) = ADDRESS;" in shown()


@pytest.mark.parametrize("condition, expected", [("==3", 1), ("!=3", 3), ("<3", 2), ("<=3", 3), (">3", 1), (">=2", 3),
                                                 ("&1", 2)])
def test_conditions(program, condition, expected):
    record([program], "-F", f"outer@if:arg1{condition}")
    assert counts() == {"outer": expected, "inner": expected}
    assert "outer() {" in lines()
    record([program], "-a")
    assert counts("-F", f"outer@if:arg1{condition}") == {"outer": expected, "inner": expected}
    assert counts("-N", f"outer@if:arg1{condition}").get("inner") == 4 - expected


def test_condition_on_an_argument_that_was_not_recorded(program):
    record([program])
    assert "record it with -A 'outer@arg1'" in failure("replay", "-F", "outer@if:arg1==3")


def test_weight(program):
    record([program], "-A", "malloc@arg1")
    totals = {name: row["total"] for name, row in rows("--weight", "malloc@arg1").items()}
    assert totals == {"main": 5100, "allocate": 5100, "malloc": 5100, "much": 5000, "little": 100}
    assert re.search(r"5000 .* much\n.*100 .* little", calltrie("--weight", "malloc@arg1", program).stdout)


def line_of(text, source="arguments.c"):
    return next(number for number, line in enumerate((PROGRAMS / source).read_text().splitlines(), 1) if text in line)


@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize("when", [["--srcline"], []])
def test_source_lines(build, compiler, when):
    record([build("arguments.c", "-O2", "-g", compiler=compiler)], *when)
    place = f"arguments.c:{line_of('void much(')}"
    assert re.search(rf"much\(\) {{ /\* .*{place} \*/", calltrie("replay", "--srcline").stdout)
    assert re.search(rf"much \[.*{place}\]", calltrie("report", "--srcline").stdout)


def test_location_filter(build):
    program = build("containers.cc", "-O0", "-g")
    record([program], "-L", "containers.cc", "-F", "main")
    assert replay() == "main"
    record([program])
    assert "main" not in counts("-L", "containers.cc@hide") and "main" not in counts("-L", "bits")
    assert "std::map::operator[]" in counts("-L", "stl_map.h")


@pytest.mark.parametrize("compiler", COMPILERS)
def test_callsite(build, compiler):
    record([build("arguments.c", "-O2", "-g", compiler=compiler)], "-F", "much", "-T", "allocate@callsite")
    assert lines()[1] == f"allocate() {{ /* from {PROGRAMS}/arguments.c:{line_of('allocate(5000)')} */"
