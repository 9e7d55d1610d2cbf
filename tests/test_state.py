"""A traced program sees the state that it sees untraced."""
import os
import re
import resource
from pathlib import Path

import pytest

from harness import BUILD, CALLTRIE, PRELOADS_THROUGH_PROC, SANITIZED, calltrie, run
from tracing import COMPILERS, counts, record, replay


@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize("options", ["", "-a", "-D 3"])
@pytest.mark.parametrize("scenario, function", [
    ("avx", "avx_sum"), ("avx512", "avx512_sum"), ("values", "variadic"), ("registers", "modest"),
    ("error_number", "sets_errno"), ("callers", "caller"), ("symbols", "next_symbol"), ("stack_room", "consume"),
    ("limits", "use_heap"), ("early", "chosen"), ("crash", "dereference"), ("surroundings", "system"),
])
def test_state(build, compiler, options, scenario, function):
    if scenario == "avx512" and "avx512f" not in Path("/proc/cpuinfo").read_text():
        pytest.skip("the processor has no AVX-512")
    record([build("state.c", "-O2", "-g", compiler=compiler), scenario], *options.split())
    assert function in counts()


@pytest.mark.parametrize("flags", ["-O0", "-O2 -fno-plt", "-O2 -no-pie -fno-pie"])
@pytest.mark.parametrize("scenario", ["callers", "symbols"])
def test_addresses_in_other_builds(build, flags, scenario):
    record([build("state.c", *flags.split()), scenario])


def test_own_preload_is_kept(build):
    library = build("plugin.c", "-shared", "-fPIC", "-DNAME=first", name="libfirst.so")
    environment = os.environ | {"LD_PRELOAD": str(library)}
    assert f"LD_PRELOAD={library}\n" in record([build("state.c", "-O2"), "surroundings"], env=environment).stdout
    record([build("host.c", "-O2")], env=environment)
    assert "plugin_run" in counts()


def test_code_before_constructors_is_traced(build):
    record([build("state.c", "-O2"), "early"], "--no-libcall")
    assert replay() == "before_constructors constructor main(early(chosen))"


@pytest.mark.skipif(SANITIZED, reason="AddressSanitizer needs terabytes of addresses")
def test_inherited_limit_on_address_space(build):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (150 << 20, 150 << 20))

    record([build("tree.c", "-O2")], preexec_fn=limit)
    assert counts()["leaf"] == 4


def frames_of(text):
    return [
        line.split(" in ")[-1].split()[-4] if " at " in line else "?" for line in text.splitlines()
        if line.startswith("#")
    ]


def backtraces(program, *arguments):
    """Of a traced program that crashes, by gdb: in the process, and in its core."""
    gdb = ["gdb", "-batch", "-nx", "-iex", "set debuginfod enabled off", "-ex", "set print frame-arguments presence"]
    live = run(*gdb, "-ex", "set follow-fork-mode child", "-ex", "run", "-ex", "bt", "-ex", "gcore core", "-ex", "kill",
               "--args", CALLTRIE, "record", "--no-event", program, *arguments, env=os.environ | {
                   "ASAN_OPTIONS": "detect_leaks=0"
               }).stdout
    core = run(*gdb, "-ex", "bt", program, "core").stdout
    return live, core[core.rindex("#0"):]


@pytest.mark.skipif(PRELOADS_THROUGH_PROC, reason="the core names no runtime that gdb can find")
def test_gdb_unwinds_a_traced_program_and_its_core(build):
    for text in backtraces(build("processes.c", "-O2", "-g"), "crashes"):
        assert [name for name in frames_of(text) if name in ("die", "crashes", "main")] == ["die", "crashes",
                                                                                            "main"], text
        assert "libcalltrie-runtime" in text or "thunk_region" in text
    assert calltrie("info").returncode == 0


@pytest.mark.parametrize("which", [0, 22, 36])
def test_gdb_places_a_fault_in_moved_instructions(which):
    """Each function pushes a register and then loads, all within the bytes that the jump takes."""
    names = [f"f{number}" for number in range(37)]
    source = "int getpid(void); "
    source += "".join(f"int {name}(int *p) {{ int kept = *p; return getpid() + kept; }}\n" for name in names)
    source += f"int (*all[])(int *) = {{{', '.join(names)}}};\nint main() {{ return all[{which}](0) + 1; }}\n"
    Path("loads.c").write_text(source)
    run("gcc", "-O2", "-g", "-w", "-fno-ipa-icf", "-o", "loads", "loads.c")
    for text in backtraces("./loads"):
        assert re.search(rf"#0 .* calltrie_stub .*\n#1 .* f{which} .* at loads.c:{which + 1}\n#2 .*\n#3 .* main ", text)


def test_a_jit_compiler_keeps_its_own_list_for_debuggers():
    assert "__jit" not in run("nm", "--dynamic", BUILD / "libcalltrie-runtime.so").stdout
