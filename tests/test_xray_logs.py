"""The readers of XRay logs, on logs that the tests write: every kind and version, and every way to be wrong."""
import json
import re
from pathlib import Path
from random import Random

import pytest

import xray_logs as logs
from harness import calltrie, failure
from xray_logs import ENTER, ENTER_ARGUMENTS, EXIT, Record, account_of, account_rows, calls_of, saved, script

WRITERS = {f"basic-{version}": lambda records, random, version=version: logs.basic(records, version)
           for version in (1, 2, 3)}
WRITERS |= {f"flight-{version}": lambda records, random, version=version: logs.flight(
    records, version, shuffle=random.shuffle) for version in (1, 2, 3, 4, 5)}
WRITERS |= {"yaml": lambda records, random: logs.yaml(records, version=5)}


def account(*arguments):
    return account_rows(calltrie("account", "-f", "csv", *arguments).stdout)


def records_in(text):
    pattern = r"func-id: (\d+), function: '\d+', (?:args: \[ (.*) \], )?cpu: (\d+), thread: (\d+), .*" \
              r"kind: (function.*), tsc: (\d+)"
    return [Record(logs.KINDS.index(kind), int(function), int(time), int(tid), int(cpu),
                   tuple(int(value) for value in arguments.split(", ") if value))
            for function, arguments, cpu, tid, kind, time in re.findall(pattern, text)]


@pytest.mark.parametrize("kind", WRITERS)
def test_every_kind_gives_the_model(kind):
    for seed in range(4):
        random = Random(f"{kind} {seed}")
        records = logs.random_records(random)
        log = saved(WRITERS[kind](records, random))
        assert account(log) == account_of(calls_of(records))
        in_order = sorted(records, key=lambda record: record.tid) if "flight" in kind else records
        assert records_in(calltrie("convert", "-f=yaml", "--sort=false", log).stdout) == in_order
        by_time = sorted(in_order, key=lambda record: record.time)
        assert records_in(calltrie("convert", "-f=yaml", log).stdout) == by_time
        calltrie("convert", log, "-o", "raw")
        assert records_in(calltrie("convert", "-f=yaml", "-s=0", "raw").stdout) == by_time


@pytest.mark.parametrize("threads, length", [(1, 140000), (40, 3500)])
def test_large_log(threads, length):
    """Large enough for several threads to read it, and with many threads, for it to be regrouped."""
    records = logs.random_records(Random(threads), threads, length)
    log = saved(logs.basic(records))
    assert account(log, "--jobs=1") == account(log, "--jobs=3") == account_of(calls_of(records))
    entries = [record.arguments[0] for record in sorted(records, key=lambda record: record.tid) if record.arguments]
    converted = calltrie("convert", "-f=yaml", "-s=0", "-D", "1000", log).stdout
    assert [int(value) for value in re.findall(r"args: \[ (\d+)", converted)] == entries


def test_deep_stack():
    depth = 100000
    log = saved(logs.basic([Record(ENTER, 1, time) for time in range(depth)] + [Record(EXIT, 1, depth)] * depth))
    assert account(log)[1][:2] == [str(depth), "1.000000e+00"]
    assert len(calltrie("graph", log).stdout.splitlines()) == depth + 5


def test_ids_of_any_size():
    log = saved(logs.basic(script("+-5@1 +2147483647@2 +0@3 -0@4 -2147483647@6 --5@9")))
    assert {function: row[1] for function, row in account(log).items()} == {
        -5: "8.000000e+00", 2147483647: "4.000000e+00", 0: "1.000000e+00"}


def test_ticks_become_time():
    records = script("+1@3000000000 +2@3000003000 -2@3000006000 +3@3000006000 -3@3000008999 -1@3000030000")
    log = saved(logs.basic(records, frequency=3 * 10**9))
    assert "  10.000 us" in calltrie("replay", log).stdout
    for command in "account", "stack", "replay":
        shown = calltrie(command, "-t", "1us", log).stdout
        assert "#2" in shown and "#3" not in shown
    assert list(account(log, "--time-range", "1.000001~1.000002")) == [2]
    assert "the longest, of #1, took 10.000 us" in calltrie("stack", "-t", "1ms", log).stderr


COMMANDS = [["account"], ["stack"], ["replay"], ["report"], ["graph"], ["convert", "-f", "trace_event"]]


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[0])
def test_records_that_do_not_pair(command):
    for text, fault in (("+1@1 +2@2 -3@5 +4@6 -4@8", "exit of #3 (thread 1, id 3, CPU 0, tsc 5) has no entry"),
                        ("+1@5 +2@6 +4@2 -4@4", "entry of #4 (thread 1, id 4, CPU 0, tsc 2) is earlier than the record "
                                                "before it")):
        log = saved(logs.basic(script(text)))
        message = f"log: byte 96: the {fault}; open calls: #2 < #1"
        assert message in calltrie(*command, log, status=1).stderr
        for flag in "-k", "--keep-going", "-keep_going":
            assert calltrie(*command, flag, log).stderr.count(message) == 1


