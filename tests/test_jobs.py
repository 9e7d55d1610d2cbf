"""Traces large enough to be read in many slices: right figures, and the same output for any number of threads."""
import csv
import hashlib
import re
import struct
import subprocess
from collections import Counter
from pathlib import Path
from random import Random

import pytest

import xray_logs as logs
from harness import CALLTRIE, SANITIZED, calltrie, run
from xray_logs import ENTER, EXIT, Record, account_of, account_rows, calls_of, saved

COMMANDS = ["report -f all", "report --task", "report -t 300ns -D 9", "graph -f all", "stack --stats --top 2",
            "info --task", "account", "account --slowest 9 --threads", "account --recursive-calls-only", "replay",
            "replay --fold -f all -D 5", "export --format=chrome -D 4", "convert --sort=false"]
JOBS = (1, 7) if SANITIZED else (1, 2, 7)


def outcome(command, *arguments):
    done = subprocess.run([CALLTRIE, *command.split(), *arguments], capture_output=True, timeout=120)
    if b"Sanitizer" in done.stderr or b"runtime error:" in done.stderr:
        pytest.fail(done.stderr.decode(errors="replace"))
    return done.returncode, len(done.stdout), hashlib.md5(done.stdout).hexdigest(), done.stderr


def check_any_jobs(*arguments, commands=COMMANDS, status=0):
    for command in commands:
        first, *others = (outcome(command, f"--jobs={jobs}", *arguments) for jobs in JOBS)
        assert set(others) == {first} and first[0] == status and (first[1] or status), command


def records_of(*arguments):
    """Thread by thread, without arguments. With a filter, even an XRay log is written from its paired calls."""
    calltrie("convert", "-D", "1000000", "-o", "raw", *arguments)
    records = struct.iter_unpack("16sI12x", Path("raw").read_bytes()[32:])
    return sorted((record for record in records if not record[0][0]), key=lambda record: record[1])


def check_slices_give_the_stream(*arguments):
    """To sort by time, convert reads each task from its start, and not in slices."""
    assert records_of("--sort=false", "--jobs=7", *arguments) == records_of(*arguments) != []


def flame(kind, *arguments):
    text = calltrie("stack", "--all", "--stack-format=flame", "--aggregation-type", kind, *arguments).stdout
    return {path: int(value) for path, value in map(str.split, text.splitlines())}


def report(*arguments):
    rows = csv.reader(calltrie("report", "--format=csv", *arguments).stdout.splitlines()[1:])
    return {name: [int(figure) for figure in figures] for *figures, name in rows}


def ended(records):
    """With an exit for each call that was left open."""
    whole = list(records)
    for tid, own in logs.by_thread(records).items():
        whole = [Record(ENTER, 99, own[0].time, tid), *whole, Record(EXIT, 99, own[-1].time, tid)]
    return whole


@pytest.mark.parametrize("write", [logs.basic, lambda records: logs.flight(records, size=900)], ids=["basic", "flight"])
def test_xray_slices_give_the_model(write):
    records = ended(logs.random_records(Random(5), threads=2, length=70000))
    log = saved(write(records))
    calls = calls_of(records)
    assert account_rows(calltrie("account", "-f=csv", "--jobs=7", log).stdout) == account_of(calls)
    counts, selves, rows = Counter(), Counter(), {}
    for call in calls:
        path = ";".join([f"thread_{call.tid}", *(f"#{function}" for function in call.path), ""])
        counts[path] += 1
        selves[path] += call.own
        total, own, count = rows.get(f"#{call.path[-1]}", (0, 0, 0))
        total += 0 if call.path[-1] in call.path[:-1] else call.duration
        rows[f"#{call.path[-1]}"] = [total, own + call.own, count + 1]
    assert flame("count", "--jobs=7", log) == counts and flame("time", "--jobs=7", log) == selves
    assert report("--jobs=7", log) == rows
    check_any_jobs(log)


