"""Branch samples made in software: they are exact, and the program does not notice."""
import bisect
import collections
import os
import re
import shutil
import signal
import subprocess
import tempfile
import time

import pytest

from branching import samples_of, symbols_of
from harness import CALLTRIE, PROGRAMS, calltrie, failure, run

# So that most of the program's time is spent in copies of its code.
INTENSE = ("-F", "10000", "--burst=16384")
# One round of `counted` in branches.S.
ROUND = [("inner_branch", "inner_start", "cond"), ("inner_branch", "inner_start", "cond"),
         ("direct_call", "counted_leaf", "call"), ("leaf_return", "after_direct_call", "any_ret"),
         ("indirect_call", "counted_leaf", "ind_call"), ("leaf_return", "after_indirect_call", "any_ret"),
         ("indirect_jump", "after_indirect_jump", "ind_jmp"), ("direct_jump", "after_direct_jump", "jump"),
         ("round_branch", "round_start", "cond")]


@pytest.fixture(scope="module")
def program(build):
    return build("branches.c", "-O2", "-g", "-no-pie", PROGRAMS / "branches.S")


@pytest.fixture(scope="module")
def symbols(program):
    return symbols_of(program)


def sample_count(done):
    return int(re.search(r": (\d+) samples of", done.stderr)[1])


def functions_of(stack, symbols):
    ordered = sorted((address, name) for name, address in symbols.items())
    return [ordered[bisect.bisect(ordered, (address, "")) - 1][1] for address in stack if address < symbols["_fini"]]


def test_every_branch_is_there_in_order(program, symbols):
    calltrie("sample", "--burst=900", "-F", "2000", program, "counts")
    cycle = [(symbols[source], symbols[target]) for source, target, _ in ROUND]
    inside = [sample for sample in samples_of("calltrie.data") if len(sample.branches) == 900
              and set(sample.branches) <= set(cycle)]
    assert len(inside) > 100
    for sample in inside:
        assert any(sample.branches == (cycle[turn:] + cycle[:turn]) * 100 for turn in range(len(cycle)))
        # The stack is that after the last branch.
        last_source, last_target = sample.branches[-1]
        expected = {symbols["direct_call"]: [symbols["after_direct_call"]],
                    symbols["indirect_call"]: [symbols["after_indirect_call"]]}.get(last_source, [])
        assert sample.stack[:1 + len(expected)] == [last_target, *expected]
        assert functions_of(sample.stack[1 + len(expected):], symbols) == ["spin", "main", "_start"]


@pytest.mark.skipif(os.statvfs("/dev/shm").f_flag & os.ST_NOEXEC, reason="programs cannot run from /dev/shm")
def test_program_that_was_built_in_shared_memory(program, symbols):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        calltrie("sample", "--burst=900", "-F", "2000", shutil.copy(program, folder), "counts")
    branch = symbols["round_branch"], symbols["round_start"]
    assert sum(sample.branches.count(branch) == 100 for sample in samples_of("calltrie.data")) > 10


@pytest.mark.parametrize("kinds, wanted", [("cond", "cond"), ("any_call,u", "call ind_call"), ("call", "call"),
                                           ("ind_call,any_ret", "ind_call any_ret"), ("ind_jmp", "ind_jmp")])
def test_filter(program, symbols, kinds, wanted):
    calltrie("sample", "-j", kinds, "--burst=90", program, "counts")
    seen = {branch for sample in samples_of("calltrie.data") for branch in sample.branches
            if symbols["counted_leaf"] <= branch[0] <= symbols["round_branch"]}
    assert seen == {(symbols[source], symbols[target]) for source, target, kind in ROUND if kind in wanted.split()}


def test_perf_and_report_read_the_branches(program):
    calltrie("sample", "-b", "--burst=900", program, "counts")
    outputs = [run("perf", "report", "-b", "--stdio", "--sort", "symbol_from,symbol_to", "-i", "calltrie.data").stdout,
               calltrie("report", "-b", "--sort", "symbol_from,symbol_to").stdout]
    for output in outputs:
        rows = re.findall(r"^\s*([\d.]+)%\s+(\w+)\s+(\w+)", output.replace("[.]", ""), re.M)
        shares = {(source, target): float(share) for share, source, target in rows}
        assert float(rows[0][0]) == pytest.approx(200 / len(ROUND), abs=1), output
        for pair in ("direct_call", "counted_leaf"), ("indirect_jump", "after_indirect_jump"):
            assert shares[pair] == pytest.approx(100 / len(ROUND), abs=1), output