def test_keep_going_closes_the_open_calls_and_keeps_later_durations():
    log = saved(logs.basic(script("+1@100 +2@110 -3@150 +4@160 +5@170 +6@20 -6@27")))
    assert {function: float(row[1]) for function, row in account("-k", log).items()} == {
        1: 50, 2: 40, 4: 10, 5: 0, 6: 7}
    assert [record.time for record in records_in(calltrie("convert", "-f=yaml", log).stdout)][:3] == [20, 27, 100]
    warnings = calltrie("stack", "--stats", "-k", saved(logs.basic(script("-1@1 " * 50 + "+1@2 -1@3")))).stderr
    assert warnings.count("has no entry") == 10 and warnings.count("more records like these") == 1


def test_flight_recorder_that_begins_in_mid_stack():
    done = calltrie("account", "-f=csv", saved(logs.flight(script("-3@1 +4@2 -4@4 +5@5 -2@9 -1@10"))))
    assert {function: float(row[1]) for function, row in account_rows(done.stdout).items()} == {4: 2, 5: 4}
    assert "no entry" not in done.stderr


@pytest.mark.parametrize("content", [logs.basic([]), logs.flight([]), logs.yaml([])], ids=["basic", "flight", "yaml"])
def test_empty_log(content):
    for command in "account", "stack":
        done = calltrie(command, saved(content), status=1)
        assert "No instrumented calls were accounted in the input file." in done.stderr and not done.stdout
    assert "records:         []\n" in calltrie("convert", "-f=yaml", "log").stdout


@pytest.mark.parametrize("version, event, expected", [
    (3, logs.metadata(5, "iQ", 3, 15) + b"a'c", "type: 0 cpu: 0 custom-event, tsc: 15, data: 'a''c'"),
    (4, logs.metadata(5, "iQH", 3, 15, 300) + b"1.5", "type: 0 cpu: 300 custom-event, tsc: 15, data: '1.5'"),
    (5, logs.metadata(5, "ii", 3, 4) + b"\xc3\xa9\0", 'type: 0 cpu: 0 custom-event, tsc: 24, data: "é\\0"'),
    (5, logs.metadata(8, "iiH", 3, 4, 9) + b"a,b", "type: 9 cpu: 0 typed-event, tsc: 24, data: 'a,b'"),
], ids=["3", "4", "5", "typed"])
def test_events(version, event, expected):
    log = saved(logs.header(version, 1, 0) + logs.flight_buffer(script("+1@10 -1@20"), version, 0, event)
                + logs.flight_buffer(script("+2@30 -2@35"), version, 1))
    text = calltrie("convert", "-f=yaml", log).stdout
    [found] = re.findall(r"(type: \d), func-id: 0, .*(cpu: \d+), .*kind: (.*-event.*) }", text)
    assert " ".join(found) == expected
    times = [int(time) for time in re.findall(r", tsc: (\d+)", text)]
    assert times == sorted(times) and text.count("{ type: 0,") >= 4
    assert calltrie("convert", "-f=yaml", saved(text.encode(), "again")).stdout == text
    assert list(account(log)) == [1, 2]
    assert "1 events" in calltrie("convert", log, "-o", "raw").stderr


SAMPLE = script("+1@10 +2@20 -2@30") + [Record(ENTER_ARGUMENTS, 3, 40, arguments=(5, 6))] + script("-3@50 -1@60")


@pytest.mark.parametrize("kind", ["basic-3", "flight-1", "flight-2", "flight-5"])
def test_cut_off_log_gives_what_it_holds(kind):
    content = WRITERS[kind](SAMPLE, Random())
    counts = []
    for size in range(33, len(content), 3):
        done = calltrie("convert", "-f=yaml", saved(content[:size]))
        found = [record[:3] for record in records_in(done.stdout)]
        assert found == [record[:3] for record in SAMPLE[:len(found)]]
        assert "cut off" in done.stderr or size % 8 == 0 or len(found) == len(SAMPLE), size
        counts.append(len(found))
    assert counts == sorted(counts) and counts[-1] >= len(SAMPLE) - 1
    assert "within its XRay header" in failure("account", saved(content[:20]))


@pytest.mark.parametrize("kind", ["basic-3", "flight-1", "flight-2", "flight-5", "yaml"])
def test_random_damage_ends_in_order(kind):
    random = Random(kind)
    content = WRITERS[kind](logs.random_records(random, threads=2, length=14), random)
    for _ in range(40):
        damaged = bytearray(content)
        for _ in range(random.randrange(1, 5)):
            damaged[random.randrange(len(damaged))] = random.choice([0, 1, 11, 15, 17, 255, random.randrange(256)])
        command = random.choice(COMMANDS + [["convert", "-f=yaml"], ["stack", "--stats"]])
        done = calltrie(*command, "-k", saved(damaged), status=None, timeout=20)
        assert done.returncode == 0 or (done.returncode == 1 and "calltrie: log: " in done.stderr)


def with_byte(content, offset, value):
    return content[:offset] + bytes([value]) + content[offset + 1:]


