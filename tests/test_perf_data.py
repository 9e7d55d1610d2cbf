"""The perf.data reader and the report on samples, on files whose every record is known."""
import collections
import random
import re
import struct
from pathlib import Path

import pytest

import perf_files
from harness import IN_SHELL, calltrie, failure, run
from perf_files import IN_KERNEL, IN_USER, KERNEL, PerfData, record, rows, weights, with_functions, words

NAMES = ["main", "parse", "lex", "malloc", "print"]
STACKS = {"main": 1, "main;parse": 2, "main;parse;parse;lex": 4, "main;parse;malloc": 8, "main;print;malloc": 16,
          "main;print": 32}


@pytest.fixture
def data():
    built, chain = with_functions(NAMES)
    for path, weight in STACKS.items():
        built.sample(1, chain(path), weight)
    built.write()
    return built


def test_layout(data):
    assert calltrie("report", "--children", "-n").stdout == """\
Arch: x86_64
Event: cpu-clock (type 1, config 0)
Samples: 6
Event count: 63

Children  Self    Sample  Command  Pid  Tid  Shared Object  Symbol
100.00%   1.59%   1       prog     1    1    /nowhere/prog  main
76.19%    50.79%  1       prog     1    1    /nowhere/prog  print
38.10%    38.10%  2       prog     1    1    /nowhere/prog  malloc
22.22%    3.17%   1       prog     1    1    /nowhere/prog  parse
6.35%     6.35%   1       prog     1    1    /nowhere/prog  lex
"""


def trees(*arguments):
    return calltrie("report", "--sort", "sym", "--stdio", *arguments).stdout.split("Symbol\n")[1]


def test_trees_are_shares_of_their_row(data):
    assert trees("-g", "callee", "--percent-limit", "30", "--full-callgraph", "--symbols", "malloc") == """\
100.00%   100.00%  malloc
       |
       -- malloc
          |
          |--66.67%-- print
          |           main
          |
           --33.33%-- parse
                      main
"""
    text = trees("-g")
    assert text.count("[skipped in brief callgraph mode]") == 2 and "skipped" not in trees("-g", "--full-callgraph")
    assert "|--66.67%-- [hit in function]" in text and "-- malloc" in text
    assert "-- malloc" not in trees("-g", "--max-stack", "1")
    assert "--33.33%" not in trees("-g", "callee", "--percent-limit", "35")
    assert trees("-g", "--no-children").startswith("50.79%    print\n")


@pytest.mark.parametrize("options, expected", [
    ("-C malloc", {"main": (24, 0), "parse": (8, 0), "print": (16, 0), "malloc": (24, 24)}),
    ("-C parse", {"main": (14, 0), "parse": (14, 14)}),
    ("--through print", {"main": (48, 0), "print": (48, 32), "malloc": (16, 16)}),
    ("-F parse", {"parse": (14, 2), "lex": (4, 4), "malloc": (8, 8)}),
    ("-N parse", {"main": (63, 15), "print": (48, 32), "malloc": (16, 16)}),
    ("-H parse -H print", {"main": (63, 35), "lex": (4, 4), "malloc": (24, 24)}),
    ("-D 2", {"main": (63, 1), "parse": (14, 14), "print": (48, 48)}),
    ("-t 20ns", {"main": (63, 1), "print": (48, 32), "malloc": (24, 24)}),
    ("-r 1ns~2ns", {"main": (6, 0), "parse": (6, 2), "lex": (4, 4)}),
])
def test_path_filters(data, options, expected):
    assert weights("--children", *options.split()) == expected
    if "-t" not in options:
        assert weights(*options.split()) == {name: own for name, (_, own) in expected.items() if own}


def graph(*options):
    return re.findall(r"([\d.]+) us : .*\((\d+)\) (\w+)$", calltrie("graph", *options).stdout, re.M)