@pytest.mark.parametrize("scenario", ["state", "signals", "faults", "blocks_signals", "waits", "stops",
                                      "generates_code", "patches_itself", "sequences"])
def test_program_is_unharmed(program, scenario):
    done = calltrie("sample", *INTENSE, program, scenario)
    assert done.stdout == "done\n"
    assert sample_count(done) > 20


@pytest.mark.parametrize("flags", [("-static",), ("-pie",), ("-fsanitize=thread",)])
def test_other_builds(build, flags):
    done = calltrie("sample", *INTENSE, build("branches.c", "-O2", *flags, PROGRAMS / "branches.S"), "threads")
    assert done.stdout == "done\n" and sample_count(done) > 20


def test_exceptions(build):
    program = build("profiled.cc", "-O2", "-g")
    done = calltrie("sample", *INTENSE, program, "20000")
    assert done.stdout == run(program, "20000").stdout and sample_count(done) > 20


def test_stack_after_longjmp(program, symbols):
    calltrie("sample", "--burst=200", "--branch-depth=8", program, "jumps")
    stacks = {tuple(functions_of(sample.stack[1:], symbols)) for sample in samples_of("calltrie.data")}
    whole = ("after_jump", "jumps", "main", "_start")
    # A burst that starts inside longjmp has a stack that ends early.
    assert whole in stacks and all(stack == whole[:len(stack)] for stack in stacks if stack[:1] == whole[:1])
    assert max(stack.count("jump_from") for stack in stacks) == 4


def test_threads_and_children(program, symbols):
    calltrie("sample", "--burst=16", program, "threads")
    rows = re.findall(r"^([\d.]+)%\s+\d+", calltrie("report", "--sort", "tid").stdout, re.M)
    assert [15 < float(share) < 35 for share in rows[:4]] == [True] * 4
    assert calltrie("sample", "--burst=16", program, "children").stdout == "done\n" * 3
    spinning = collections.Counter(sample.pid for sample in samples_of("calltrie.data")
                                   if "spin" in functions_of(sample.stack, symbols))
    assert len(spinning) == 4 and min(spinning.values()) > 2  # on a busy machine the clocks slow down
    calltrie("sample", "--burst=16", "--no-inherit", program, "children")
    assert len({sample.pid for sample in samples_of("calltrie.data")}) == 1


def test_sandbox_is_left_alone(program):
    done = calltrie("sample", "--burst=16", program, "sandboxed")
    assert done.stdout == "done\n" and "seccomp filter" in done.stderr


@pytest.fixture
def server(program):
    with subprocess.Popen([program, "serves"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "ready\n"
            yield process
            assert process.communicate(timeout=10)[0] == "done\n"
        finally:
            process.kill()


def status_of(process, field):
    with open(f"/proc/{process.pid}/status") as status:
        return re.search(rf"^{field}:\s+(\S+)", status.read(), re.M)[1]


def test_attach_and_let_go(server):
    for _ in range(5):
        assert sample_count(calltrie("sample", *INTENSE, "-p", server.pid, "--duration", "0.1")) > 0
        time.sleep(0.01)
        assert status_of(server, "TracerPid") == "0" and status_of(server, "State") in "RS"


def test_interrupt_lets_go(server):
    with subprocess.Popen([CALLTRIE, "sample", *INTENSE, "-p", str(server.pid)], stderr=subprocess.PIPE) as sampler:
        while status_of(server, "TracerPid") == "0" and sampler.poll() is None:
            time.sleep(0.01)
        time.sleep(0.1)
        sampler.send_signal(signal.SIGINT)
        assert sampler.wait(10) == 0
    assert samples_of("calltrie.data")


def test_status_is_the_programs(tmp_path):
    calltrie("sample", "--burst=16", "sh", "-c", "exit 7", status=7)
    calltrie("sample", "--burst=16", "sh", "-c", "kill -TERM $$", status=-signal.SIGTERM)
    (tmp_path / "broken").write_text("#!/no/such/shell\n")
    (tmp_path / "broken").chmod(0o755)
    assert "cannot run" in calltrie("sample", "--burst=16", "./broken", status=126).stderr


def test_refusals():
    assert "in the kernel" in failure("sample", "--burst=16", "-j", "any,k", "true")
    assert "leave -e out" in failure("sample", "--burst=16", "-e", "page-faults", "true")
    assert "any_call" in failure("sample", "-j", "sideways", "true")
    assert "at most" in failure("sample", "--burst=99999", "true")
    calltrie("sample", "true")
    assert "no branch samples" in failure("export", "--format=perfscript")
