"""Programs that leave their functions in unusual ways run unharmed, and their calls are closed where that happened."""
import os
import select
import signal
import subprocess
from pathlib import Path

import pytest

from harness import CALLTRIE, GCC_16, SANITIZED, calltrie, needs_gcc_16, run
from tracing import COMPILERS, counts, lines, record, replay, rows, trace

BUILDS = [(compiler, level) for compiler in COMPILERS for level in ("-O0", "-O2")]
each_build = pytest.mark.parametrize("compiler, level", BUILDS[1:3] if SANITIZED else BUILDS)

JUMPS = {
    "long_jump": "long_jump(middle(jumper) many)",
    "signal_stack": "signal_stack(middle(signaller(returning_handler(one))) "
                    "middle(signaller(jumping_handler(jumper))) after)",
    "thread_exit": "thread_exit | thread_main(middle(quitter) cleanup(after))",
    "thread_cancel": "thread_cancel | thread_main(middle(sleeper) cleanup(after))",
    "coroutines": "coroutines(resume(first_body(one yield)) resume(second_body(two yield)) "
    "resume(first_body(yield one)) resume(second_body(yield two)) after)",
}

EXCEPTIONS = {
    "simple": "simple(middle(thrower destroyed) many)",
    "rethrow": "rethrow(middle(rethrower(thrower caught) destroyed) after)",
    "nested": "nested(nester(thrower swallower(thrower caught)) after)",
    "thread_exit": "thread_exit | thread_main(middle(quitter destroyed)) destroyed",
}


def check(program, scenario, expected, *options):
    """Without the functions that `expected` does not name. Also with filters that make the runtime skip calls."""
    names = sorted(set(expected.replace("(", " ").replace(")", " ").replace("|", " ").split()))
    record([program, scenario], *options)
    others = [f"^{name}$".replace("[", ".").replace("]", ".").replace("(", ".").replace(")", ".").replace("+", ".")
              for name in counts() if name.removeprefix("own::") not in names]
    hidden = ["-H", "|".join(others)]
    assert replay(*hidden).replace("own::", "") == expected
    assert "inferred" not in calltrie("replay", *hidden).stdout
    for narrow in (["-D", "3"], ["-F", "middle$|resume$"], ["-N", "middle$|yield$"], ["-C", "after$|many$"]):
        calltrie("record", "--no-event", "-o", "narrow", *options, *narrow, program, scenario)
        assert replay("narrow") == replay(*narrow), narrow


@each_build
@pytest.mark.parametrize("scenario", JUMPS)
def test_jumps(build, compiler, level, scenario):
    check(build("jumps.c", level, compiler=compiler), scenario, JUMPS[scenario])


@pytest.mark.parametrize("flags", ["-pg", "-finstrument-functions", "-D_FORTIFY_SOURCE=2", "-fexceptions"])
@pytest.mark.parametrize("scenario", JUMPS)
def test_jumps_in_other_builds(build, flags, scenario):
    check(build("jumps.c", "-O2", flags), scenario, JUMPS[scenario])


@pytest.mark.parametrize("scenario", JUMPS)
def test_jumps_without_library_calls(build, scenario):
    check(build("jumps.c", "-O2"), scenario, JUMPS[scenario], "--no-libcall")


@each_build
@pytest.mark.parametrize("scenario", EXCEPTIONS)
def test_exceptions(build, compiler, level, scenario):
    check(build("exceptions.cc", level, "-std=c++20", compiler=compiler), scenario, EXCEPTIONS[scenario])


@pytest.mark.parametrize("flags", ["-static-libstdc++ -static-libgcc", "-Wl,--no-as-needed -lunwind", "-pg"])
@pytest.mark.parametrize("scenario", ["simple", "rethrow", "nested"])
def test_exceptions_in_other_builds(build, flags, scenario):
    check(build("exceptions.cc", "-O2", "-std=c++20", *flags.split()), scenario, EXCEPTIONS[scenario])


@pytest.mark.parametrize("compiler", COMPILERS)
def test_exceptions_with_compiler_hooks(build, compiler):
    check(build("exceptions.cc", "-O2", "-std=c++20", "-finstrument-functions", compiler=compiler), "simple",
          EXCEPTIONS["simple"])


@pytest.mark.parametrize("options", ["-l", "-P .@libstdc++ -P .@libgcc_s -P .@libc"])
@pytest.mark.parametrize("scenario", ["simple", "rethrow", "nested"])
def test_exceptions_through_a_traced_unwinder(build, options, scenario):
    check(build("exceptions.cc", "-O2", "-std=c++20"), scenario, EXCEPTIONS[scenario], *options.split())


@each_build
def test_stackless_coroutine(build, compiler, level):
    check(build("exceptions.cc", level, "-std=c++20", compiler=compiler), "stackless",
          "stackless(after after thrower caught)")


def check_fibers(program):
    record([program])
    shown = replay("-H", "^([^o]|o[^w])").replace("own::", "")
    assert shown == "drive(body(step yield)) drive(body(yield step yield)) body(yield) | drive(body(yield step yield))"


@each_build
def test_boost_fiber_moves_between_threads(build, compiler, level):
    check_fibers(build("fibers.cc", level, "-lboost_context", compiler=compiler))


