"""Each format of export, read by its own consumer where Debian has one, against a slow model of the calls."""
import codecs
import gzip
import json
import os
import re
import stat
from collections import Counter, defaultdict
from pathlib import Path
from random import Random
from xml.etree import ElementTree

import pytest

import xray_logs
from harness import calltrie, failure, run
from perf_files import with_functions
from tracing import record
from viewing import HOSTILE, exported_json, folded, hostile_file, random_log, self_times, stacks_file, totals

FORMATS = "folded svg html perfetto chrome pprof speedscope callgrind dot mermaid json".split()
SVG = "{http://www.w3.org/2000/svg}"


def slices_of(events):
    """From (thread, is_entry, time, name): each call's thread, path, start and duration."""
    stacks, slices = defaultdict(list), Counter()
    for thread, is_entry, time, name in events:
        stack = stacks[thread]
        if is_entry:
            stack.append((name, time))
            continue
        assert name in (None, stack[-1][0])
        slices[thread, tuple(frame[0] for frame in stack), stack[-1][1], time - stack[-1][1]] += 1
        stack.pop()
    assert not any(stacks.values())
    return slices


def chrome_events(*arguments):
    return [(event["tid"], event["ph"] == "B", round(event["ts"] * 1000), event["name"])
            for event in exported_json("chrome", *arguments)["traceEvents"] if event["ph"] != "M"]


def perfetto_packets(*arguments):
    calltrie("export", "-o", "trace.pftrace", *arguments)
    with open("trace.pftrace", "rb") as trace:
        text = run("protoc", "--decode=Trace", "-I", Path(__file__).parent, "perfetto.proto", stdin=trace).stdout
    assert not re.search(r"^ *\d+[: ]", text, re.M), "a field that the schema does not have"
    return [{key: codecs.escape_decode(value.strip('"'))[0].decode()
             for key, value in re.findall(r"(\w+): (.*)", packet)} for packet in text.split("packet {")[1:]]


def perfetto_events(*arguments):
    threads, times, names = {}, Counter(), {}
    for packet in perfetto_packets(*arguments):
        sequence = packet["trusted_packet_sequence_id"]
        if "tid" in packet:
            threads[sequence] = int(packet["tid"])
        if "iid" in packet:
            names[sequence, packet["iid"]] = packet["name"]
        if "type" in packet:
            times[sequence] += int(packet["timestamp"])
            is_entry = packet["type"] == "TYPE_SLICE_BEGIN"
            name = names[sequence, packet["name_iid"]] if is_entry else None
            yield threads[sequence], is_entry, times[sequence], name


def speedscope_events(*arguments):
    file = exported_json("speedscope", *arguments)
    for profile in file["profiles"]:
        assert (profile["startValue"], profile["endValue"]) == (profile["events"][0]["at"], profile["events"][-1]["at"])
        for event in profile["events"]:
            yield (int(profile["name"].split("(")[-1][:-1]), event["type"] == "O", event["at"],
                   file["shared"]["frames"][event["frame"]]["name"])


def pprof_top(path, *options):
    text = run("go", "tool", "pprof", "-top", "-nodefraction=0", "-unit=ns", *options, path).stdout
    rows = re.findall(r"^ *(\d+)(?:ns)? +\S+% +\S+% +(\d+)(?:ns)? +\S+% +(.*)", text, re.M)
    return {name: (int(flat), int(cumulative)) for flat, cumulative, name in rows}


def annotated(*options):
    done = run("callgrind_annotate", "--threshold=100", "--auto=no", "--show-percs=no", *options, "callgrind.out")
    rows = re.findall(r"^ *([\d,]+) +\?\?\?:(.*) \[.*\]$", done.stdout, re.M)
    return {name: int(cost.replace(",", "")) for cost, name in rows}


def sampled():
    data, chain = with_functions(["main", "parse", "lex", "print"])
    for time, path in [(0, "main;parse;lex"), (10, "main;parse;lex"), (20, "main;parse"), (90, "main;print")]:
        data.sample(1, chain(path), weight=10, time=5000 + time)
    return data.write()


@pytest.mark.parametrize("seed", range(3))
def test_folded_stacks_and_timelines_have_each_call(seed):
    log, calls = random_log(seed)
    assert folded(log) == self_times(calls)
    origin = min(call.start for call in calls)
    expected = Counter((call.tid, call.path, call.start - origin, call.duration) for call in calls)
    for reader in chrome_events, perfetto_events, speedscope_events:
        assert slices_of(reader(log)) == expected


def test_pprof_and_callgrind_annotate_find_the_same_times():
    log, calls = random_log(4)
    own = Counter()
    for call in calls:
        own[call.path[-1]] += call.own
    calltrie("export", log, "-o", "log.pb.gz")
    assert pprof_top("log.pb.gz") == {name: (own[name], total) for name, total in totals(calls).items()}
    assert folded("log.pb.gz") == self_times(calls)
    calltrie("export", log, "-o", "callgrind.out")
    assert annotated().items() >= own.items()
    assert annotated("--inclusive=yes").items() >= totals(calls).items()