def test_graph_and_stack_count_samples(data):
    assert graph("-F", "parse") == [("0.014", "3", "parse"), ("0.004", "1", "parse"), ("0.004", "1", "lex"),
                                    ("0.008", "1", "malloc")]
    assert graph("-C", "lex")[0] == ("0.004", "1", "main")
    assert [name for _, _, name in graph("-t", "20ns")] == ["main", "print"]
    assert [int(own) for own in re.findall(r"Sum: (\d+)", calltrie("stack").stdout)][:6] == [32, 16, 8, 4, 2, 1]


@pytest.mark.parametrize("arguments, cause", [
    ("replay", "calltrie report"), ("account", "needs each call"), ("convert", "needs each call"),
    ("report --sort dso_from", "need -b"), ("report --sort symbol_to", "need -b"), ("report -b", "no branch stacks"),
    ("report --sort size", "not one of comm"), ("report --percent-limit 1x", "not a number"),
    ("report --pids 4-2", "--pids"), ("report --symfs missing", "--symfs: missing"), ("report -f total", "--children"),
    ("report --event cycles", "it has cpu-clock"), ("graph -T lex@trace_on", "need each call"),
    ("report --include-thread-name (", "regular expression"),
])
def test_refusals(data, arguments, cause):
    assert cause in failure(*arguments.split())


@pytest.mark.parametrize("seed", range(4))
def test_random_processes_against_a_plain_model(seed):
    """Maps overlap, processes fork and rename, and the records of two processors arrive a round at a time."""
    rng, data = random.Random(seed), PerfData()
    pages, names = {1: {}}, {1: "unknown"}
    expected = collections.defaultdict(lambda: [0, 0])
    for step in range(600):
        pid, action = rng.choice(list(pages)), rng.random()
        if action < 0.2 or not pages[pid]:
            first, count, offset, path = rng.randrange(1, 30), rng.randrange(1, 9), rng.randrange(9), f"/no/{step % 7}"
            data.map(pid, first << 12, count << 12, path, offset << 12)
            pages[pid].update({first + i: (path, offset + i) for i in range(count)})
        elif action < 0.24:
            data.fork(step + 2, pid)
            pages[step + 2], names[step + 2] = dict(pages[pid]), names[pid]
        elif action < 0.28:
            names[pid] = f"name{step % 3}"
            data.comm(pid, names[pid])
        elif action < 0.3:
            data.exit(pid)
        else:
            chain, weight = rng.choices(list(pages[pid]), k=rng.randrange(1, 9)), rng.randrange(1, 99)
            data.sample(pid, [IN_USER] + [(page << 12) + 8 + (i > 0) for i, page in enumerate(chain)], weight)
            keys = [(names[pid], pages[pid][page][0], hex((pages[pid][page][1] << 12) + 8)) for page in chain]
            expected[keys[0]][1] += weight
            for key in set(keys):
                expected[key][0] += weight
    ordered, data.records = data.records, []
    for at in range(0, len(ordered), 50):
        data.records += sorted(ordered[at:at + 50], key=lambda _: rng.randrange(2))
        if seed % 2:
            data.end_round()
    assert weights(data.write(), "--children", key="comm,dso,vaddr_in_file") == {
        key: tuple(sums) for key, sums in expected.items()}


def test_rows_of_equal_weight_are_in_the_order_of_their_keys():
    rng = random.Random(1)
    endings = ("".join(rng.choices("abé", k=rng.randrange(9))) for _ in range(900))
    names = sorted({"p" * rng.choice([1, 7, 8, 300]) + ending for ending in endings})
    data, chain = with_functions(names)
    for name in names:
        for tid in rng.sample([2, 10, 300], 2):
            data.sample(1, chain(name), rng.choice([1, 1 << 40]), tid=tid)
    data.write()
    for keys in "symbol,tid", "tid,symbol":
        found = [(-int(row["EventCount"]), row["Symbol"].encode(), int(row["Tid"])) for row in rows("--sort", keys)]
        assert len(found) == 2 * len(names)
        assert found == sorted(found, key=lambda row: row if keys[0] == "s" else (row[0], row[2], row[1]))