def test_yaml_runs_with_any_jobs():
    records = ended(logs.random_records(Random(6), threads=2, length=9000))
    text, commands = logs.yaml(records), ["convert --sort=false", "account"]
    head, _, body = text.partition(b"records:\n")
    lines = body.splitlines(keepends=True)[:-1]
    quoted = lines[9000].replace(b" }", b", data: '\n" + b"".join(lines[:4000]) + b"  ' }")
    forms = [text, text.replace(b"\n", b"\r\n"), text.replace(b"\n  - ", b"\n- "),
             b"---\nrecords:\n" + b"".join(lines) + head[4:],
             head + b"records:\n" + b"".join([*lines[:9000], quoted, *lines[9001:]])]
    for form in forms:
        assert len(form) > 1 << 20
        table = calltrie("account", "-f=csv", "--jobs=7", saved(form)).stdout
        assert account_rows(table) == account_of(calls_of(records))
    check_any_jobs(saved(text), commands=commands)
    assert "cut off" in calltrie("account", "--jobs=7", saved(text[:-40])).stderr
    stray = logs.yaml([records[9000]._replace(kind=EXIT, function=77, arguments=())]).splitlines(keepends=True)[-2]
    for line, message in [(stray, "line 9009: the exit of #77"), (b"  - { type: x }\n", "line 9009: type: 'x'"),
                          (b"...\n", "line 901"), (b"  - \xff\n", f"byte {text.index(lines[9000]) + 4} ")]:
        log = saved(head + b"records:\n" + b"".join([*lines[:9000], line, *lines[9000:]]))
        check_any_jobs(log, commands=["account"], status=1)
        assert message in calltrie("account", "--jobs=7", log, status=1).stderr


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"], ids=["lf", "crlf", "cr"])
@pytest.mark.parametrize("is_folded", [True, False], ids=["folded", "script"])
def test_samples_in_text_with_any_jobs(is_folded, ending):
    random, expected, lines = Random(7), Counter(), []
    for number in range(30000):
        stack = [f"function_with_a_name_{random.randrange(1 + number // 999)}" for _ in range(random.randrange(1, 9))]
        expected[";".join(stack)] += number
        lines += [f"{';'.join(stack)} {number}"] if is_folded else [
            f"app 7 1.{number:06}: {number} cycles:", *(f"\t  4a {name} (/app)" for name in reversed(stack)), ""]
    text = saved(ending.join([*lines, ""]).encode())
    found = calltrie("export", "--format=folded", "--jobs=7", text).stdout
    assert {stack: int(weight) for stack, weight in map(str.split, found.splitlines())} == +expected
    check_any_jobs(text, commands=["report --children", "graph"])
    saved(ending.join([*lines[:25000], "what?", *lines[25000:]]).encode())
    assert "log:25001: " in calltrie("report", "--jobs=7", text, status=1).stderr


def test_a_leaf_stays_one_where_slices_part_its_entry_from_its_exit():
    log = saved(logs.basic(ended([Record(index % 2, 1, index) for index in range(200000)])))
    [stack, _] = logs.stacks_in(calltrie("stack", "--jobs=7", log).stdout)
    assert stack == [["#99", "1", "199999"], ["#1", "100000", "100000"]]
    assert calltrie("replay", "--jobs=7", log).stdout.count("#1();") == 100000


@pytest.mark.parametrize("fault", [{"function": 77, "kind": EXIT, "arguments": ()}, {"time": 0}], ids=["exit", "time"])
def test_xray_faults_with_any_jobs(fault):
    records = [Record(kind, 1 + index % 3, index, 1) for index in range(60000) for kind in (ENTER, EXIT)]
    for index in 40001, 65534, 65535, 110000:  # in a slice, and on both sides of a boundary
        records[index] = records[index]._replace(**fault)
    log = saved(logs.basic(ended(records)))
    commands = ["report", "graph", "account", "replay", "export --format=chrome"]
    check_any_jobs(log, commands=commands, status=1)
    assert f"byte {32 * 40003}: " in calltrie("report", "--jobs=7", log, status=1).stderr
    check_any_jobs("-k", log, commands=commands)
    check_slices_give_the_stream("-k", log)


def test_a_reader_warns_while_a_view_names_threads_with_any_jobs():
    records = []
    for tid in range(1, 11):
        own = [Record(kind, 1 + index % 3, index, tid) for index in range(4000) for kind in (ENTER, EXIT)]
        records += own[:7000] + [own[7000]._replace(time=0)] + own[7001:]
    exports = [f"export -o - --format={name}" for name in ("chrome", "perfetto", "speedscope")]
    check_any_jobs("-k", saved(logs.basic(records)), commands=[*COMMANDS, *exports, "html -o -"])