def test_timelines_have_thread_names_and_values(build):
    record([build("tree.c", "-O2", "-g")], "-A", "recurse@arg1/i32", "-R", "main@retval/i32")
    events = exported_json("chrome")["traceEvents"]
    assert [event["args"] for event in events if event["name"] in ("thread_name", "recurse", "main")
            and "args" in event] == [{"name": "tree"}, *({"arguments": depth} for depth in "210"), {"retval": "0"}]
    packets = perfetto_packets()
    assert [packet["string_value"] for packet in packets if "string_value" in packet] == list("2100")
    assert [packet["thread_name"] for packet in packets if "tid" in packet] == ["tree"]
    assert stat.S_IMODE(os.stat("trace.pftrace").st_mode) == 0o600
    calltrie("export", "-o", "tree.pb.gz")
    assert run("go", "tool", "pprof", "-top", "tree.pb.gz").stdout.startswith("File: tree\n")
    assert any(re.fullmatch(r"nap .*tree\.c:1[67]", name) for name in pprof_top("tree.pb.gz", "-lines"))


def test_samples_become_slices_while_they_follow_each_other():
    expected = {(1, ("main", "parse", "lex"), 0, 20): 1, (1, ("main", "parse"), 0, 30): 1, (1, ("main",), 0, 30): 1,
                (1, ("main", "print"), 90, 10): 1, (1, ("main",), 90, 10): 1}
    assert slices_of(chrome_events(sampled())) == slices_of(perfetto_events(sampled())) == expected
    assert "no times" in failure("export", "--chrome", stacks_file({"a": 1}))


@pytest.mark.parametrize("options", [[], ["-F", "parse"], ["-N", "lex"], ["-C", "lex"], ["-D", "2"], ["-t", "15ns"],
                                     ["-H", "parse"], ["-r", "~15ns"]])
def test_a_filter_does_the_same_to_pprof_and_to_folded_samples(options):
    calltrie("export", sampled(), "-o", "out.pb.gz", *options)
    assert folded("out.pb.gz") == folded(sampled(), *options)
    assert (folded("out.pb.gz") == folded(sampled())) == (not options)


@pytest.mark.parametrize("kind", ["trace", "summary", "uftrace", "xray", "perf", "folded", "pprof"])
def test_each_format_takes_each_input_and_a_filter(kind, build):
    source, kept, dropped = "calltrie.data", b"release", "recurse"
    if kind in ("trace", "summary"):
        record([build("tree.c", "-O2")], *["--summary"] * (kind == "summary"))
    elif kind == "uftrace":
        run("uftrace", "record", "--no-event", "-d", source, build("tree.c", "-O2", "-pg"))
    elif kind == "xray":
        source, kept, dropped = random_log(1)[0], b"#9", "#3"
    else:
        source, kept, dropped = sampled(), b"print", "lex"
        if kind != "perf":
            calltrie("export", source, f"--format={kind}", "-o", source := "converted")
    for name in FORMATS:
        if name in ("chrome", "perfetto") and kind in ("summary", "folded", "pprof"):
            assert "timeline" in failure("export", f"--format={name}", source)
            continue
        for options in [], ["-N", dropped]:
            calltrie("export", f"--format={name}", source, "-o", "out", *options)
            content = (gzip.decompress if name == "pprof" else bytes)(Path("out").read_bytes()).replace(b"#35;", b"#")
            content = content.split(b"id=\"data\"")[-1].split(b"<script")[0].split(b"</style>")[-1]
            assert kept in content, name
            assert bool(re.search(re.escape(dropped.encode()) + b"(?![0-9a-f]{5})", content)) == (not options), name


def test_sample_time_carries_what_rounding_loses():
    log = xray_logs.saved(xray_logs.basic(xray_logs.script(" ".join(
        f"+{i}@{i * 400} -{i}@{i * 400 + 400}" for i in range(1, 11))), frequency=10 ** 9))
    lines = calltrie("dump", "--flame-graph", "--sample-time=1us", "-d", log).stdout.splitlines()
    assert sum(int(line.split()[1]) for line in lines) == 4


def test_a_timeline_that_is_too_large_is_told_what_would_fit(build):
    record([build("many_calls.c", "-O0"), "1700000"])
    warning = calltrie("export", "--chrome", "-o", "/dev/null").stderr
    least, span = re.search(r"1500000; -t (\S+) or -r '(\S+)' would fit", warning).groups()
    for options in ["-t", least], ["-r", span]:
        assert "warning" not in calltrie("export", "--chrome", "-o", "/dev/null", *options).stderr
    assert exported_json("json", "-r", span, "-F", "step")["rows"][0]["call"] > 300000


