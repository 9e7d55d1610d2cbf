"""Tracing inside shared libraries."""
import shutil

import pytest

from harness import PROGRAMS, calltrie, run
from tracing import COMPILERS, counts, lines, record, replay, trace


def plugin(build, name, *flags, compiler="gcc"):
    return build("plugin.c", "-O2", "-shared", "-fPIC", f"-DNAME={name}", *flags, name=f"lib{name}.so",
                 compiler=compiler)


def linked(build, *flags, compiler="gcc"):
    return build("host.c", "-O2", "-Wl,--no-as-needed", plugin(build, "first", *flags, compiler=compiler))


@pytest.mark.parametrize("options, expected", [
    ("", "main(plugin_run)"),
    ("-P .@libfirst", "plugin_start main(plugin_run(first))"),
    ("-P ^fi@libfirst", "main(plugin_run(first))"),
    ("-P .@libfirst -U first", "plugin_start main(plugin_run)"),
    ("-l -F main -D 3", "main(plugin_run(malloc free))"),
    ("-C first", "main(plugin_run(first))"),
    ("-C fi.*@libfirst", "main(plugin_run(first))"),
    ("-C free", "main(plugin_run(free))"),
    ("-P .@libfirst -N .@libfirst", "main"),
])
def test_choice_of_library_functions(build, options, expected):
    assert trace([linked(build)], *options.split()) == expected


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
def test_linkers(build, linker):
    program = linked(build, f"-fuse-ld={linker}", "-B/usr/lib/llvm-19/bin")
    assert trace([program], "-P", ".@libfirst", "-l", "-F", "main", "-D", "4") == "main(plugin_run(first(malloc free)))"


@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize("flag", ["-pg", "-finstrument-functions", "-fpatchable-function-entry=5"])
def test_instrumented_library_is_traced_unasked(build, compiler, flag):
    assert trace([linked(build, flag, compiler=compiler)]) == "plugin_start main(plugin_run(first))"


def test_another_library_at_the_same_address(build):
    first, other = plugin(build, "first"), plugin(build, "other")
    done = record([build("host.c", "-O2"), first, other, first], "-P", ".@libfirst", "-P", ".@libother", "--no-libcall")
    assert done.stdout.count("same address") == 2
    assert replay() == "main(" + " ".join(f"load(plugin_start) plugin_run({name})"
                                          for name in ("first", "other", "first")) + ")"


@pytest.mark.parametrize("options", ["", "--no-libcall"])
def test_origin_in_dlopen(build, tmp_path, options):
    shutil.copy(plugin(build, "first"), tmp_path)
    record([shutil.copy(build("host.c", "-O2"), tmp_path), "$ORIGIN/libfirst.so"], *options.split())
    assert counts()["load"] == 1


def test_libname(build):
    record([linked(build)])
    assert "plugin_run@libfirst.so();" in lines("--libname")


def test_caller_filter_matches_an_interposer(build):
    interposer = build("allocator.c", "-O2", "-fno-builtin", "-shared", "-fPIC", name="libcount.so")
    expected = int(run("env", f"LD_PRELOAD={interposer}", build("containers.cc", "-O2")).stderr)
    record([build("containers.cc", "-O2")], "-C", "malloc")
    assert counts()["malloc"] == expected > 500


def test_indirect_function_is_found_through_its_callers(build):
    record([build("containers.cc", "-O2")], "-C", "strlen", "-C", "memcpy")
    assert counts()["memcpy"] >= 600


def test_own_malloc(build):
    done = record([build("containers.cc", "-O2", "-fno-builtin", "-x", "c", PROGRAMS / "allocator.c")])
    assert counts()["malloc"] == int(done.stderr)


def test_jemalloc(build):
    record([build("containers.cc", "-O2", "-ljemalloc")], "-P", ".@libjemalloc")
    assert counts("-F", "operator new@libjemalloc")["operator new"] > 500


def test_all_of_libc(build):
    record([build("processes.c", "-O2"), "threaded_fork"], "-P", ".@libc")
    assert counts().items() >= {"leaf": 1000000, "in_child": 20, "fork": 20}.items()
    assert "libc.so.6: " in calltrie("info").stdout