@pytest.mark.parametrize("content, message", [
    (with_byte(logs.basic(SAMPLE), 64, 2), "byte 64 is damaged: its type"),
    (with_byte(logs.basic(SAMPLE), 67, 4), "byte 64 is damaged: its kind"),
    (with_byte(logs.basic(SAMPLE), 164, 9), "byte 160 is damaged: it is an argument that does not follow"),
    (logs.basic(SAMPLE, version=4), "XRay version 4"),
    (with_byte(logs.flight(SAMPLE), 112, 41), "byte 112 is damaged: its kind is unknown"),
    (with_byte(logs.flight(SAMPLE), 64, 5), "byte 80 is damaged: a buffer must begin"),
    (logs.yaml(SAMPLE).replace(b"tsc: 30", b"tsc: soon"), "line 11: tsc: 'soon' is not a whole number"),
    (logs.yaml(SAMPLE).replace(b"tsc: 30", b"time: 30"), "line 11: 'time' is not a key of a record"),
    (logs.yaml(SAMPLE).replace(b", tsc: 30", b""), "line 11: a record lacks 'tsc'"),
    (logs.yaml(SAMPLE).replace(b"cpu: 0", b"cpu: 65536"), "line 9: cpu: '65536'"),
    (logs.yaml(SAMPLE).replace(b"function-exit", b"leave"), "line 11: kind: 'leave' is not one of"),
    (logs.yaml(SAMPLE) * 2, "a second YAML document"),
], ids=range(12))
def test_faults_are_named(content, message):
    assert message in failure("account", saved(content))


def test_cut_off_yaml_gives_what_it_holds():
    content = logs.yaml(SAMPLE)
    start = content.index(b"  - { type: 0, func-id: 3")
    for size in range(start + 5, content.index(b"\n", start), 7):
        done = calltrie("account", "-f=csv", saved(content[:size]))
        assert list(account_rows(done.stdout)) == [2] and "cut off" in done.stderr


def test_yaml_as_people_save_it():
    text = logs.yaml(SAMPLE).decode()
    expected = account(saved(text.encode()))
    blocks = re.sub(r"\{ (.*) \}", lambda match: re.sub(r", (?=\D)", "\n    ", match[1]), text)
    as_json = json.dumps({"records": [{"type": 0, "func-id": function, "cpu": 0, "kind": logs.KINDS[kind], "tsc": time}
                                      for kind, function, time, *_ in SAMPLE],
                          "header": {"version": 1, "type": 0, "constant-tsc": True, "nonstop-tsc": False,
                                     "cycle-frequency": 0}})
    for variant in (text.replace("\n", "\r\n").encode(), text.encode("utf-8-sig"), text.encode("utf-16"),
                    ("# a note\n\n" * 900 + text.replace("\n", "  \n\n")).encode(), text.upper().encode(),
                    text.replace("tsc: 30", "tsc: 0x1e").encode(), blocks.encode(), as_json.encode()):
        assert account(saved(variant)) == expected
    assert account_rows(calltrie("account", "-f=csv", "-", input=text).stdout) == expected


def test_several_inputs():
    first, second = (logs.random_records(Random(seed)) for seed in (1, 2))
    inputs = saved(logs.basic(first), "first"), saved(logs.yaml(second), "second")
    assert account(*inputs) == account_of(calls_of(first) + calls_of(second))
    fast = saved(logs.basic(script("+1@0 -1@2000"), frequency=2 * 10**9), "fast")
    slow = saved(logs.basic(script("+1@0 -1@3"), frequency=10**6), "slow")
    assert account(fast, slow)[1] == ["2", "1.000000e-06", *["3.000000e-06"] * 4, "4.000000e-06"]
    assert "first: its clock has no known frequency" in failure("account", fast, "first")
    assert logs.stacks_in(calltrie("stack", fast, fast).stdout)[0] == [["#1", "2", "4000"]]
    assert "missing" in failure("stack", fast, "missing")
    assert "leaving out missing" in calltrie("stack", "-k", "missing", fast).stderr


def test_failed_conversion_keeps_the_earlier_file():
    Path("out").write_text("earlier")
    failure("convert", "-f=trace_event", "-o", "out", saved(logs.basic(script("+1@1 -2@2"))))
    assert Path("out").read_text() == "earlier"
    assert "is an input" in failure("convert", "-o", "log", "log")


def test_names_stay_text():
    name = '=a"b\\c,d;\x1b[2J'
    Path("map").write_text(f"- {{ id: 1, address: 1, function: 1, kind: function-enter, always-instrument: true, "
                           f"function-name: {json.dumps(name)} }}")
    log, shown = saved(logs.basic(script("+1@1 +2@1 -2@1 -1@2"))), name.replace("\x1b", "\\x1b")
    events = json.loads(calltrie("convert", "-y", "-f=trace_event", "-m", "map", log).stdout)["traceEvents"]
    assert events[0]["name"] == shown
    done = calltrie("account", "-f=csv", "-m", "map", log)
    assert f''',"'{shown.replace('"', '""')}"\n''' in done.stdout and "lacks 1 of the log's 2 functions" in done.stderr
    flame = calltrie("stack", "--all-stacks", "--stack-format=flame", "-m", "map", log).stdout
    assert flame.startswith(f"thread_1;{shown.replace(';', ':')}; 1\n")