def test_kernel_and_user_parts_have_their_own_maps():
    data, chain = with_functions(NAMES)
    data.map(-1, KERNEL, 1 << 20, "[kernel.kallsyms]_text", KERNEL)
    data.sample(1, [IN_KERNEL, KERNEL + 0x210, KERNEL + 0x110, IN_USER, 0x10300, 0x10200, 0x10010])
    data.sample(1, [IN_USER, 0x10010, KERNEL + 0x110, 0x10110])
    # From a boot at which the kernel lay elsewhere.
    Path("list").write_text("".join(f"{KERNEL + (1 << 24) + 0x100 * i:x} T {name}\r\n"
                                    for i, name in enumerate(["_text", "entry", "work", "_etext"])))
    # The interrupted address is exact, and a return address belongs to the call before it.
    assert weights(data.write(), "--children", "--kallsyms", "list") == {
        "work": (1, 1), "entry": (1, 0), "malloc": (1, 0), "parse": (1, 0), "main": (2, 1)}
    assert "Error Callchains: 1, 50.000000%" in calltrie("report", "--children").stdout


@pytest.mark.parametrize("options, expected", [
    ("--pids 1", 1 + 2), ("--tids 2,7-9", 2 + 4), ("--cpu 1-3", 2 + 4), ("--exclude-pid 1", 4), ("--tid 7", 4),
    ("--exclude-tid 2", 1 + 4), ("--include-process-name ^pro", 1 + 2), ("--exclude-thread-name o", 4),
    ("--comms worker,child", 2 + 4), ("--dsos /other", 0), ("--symbols lex;main", 1 + 4), ("--pids 1 --cpu 1", 2),
])
def test_choice_of_samples(options, expected):
    data, chain = with_functions(NAMES)
    data.fork(1, 1, tid=2)
    data.comm(1, "worker", tid=2)
    data.fork(7, 1)
    data.comm(7, "child")
    data.sample(1, chain("main"), 1)
    data.sample(1, chain("parse"), 2, tid=2, cpu=1)
    data.sample(7, chain("lex"), 4, cpu=3)
    assert f"Event count: {expected}\n" in calltrie("report", data.write(), *options.split()).stdout


def test_a_file_is_chosen_by_its_path_or_its_name(data):
    assert weights("--dsos", "prog") == weights("--dsos", "/nowhere/prog") == weights() != {}
    assert "no samples to show" in calltrie("report", "--dsos", "nowhere/prog").stderr


def test_several_events_and_inputs():
    data, chain = with_functions(NAMES, events=[(0, 0), (1, 2)])
    data.sample(1, chain("main"), 5)
    data.sample(1, chain("lex"), 7, event=1)
    found = rows(data.write(), data.write("second"))
    assert [(row["EventName"], row["Symbol"], row["EventCount"]) for row in found] == [
        ("cpu-cycles", "main", "10"), ("page-faults", "lex", "14")]
    assert weights("--event", "page-faults") == {"lex": 7}
    assert "this is cpu-cycles; --event" in calltrie("graph").stderr
    assert "(1) lex" in calltrie("graph", "--event", "page-faults").stdout


def test_each_counter_of_a_group_weighs_its_growth():
    data, chain = with_functions(NAMES, events=[(0, 0), (0, 1)], fields=perf_files.USUAL | perf_files.READ,
                                 read_format=4 | 8)
    data.sample(1, chain("main"), counters=words(2, 10, 1, 100, 2))
    data.sample(1, chain("lex"), counters=words(2, 30, 1, 105, 2))
    assert weights(data.write(), "--event", "cpu-cycles") == {"main": 10, "lex": 20}
    assert weights("--event", "instructions") == {"main": 100, "lex": 5}