@pytest.mark.parametrize("stripped", [["-s"], []])
def test_boost_that_hides_its_assembly_behind_wrappers(build, tmp_path, stripped):
    """As Boost 1.92 does. The older one is made to look like it."""
    names = {"jump_fcontext": "13jump_fcontextEPvS2_", "make_fcontext": "13make_fcontextEPvmPFvNS1_10transfer_tEE",
             "ontop_fcontext": "14ontop_fcontextEPvS2_PFNS1_10transfer_tES3_E"}
    names = {name: f"_ZN5boost7context6detail{rest}" for name, rest in names.items()}
    if names["jump_fcontext"] in run("nm", run("gcc", "-print-file-name=libboost_context.a").stdout.strip()).stdout:
        pytest.skip("the installed Boost is such a one")
    Path("exported").write_text("{ local: jump_fcontext; make_fcontext; ontop_fcontext; };")
    run("gcc", "-O2", "-shared", "-fPIC", *stripped, "-o", "libwrapped.so", "-Wl,--version-script=exported", "-x", "c",
        "-", "-l:libboost_context.a", input="".join(f"void {old}(void); void {new}(void) {{ {old}(); }}"
                                                    for old, new in names.items()))
    check_fibers(build("fibers.cc", "-O2", *(f"-D{old}={new}" for old, new in names.items()),
                       str(tmp_path / "libwrapped.so"), "-lboost_context"))


def test_coroutine_keeps_its_stack_on_each_thread(build):
    record([build("jumps.c", "-O2"), "moving_coroutine"], "--no-libcall")
    later = "resume(endless_body(yield one yield))"
    assert replay("-F", "resume").split(" | ") == [
        " ".join(["resume(endless_body(one yield))"] + [later] * 999), " ".join([later] * 1000)
    ]
    assert counts()["endless_body"] == 1 and counts()["yield"] == 2000


LENT = ["lent_body(yield) lent_body(first_body(yield one))", "lent_body(yield first_body(one yield))"]


@pytest.mark.parametrize("scenario, expected", [("lent_coroutine", LENT), ("lent_in_children", LENT * 2),
                                                ("coroutine_by_jumps", ["jumping_body(one)", "jumping_body"])])
def test_coroutine_moves_while_the_recorder_lags(build, scenario, expected):
    command = [CALLTRIE, "record", "--no-event", "--no-libcall", build("jumps.c", "-O2"), scenario]
    with subprocess.Popen(command, text=True, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          env=os.environ | {"WAITS": "1"}) as recorder:
        assert recorder.stdout.readline() == "ready\n"
        recorder.send_signal(signal.SIGSTOP)
        os.waitpid(recorder.pid, os.WUNTRACED)
        try:
            recorder.stdin.close()
            assert select.select([recorder.stdout], [], [], 60)[0] and recorder.stdout.readline() == "done\n"
        finally:
            recorder.send_signal(signal.SIGCONT)
    assert recorder.returncode == 0
    assert sorted(replay("-F", "_body$").split(" | ")) == sorted(expected)


@pytest.mark.parametrize("environment", [{}, {"GLIBC_TUNABLES": "glibc.pthread.rseq=0"}])
def test_signals_at_any_instruction_lose_nothing(build, environment):
    done = record([build("jumps.c", "-O2"), "signal_storm"], "--no-libcall", env=os.environ | environment)
    calls, ticks = map(int, done.stderr.split())
    assert counts() == {"main": 1, "signal_storm": 1, "middle": calls, "one": calls, "tick": ticks, "two": ticks}
    assert counts("-F", "tick") == {"tick": ticks, "two": ticks}
    assert counts("-N", "tick", "-F", "middle") == {"middle": calls, "one": calls}


@pytest.mark.parametrize("compiler", COMPILERS)
def test_tail_calls_nest_and_cycles_collapse(build, compiler):
    program = build("jumps.c", "-O2", compiler=compiler)
    assert trace([program, "tail_calls"], "--no-libcall") == "main(tail_calls(even(odd) even(odd) even after))"


def test_hundred_million_tail_calls(build):
    pairs = 5_000_000 if SANITIZED else 50_000_000
    record([build("jumps.c", "-O2"), "tail_calls"], "--no-libcall", env=os.environ | {"COUNT": str(2 * pairs)})
    assert counts() == {"main": 1, "tail_calls": 1, "even": pairs + 1, "odd": pairs, "after": 1}


def test_depth_has_no_limit(build):
    record([build("jumps.c", "-O2"), "deep"], "--no-libcall")
    table = rows()
    assert table["descend"]["call"] == 200000
    assert table["descend"]["total"] == table["descend"]["self"] <= table["deep"]["total"]
    assert lines("-D", "3") == ["main() {", "deep() {", "descend();", "} /* deep */", "} /* main */"]


def test_exception_from_a_fault_in_a_moved_instruction(build):
    program = build("exceptions.cc", "-O2", "-std=c++20", "-fnon-call-exceptions")
    check(program, "fault", "fault(dereference(handler(thrower)) caught)")


@needs_gcc_16
def test_the_same_with_a_libgcc_that_was_built_for_an_old_glibc(build):
    library = Path(run(GCC_16, "-print-file-name=libgcc_s.so.1").stdout.strip()).resolve()
    if b"_dl_find_object" in library.read_bytes():
        pytest.skip("this gcc 16 was built for a new glibc")
    program = build("exceptions.cc", "-O2", "-std=c++20", "-fnon-call-exceptions", f"-Wl,-rpath,{library.parent}")
    assert str(library.parent) in run("ldd", program).stdout
    check(program, "fault", "fault(dereference(handler(thrower)) caught)")