@pytest.mark.parametrize("statistic", "count min med 90p 99p max sum".split())
def test_dot_is_that_of_llvm_xray(statistic):
    # llvm-xray loses a minimum of zero, so no two times are equal.
    records = [record._replace(time=record.time + i) for i, record in enumerate(
        xray_logs.random_records(Random(5), threads=1, length=400))]
    log = xray_logs.saved(xray_logs.basic(records, frequency=2500000000))
    options = [word for letter in "evcb" for word in (f"-{letter}", statistic)]
    ours = calltrie("export", "--format=dot", log, *options).stdout
    theirs = run("llvm-xray-19", "graph", "-d", log, *options).stdout
    assert set(theirs.splitlines()) <= set(ours.splitlines()) and theirs.count("->") > 20
    run("dot", "-Tsvg", input=ours)


def test_names_stay_text():
    source, names = hostile_file(), {"main", *HOSTILE.values()}
    assert {path.split(";")[-1] for path in folded(source)} == names
    assert {name for *_, name in speedscope_events(source)} == names
    assert {row["function"] for row in exported_json("json", source)["rows"]} == names
    picture = ElementTree.fromstring(calltrie("export", "--format=svg", source).stdout)
    assert {text.text for text in picture.iterfind(f"./{SVG}svg/{SVG}svg/{SVG}text")} == {"all", *names}
    for options in [], ["-v", "sum"]:
        graph = calltrie("export", "--graphviz", "--vertex-label-trun=99", source, *options).stdout
        drawn = ElementTree.fromstring(run("dot", "-Tsvg", input=graph).stdout)
        assert {text.text for text in drawn.iter(f"{SVG}text")} >= names
    labels = re.findall(r'\["([\w #;ßö]*)<br>\d+"\]$', calltrie("export", "--mermaid", source).stdout, re.M)
    assert {re.sub(r"#(\d+);", lambda code: chr(int(code[1])), label) for label in labels[1:]} == names
    calltrie("export", source, "-o", "names.pprof")
    assert set(pprof_top("names.pprof")) == names
    calltrie("export", source, "-o", "callgrind.out")
    assert set(annotated()) >= names
    data, chain = with_functions(["a;b", "q\"\n"])
    data.sample(1, chain("q\"\n") + [0x10010])
    assert folded(data.write()) == {"a:b;q\"\\x0a": 1}
    for reader in chrome_events, perfetto_events:
        assert [name for _, is_entry, _, name in reader("perf.data") if is_entry] == ["a;b", "q\"\\x0a"]


def test_tables_as_json():
    log, calls = random_log(6)
    report = json.loads(calltrie("report", "--format=json", log).stdout)
    assert {row["function"]: row["total"] for row in report["rows"]} == totals(calls)
    account = exported_json("json", "--table=account", log)
    assert account == json.loads(calltrie("account", "--format=json", log).stdout)
    for row in account["rows"]:
        durations = [call.duration for call in calls if call.path[-1] == row["function"]]
        assert (row["count"], round(row["median"] * 1e9)) == (len(durations), xray_logs.percentile(durations, 0.5))
    leaves = Counter((call.tid, call.path) for call in calls if call.is_leaf)
    rows = exported_json("json", "--table=stack", log)["rows"]
    assert {(row["thread"], tuple(row["path"])): row["count"] for row in rows} == leaves
    assert json.loads(calltrie("stack", "--format=json", "--top=3", log).stdout)["rows"] == rows[:3]
    rows = exported_json("json", sampled())["rows"]
    assert [(row["function"], row["total"], row["self"]) for row in rows[:2]] == [("main", 40, 0), ("parse", 30, 10)]


def test_a_profile_that_go_wrote_and_damaged_ones():
    calltrie("export", sampled(), "-o", "ours.pb.gz")
    run("go", "tool", "pprof", "-proto", "-output=theirs.pb.gz", "ours.pb.gz", "ours.pb.gz")
    assert folded("theirs.pb.gz") == {path: 2 * weight for path, weight in folded(sampled()).items()}
    assert folded("theirs.pb.gz", "--event=samples") == {"main;parse": 2, "main;parse;lex": 4, "main;print": 2}
    assert "it has samples, cpu" in failure("report", "--event=heap", "theirs.pb.gz")
    packed = Path("theirs.pb.gz").read_bytes()
    assert "cut off" in failure("report", xray_logs.saved(packed[:-12]))
    plain = gzip.decompress(packed)
    assert folded(xray_logs.saved(plain)) == folded("theirs.pb.gz")
    for at in range(0, len(plain), 7):
        for content in plain[:at + 1], plain[:at] + bytes([plain[at] ^ 0x85]) + plain[at + 1:]:
            assert calltrie("export", "--flame-graph", xray_logs.saved(content), status=None).returncode in (0, 1)


def test_misuse():
    source = stacks_file({"a;b": 1})
    assert "--format" in failure("export", source)
    assert "not one of" in failure("export", "--format=png", source)
    assert "no durations" in failure("export", "--format=dot", "-e", "med", source)
    assert "not times" in failure("export", "--flame-graph", "--sample-time=1ms", source)
    assert "goes with" in failure("export", "--format=svg", "--table=stack", source)
    assert os.listdir() == [source]
