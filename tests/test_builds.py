"""A program gives the same calls however it was built."""
import shutil

import pytest

from harness import calltrie, failure, run
from tracing import COMPILERS, counts, record, replay, trace

WHOLE = "main(load(malloc leaf release(free)) work(recurse(recurse(recurse(leaf))) nap(usleep leaf)) leaf)"
OWN = "main(load(leaf release) work(recurse(recurse(recurse(leaf))) nap(leaf)) leaf)"

BUILDS = """
-O0
-O1 -no-pie -fno-pie
-O2
-O3 -fno-omit-frame-pointer
-Os
-O2 -fno-asynchronous-unwind-tables
-O0 -pg
-O2 -pg
-O2 -pg -no-pie -fno-pie
-O2 -pg -mfentry
-O2 -pg -mfentry -fcf-protection
-O2 -fpatchable-function-entry=5
-O2 -fpatchable-function-entry=7,2
-O0 -finstrument-functions
-O2 -finstrument-functions
-O2 -Wl,-z,lazy
-O2 -Wl,-z,now,-z,relro
-O2 -fno-plt
-O2 -fcf-protection -Wl,-z,ibtplt
-O2 -fuse-ld=gold
-O2 -fuse-ld=lld -B/usr/lib/llvm-19/bin
-O2 -fuse-ld=mold
-O2 -fuse-ld=mold -pg
""".split("\n")[1:-1]


@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize("flags", BUILDS)
def test_same_calls(build, compiler, flags):
    assert trace([build("tree.c", *flags.split(), compiler=compiler), "3"
                  ]).removeprefix("__cxa_atexit ") == WHOLE  # gprof's


def test_xray_sleds(build):
    program = build("tree.c", "-O2", "-fxray-instrument", "-fxray-instruction-threshold=1", compiler="clang")
    assert trace([program], "-F", "main") == WHOLE


@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize("sanitizer", ["address", "thread", "undefined"])
def test_sanitized_program(build, compiler, sanitizer):
    program = build("tree.c", "-O1", f"-fsanitize={sanitizer}", compiler=compiler)
    # ThreadSanitizer needs the usual layout of memory.
    assert trace(["setarch", "-R", program], "-F", "main@tree", "--no-libcall").replace("<", "") == OWN


def test_no_libcall(build):
    assert trace([build("tree.c", "-O2")], "--no-libcall") == OWN


@pytest.mark.parametrize("options, expected", [
    ("-P load -P leaf", "load(leaf) leaf leaf leaf"),
    ("-P ^re -U release", "recurse(recurse(recurse))"),
    ("-U leaf -U recurse", "main(load(release) work(nap))"),
    ("-P . -U ^[lr]", "main(work(nap))"),
    ("--match=glob -P *a?", "load(leaf) leaf nap(leaf) leaf"),
])
def test_patch_narrows(build, options, expected):
    assert trace([build("tree.c", "-O2")], "--no-libcall", *options.split()) == expected


def test_patch_that_matches_nothing_says_so(build):
    assert "no function of libnone matches '.'" in record([build("tree.c", "-O2")], "-P", ".@libnone").stderr


def test_stripped_program_has_functions_by_offset(build):
    program = build("tree.c", "-O2")
    offsets = {
        line.split()[2]: int(line.split()[0], 16)
        for line in run("nm", "--defined-only", program).stdout.splitlines()
    }
    run("strip", "-o", "bare", program)
    record(["./bare"], "--no-libcall")
    assert counts() == {"main": 1} | {f"bare+{offsets[name]:#x}": count for name, count in
                                      dict(load=1, leaf=4, release=1, work=1, recurse=3, nap=1).items()}


def test_names_from_debuglink(build):
    run("objcopy", "--only-keep-debug", build("tree.c", "-O2"), "bare.debug")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=bare.debug", build("tree.c", "-O2"), "bare")
    assert trace(["./bare"]) == WHOLE


def test_names_from_mini_debug_info(build):
    run("objcopy", "--only-keep-debug", build("tree.c", "-O2"), "mini")
    run("xz", "mini")
    run("objcopy", "--strip-all", "--add-section", ".gnu_debugdata=mini.xz", build("tree.c", "-O2"), "bare")
    assert trace(["./bare"]) == WHOLE


def test_recording_needs_no_binary(build, tmp_path):
    record([shutil.copy(build("tree.c", "-O2"), tmp_path / "gone")])
    (tmp_path / "gone").unlink()
    assert replay() == WHOLE


def test_info_lists_what_is_not_patched(build):
    record([build("tree.c", "-O2")])
    assert "_start@tree" in calltrie("info", "--unpatched").stdout
    assert "not entered by a call" in calltrie("info").stdout


def test_untraceable_programs_are_refused_before_they_run(build, tmp_path):
    setuid = shutil.copy(build("tree.c", "-O2"), tmp_path / "setuid")
    (tmp_path / "note").write_bytes(b"note")
    (tmp_path / "tiny.s").write_text(".globl _start\n_start: hlt\n")
    run("objcopy", "--add-section", ".note.go.buildid=note", setuid, "go")
    run("gcc", "-m32", "-nostdlib", "-o", "narrow", "tiny.s")
    cases = {build("tree.c", "-O2", "-static"): "statically linked", "./go": "Go program", "./narrow": "32-bit"}
    if run("chown", "nobody", setuid, status=None).returncode == 0:
        setuid.chmod(0o4755)
        cases[setuid] = "setuid"
    for program, reason in cases.items():
        message = failure("record", program)
        assert reason in message and "calltrie sample" in message
        assert not (tmp_path / "calltrie.data").exists()


def test_untraceable_child_runs_with_its_own_environment(build):
    static = build("state.c", "-O2", "-static")
    assert "statically linked" in record(["sh", "-c", f"{static} surroundings"]).stderr


@pytest.mark.parametrize("imports", range(6, 18))
def test_bytes_of_the_plt_are_no_branch_into_main(imports):
    """gcc puts main just behind the PLT, whose distances can look like short branches."""
    names = "getpid getppid getuid geteuid getgid getegid getpgrp gettid clock rand random lrand48 mrand48 " \
            "getpagesize sched_yield sched_getcpu getdtablesize".split()[:imports]
    saves = '__asm__ volatile("" ::: "rbx", "rbp", "r12", "r13", "r14");'
    source = f"int {'(), '.join(names)}(); int main() {{ {saves} {'(); '.join(names)}(); }}"
    run("gcc", "-O2", "-w", "-fno-builtin", "-o", "many", "-xc", "-", input=source)
    assert trace(["./many"], "--no-libcall") == "main"