@pytest.fixture
def program(build):
    return build("mixture.c", "-pg", "-g", "-O0")


@pytest.mark.parametrize("options", [[], ["-a"]], ids=["plain", "values"])
def test_own_recording_with_any_jobs(program, options):
    calltrie("record", *options, program, 18000, 3000, "wild")
    check_any_jobs()
    check_slices_give_the_stream()
    assert report()["numbers"][2] == 18000 + 3 * 4500 + 3000


def test_many_paths_and_a_deep_stack_over_many_slices(program):
    calltrie("record", program, 40000, 150000)
    lines = calltrie("graph", "-f", "none", "--jobs=7").stdout.splitlines()
    assert sum(line.endswith("(1) descend") for line in lines) == 150001 and len(lines) > 300000
    counts = Counter()
    for count, name in re.findall(r"\((\d+)\) (left|right)$", "\n".join(lines), re.M):
        counts[name] += int(count)
    assert counts == {name: report()[name][2] for name in ("left", "right")}
    check_any_jobs(commands=["graph -f all", "report", "account", "stack -N descend"])


@pytest.mark.parametrize("options", [[], ["-a"]], ids=["plain", "values"])
def test_uftrace_slices_agree_with_uftrace(program, options):
    run("uftrace", "record", "--no-event", *options, program, 6000, 900)
    first = min(int(file.stem) for file in Path("uftrace.data").glob("[0-9]*.dat"))
    for words in ["graph", "-f", "total,self", "main"], ["replay", "-F", "main", "-f", "none", "--tid", first]:
        ours, theirs = (re.sub(r"\(0x\w+\)$", "", run(tool, *words, "--no-pager", *flags).stdout, flags=re.M)
                        for tool, flags in ((CALLTRIE, ["--jobs=7"]), ("uftrace", [])))
        assert ours.splitlines() == theirs.splitlines() and len(ours) > 10**6


@pytest.mark.parametrize("options", [[], ["-a"]], ids=["plain", "values"])
def test_uftrace_folder_with_any_jobs(program, options):
    run("uftrace", "record", "--no-event", "--max-stack", 40000, *options, program, 6000, 30000, "wild")
    check_any_jobs(commands=[command for command in COMMANDS if not command.startswith("stack")])
    check_slices_give_the_stream()
    assert report()["numbers"][2] == 6000 + 3 * 1500 + 3000


def test_damaged_uftrace_folder_with_any_jobs(program):
    run("uftrace", "record", "--no-event", program, 6000, 0)
    data = max(Path("uftrace.data").glob("[0-9]*.dat"), key=lambda file: file.stat().st_size)
    content, commands = data.read_bytes(), ["report", "graph", "replay"]
    for offset in 1 << 20, (1 << 20) + 1600:
        data.write_bytes(content[:offset] + struct.pack("<Q", 5) + content[offset + 8:])
        check_any_jobs(commands=commands, status=1)
        assert f"byte {offset} of {data.name}: " in calltrie("report", "--jobs=7", status=1).stderr
        check_any_jobs("-k", commands=commands)
        check_slices_give_the_stream("-k")
        data.write_bytes(content[:offset + 8] + bytes(8) + content[offset + 16:])
        assert f"at byte {offset} is damaged" in calltrie("report", "--jobs=7", status=1).stderr
        data.write_bytes(content[:offset + 5])
        assert f"cut off after byte {offset};" in calltrie("report", "--jobs=7").stderr


def test_damaged_recording_with_any_jobs(program):
    calltrie("record", program, 40000, 0)
    content = bytearray(Path("calltrie.data").read_bytes())
    content[len(content) * 2 // 3] ^= 1
    Path("calltrie.data").write_bytes(content)
    check_any_jobs(commands=["report", "graph", "replay", "export --format=chrome"], status=1)


def test_several_inputs_with_any_jobs(program):
    calltrie("record", program, 12000, 0)
    run("uftrace", "record", "--no-event", "-a", program, 3000, 0)
    check_any_jobs("calltrie.data", "uftrace.data", commands=["report", "graph", "account", "replay"])
    assert report("--jobs=7", "calltrie.data", "uftrace.data")["numbers"][2] == 18000 + 4500