def test_off_cpu_samples_weigh_the_time_to_the_next():
    data, chain = with_functions(NAMES, events=[(1, 0), (2, 99)])
    data.features[129] = b"trace_offcpu\0true\0event_type_info\0cpu-clock,1,0\nsched:sched_switch,2,99\0"
    for time, name, event in [(2000, "main", 0), (2900, "lex", 0), (2010, "print", 1), (2950, "main", 0)]:
        data.sample(1, chain(name), time=time, event=event)
    assert weights(data.write()) == {"main": 10, "print": 890, "lex": 50}


@pytest.mark.parametrize("has_index", [False, True])
def test_branches(has_index):
    data, chain = with_functions(NAMES, fields=perf_files.USUAL | perf_files.BRANCHES, branch_type=has_index << 17)
    main, parse, lex = (chain(name)[0] for name in NAMES[:3])
    data.sample(1, [lex], 3, tail=words(4, *[9] * has_index, parse, lex, 0, main, parse, 0, parse, lex, 0, 0, 0, 0))
    assert weights(data.write(), "-b", key="symbol_from,symbol_to") == {("parse", "lex"): 6, ("main", "parse"): 3}


def test_the_processors_own_call_stack():
    data, chain = with_functions(NAMES, fields=perf_files.USUAL | perf_files.BRANCHES, branch_type=1 << 11)
    main, parse, lex = (chain(name)[0] for name in NAMES[:3])
    data.sample(1, [lex], tail=words(2, parse, lex, 0, main, parse, 0))
    assert weights(data.write(), "--children") == {"lex": (1, 1), "parse": (1, 0), "main": (1, 0)}


def test_containers(data):
    expected = calltrie("report", "-g").stdout
    Path("pipe").write_bytes(data.to_pipe())
    assert run("sh", "-c", f"cat pipe | {IN_SHELL} report -g -i -").stdout == expected
    # One zstd frame of raw blocks, never closed, whose records straddle the packed ones.
    plain = b"".join(data.records)
    pieces = [plain[at:at + 50] for at in range(0, len(plain), 50)]
    blocks = [(len(piece) << 3).to_bytes(3, "little") + piece for piece in pieces]
    blocks[0] = bytes.fromhex("28b52ffd0000") + blocks[0]
    data.records = [record(81, block) if i % 2 else record(83, words(len(block)) + block + b"\0\0")
                    for i, block in enumerate(blocks)]
    assert calltrie("report", "-g", data.write()).stdout == expected
    data.records.pop()
    assert "cut off" in calltrie("report", data.write()).stderr


def test_split_record():
    data = PerfData()
    data.map(-1, KERNEL, 1 << 20, "[kernel.kallsyms]")
    text = "".join(f"{KERNEL + 16 * i:x} t function{i}\n" for i in range(4000)).encode()
    whole = struct.pack("<IHHI", 32769, *divmod(len(text) + 12, 1 << 16), len(text)) + text
    data.records += [record(32772, whole[at:at + 65527]) for at in range(0, len(whole), 65527)] + [record(32773, b"")]
    data.sample(1, [KERNEL + 16 * 3900 + 1])
    assert weights(data.write()) == {"function3900": 1}


def test_losses_and_a_killed_recorder(data):
    data.lost(2)
    assert "2 samples (25.0%) were lost" in calltrie("report", data.write()).stderr
    data.features = {}
    whole = data.to_bytes()
    Path("perf.data").write_bytes(whole[:48] + words(0) + whole[56:-60])
    done = calltrie("report")
    assert "Samples: 5\n" in done.stdout and "cut off" in done.stderr


def test_damage_is_named(data):
    data.records.insert(3, record(9, words(1, 1, 1005, 1, 0, 1, 1 << 61)))
    assert re.search(r"perf.data: a record of type 9 at byte \d+ is damaged", failure("report", data.write()))
    data.records[3] = words(0)
    assert re.search(r"perf.data: the record at byte \d+ is damaged", failure("report", data.write()))
    Path("swapped").write_bytes(b"2ELIFREP" + bytes(200))
    assert "big-endian" in failure("report", "swapped")


@pytest.mark.parametrize("form", ["to_bytes", "to_pipe"])
def test_cuts_and_changed_bytes_end_in_order(data, form):
    whole, rng = getattr(data, form)(), random.Random(5)
    for size in range(1, len(whole), 23):
        Path("perf.data").write_bytes(whole[:size])
        done = calltrie("report", "-g", status=None)
        assert done.returncode in (0, 1) and (done.stderr or form == "to_pipe")
    for _ in range(80):
        changed = bytearray(whole)
        for _ in range(4):
            changed[rng.randrange(8, len(whole))] = rng.choice([0, 1, 8, 0x7f, 0xff])
        Path("perf.data").write_bytes(changed)
        assert calltrie(*rng.choice([["report", "-g"], ["graph"]]), status=None).returncode in (0, 1)


def test_names_stay_text():
    names = ["=1+1", 'a,"b"', "\x1b[2Jx", "_ZN1a1fESt6vectorIiSaIiEE.part.0.cold"]
    data, chain = with_functions(names)
    data.comm(1, "a\nb")
    data.sample(1, chain(";".join(names)))
    assert set(weights(data.write(), "--children")) == {
        "'=1+1", 'a,"b"', "\\x1b[2Jx", "a::f(std::vector<int, std::allocator<int>>) (.part.0.cold)"}
    assert names[3] in weights("--no-demangle")
    text = calltrie("report", "-g").stdout
    assert "\x1b" not in text and "a\\x0ab" in text
    assert '|"/nowhere/prog"|' not in calltrie("report", "--csv", "--csv-separator", "|").stdout
    assert '/"/nowhere/prog"/' in calltrie("report", "--csv", "--csv-separator", "/").stdout


def test_columns_and_output_file(data):
    calltrie("report", "--children", "--raw-period", "--print-event-count", "--sort", "sym", "-o", "out")
    assert "Children  Self  AccEventCount  SelfEventCount  Symbol\n63        1     63    " in Path("out").read_text()
    data.sample(1, [0x99])
    assert weights(data.write())["unknown[+99]"] == weights("--no-show-ip")["unknown"] == 1


def test_children_of_a_trace(build):
    calltrie("record", "--no-event", "--no-libcall", build("split.c", "-O2", "-g"), "100")
    found = {row["Symbol"]: row for row in rows("--children")}
    total = {name: int(row["AccEventCount"]) for name, row in found.items()}
    assert found["recurse"]["Calls"] == "21" and found["burn"]["Calls"] == "3"
    assert total["main"] == int(found["main"]["SelfEventCount"]) + total["light"] + total["heavy"] + total["recurse"]
    plain = calltrie("report", "--format", "csv", "-f", "total").stdout
    assert re.search(rf"(?m)^(?=.*\brecurse\b).*\b{total['recurse']}\b", plain)
    assert "does not merge" in failure("report", PerfData().write(), "calltrie.data")
    assert "do not merge" in failure("report", "calltrie.data", "perf.data")


def test_children_of_a_deep_trace():
    Path("deep.c").write_text("int even(int n); int odd(int n) { return n ? even(n - 1) : 0; }"
                              "int even(int n) { return n ? odd(n - 1) : 0; } int main() { return even(150000); }")
    run("gcc", "-o", "deep", "deep.c")
    calltrie("record", "--no-event", "./deep")
    found = {row["Symbol"]: row for row in rows("--children", timeout=20)}
    assert (found["even"]["Calls"], found["odd"]["Calls"]) == ("75001", "75000")
    assert int(found["even"]["AccEventCount"]) == sum(int(found[name]["SelfEventCount"]) for name in ("even", "odd"))
    assert "-D limits them" in failure("report", "-g")
    assert "-- main" in calltrie("report", "-g", "-D", "5").stdout
