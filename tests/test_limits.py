"""Small files that claim much: each is refused, or read, quickly and in little memory."""
import gzip
import lzma
import os
import re
import resource
import struct
import zlib
from collections import Counter
from pathlib import Path
from random import Random

import pytest

import xray_logs
from fuzz import seeds
from harness import SANITIZED, calltrie, failure, run
from perf_files import PerfData, map_file, record, weights, with_functions, words
from test_format import chunk, sized, varints, version_1


def limit_memory():
    resource.setrlimit(resource.RLIMIT_AS, (400 << 20, 400 << 20))


BOUNDS = {"timeout": 20, "preexec_fn": None if SANITIZED else limit_memory}


def refusal(*arguments):
    return failure(*arguments, **BOUNDS)


def changed(content, at, part):
    return content[:at] + part + content[at + len(part):]


def with_record(added):
    data = seeds.some_samples()
    data.records.append(added)
    return data.to_bytes()


def pprof_bomb():
    packer = zlib.compressobj(1, wbits=31)
    member = b"".join(packer.compress(bytes(1 << 20)) for _ in range(16)) + packer.flush()
    return gzip.compress(b"\x32\0" * 4) + member * 70


def repeated_byte(size):
    """A zstd frame of blocks that each stand for 128 KiB."""
    return bytes.fromhex("28b52ffd0038") + (((128 << 10) << 3 | 2).to_bytes(3, "little") + b"\0") * (size >> 17)


def xray_event():
    event = xray_logs.metadata(5, "ii", 1 << 30, 0)
    return xray_logs.header(5, 1, 0) + xray_logs.flight_buffer(xray_logs.script("+1@10"), 5, 0, event)


HUGE = {
    "block": lambda: version_1()[:16] + chunk(1, varints(1 << 40, 1, 0)),
    "events": lambda: version_1()[:-32] + chunk(2, varints(0, 1 << 40, 1, 0)),
    "attributes": lambda: changed(seeds.some_samples().to_bytes(), 32, words(1 << 60)),
    "identifiers": lambda: changed(seeds.some_samples().to_bytes(), 104 + 120, words(1 << 60)),
    "chain": lambda: with_record(record(9, words(1, 1, 2000, 1, 0, 1, 1 << 60))),
    "packed records": lambda: with_record(record(81, repeated_byte(1 << 30))),
    "pprof": pprof_bomb,
    "XRay event": xray_event,
    "YAML nesting": lambda: xray_logs.yaml([]).replace(b"records:", b"other: " + b"[" * 1000000),
}


@pytest.mark.parametrize("kind", HUGE)
def test_huge_claim_is_refused_in_little_memory(kind):
    Path("input").write_bytes(HUGE[kind]())
    assert refusal("report", "input").startswith("calltrie: input")


def many_fields(field):
    return gzip.compress(b"\x32\0\x0a\0\x32\0\x32\0" + field * 30000000)


def many_forks():
    data = PerfData()
    for number in range(1, 5000):
        data.map(1, number << 12, 4096, "/no/file")
    for number in range(2, 5000):
        data.fork(number, 1)
    return data.to_bytes()


def many_long_paths():
    """Blocks of one zstd frame: the start of each record as it is, and the rest of its path as one repeated byte."""
    def block(kind, size, content):
        return (size << 3 | kind << 1).to_bytes(3, "little") + content

    data = PerfData()
    data.records.append(record(81, bytes.fromhex("28b52ffd0038")))
    for number in range(8000):
        start = record(1, words(1, 4096, 4096, 0) + b"%08d" % number + bytes(60040), 2)[:48]
        data.records.append(record(81, block(0, 48, start) + block(1, 60000, b"x") + block(1, 40, b"\0")))
    return data.to_bytes()


GROWING = {
    "locations": lambda: many_fields(b"\x22\0"),
    "strings": lambda: many_fields(b"\x32\0"),
    "functions": lambda: many_fields(b"\x2a\0"),
    "mappings": lambda: many_fields(b"\x1a\0"),
    "lines": lambda: gzip.compress(b"\x32\0\x0a\0\x2a\0\x32\0\x22" + varints(40000000) + b"\x22\0" * 20000000),
    "forks": many_forks,
    "paths": many_long_paths,
}


@pytest.mark.parametrize("kind", GROWING)
def test_small_file_that_describes_too_much(kind):
    Path("input").write_bytes(GROWING[kind]())
    assert "input: it describes too many addresses, names, threads or maps" in refusal("report", "--jobs=1", "input")


def test_very_many_maps_in_one_process():
    """From the top down, and then with a few that each cover many."""
    data, count, owners = PerfData(), 400000, {}
    random = Random(3)
    maps = [(page, 1) for page in range(count, 0, -1)]
    maps += [(random.randrange(1, count), random.choice([1, 3, 700, 3000])) for _ in range(200)]
    for number, (page, pages) in enumerate(maps):
        data.map(1, page << 12, pages << 12, f"/no/file{number % 997}")
        owners.update(dict.fromkeys(range(page, page + pages), f"/no/file{number % 997}"))
    data.fork(2, 1)
    pages = random.sample(range(1, count), 5000)
    for page in pages:
        data.sample(2, [page << 12])
    assert weights(data.write(), "--jobs=1", key="dso", **BOUNDS) == Counter(owners[page] for page in pages)


def test_split_record_past_its_limit():
    data = seeds.some_samples()
    data.records += [record(32772, bytes(65000))] * 1040
    assert re.search(r"the split record before byte \d+ is longer than 64 MiB", refusal("report", data.write()))


def repeated_block(content, size):
    """A block of calltrie's format: `size` times the one byte."""
    last = (size << 3 | 3).to_bytes(3, "little") + content
    return varints(size) + sized(bytes.fromhex("28b52ffd0038") + last)


def nested(depth):
    """A recording of nothing but entries."""
    step, functions = 1 << 16, (struct.pack("<BI", 3, 12) + varints(0, 0, 0, 0, 0, 0, 0, 0) + b"f\0\0\0") * 257
    entries = chunk(2, varints(4000) + repeated_block(b"\1", 2 * step) + varints(0, 0) + repeated_block(b"\0", step)
                    + varints(0, 0, 0, 0), 4000)
    return version_1()[:-32] + chunk(1, varints(len(functions)) + sized(functions)) + entries * (depth // step)


@pytest.mark.parametrize("command", ["report", "graph", "stack", "account", "replay -F main -D 1", "html -o -"])
def test_trace_past_the_limit_on_depth(command):
    Path("input").write_bytes(nested((1 << 27) + (1 << 16)))
    assert re.search(r"input: the chunk at byte \d+ .* deeper than the limit of 134,217,728",
                     refusal(*command.split(), "--jobs=1", "input"))


def test_trace_that_is_only_very_deep():
    Path("input").write_bytes(nested(1 << 21))
    assert f"{1 << 21},f" in calltrie("report", "--format=csv", "--jobs=1", "input", **BOUNDS).stdout


def test_pprof_export_past_its_depth():
    Path("input").write_bytes(nested(1 << 16))
    assert "20000" in refusal("export", "--format=pprof", "-o", "out", "input") and not os.path.exists("out")


def test_processes_that_have_ended_give_up_their_maps():
    data = PerfData()
    for number in range(1, 1000):
        data.map(1, number << 12, 4096, "/no/file")
    data.fork(2, 1)
    data.comm(2, "worker", tid=3)
    data.exit(2)
    for pid in range(4, 20000):
        data.fork(pid, 1)
        data.exit(pid)
        data.sample(pid, [0x1008])
    data.sample(2, [0x1008], tid=3)
    assert weights(data.write(), "--jobs=1", key="dso", **BOUNDS) == {"/no/file": 19997}


@pytest.mark.parametrize("packing", ["zstd", "zlib"])
def test_section_that_claims_to_unpack_to_terabytes(packing):
    seeds.compiled("plain", "profiled.c")
    run("llvm-objcopy-19", f"--compress-debug-sections={packing}", "plain", "packed")
    offset = int(re.search(r"\.debug_info +\w+ +\w+ (\w+)", run("readelf", "-SW", "packed").stdout)[1], 16)
    Path("input").write_bytes(changed(Path("packed").read_bytes(), offset + 8, words(1 << 50)))
    assert "input: its section .debug_info does not unpack" in refusal(
        "profgen", "--binary=input", "--ps=/dev/null", "-o", "-")


def make_sparse(path, size=1 << 34):
    with open(path, "ab") as file:
        file.truncate(size)


@pytest.mark.parametrize("name", ["info", "task.txt", "tour.sym", "tour.dbg"])
def test_huge_text_in_a_folder(name):
    seeds.uftrace_folder()
    make_sparse(f"input/{name}")
    assert f"input/{name}: it is larger than 1024 MiB" in refusal("report", "input")


def test_pattern_in_a_folder_that_stands_for_a_huge_one():
    seeds.uftrace_folder()
    info, expected = Path("input/info").read_bytes(), calltrie("report", "input").stdout
    lines = int(re.search(rb"argspec:lines=(\d+)", info)[1])
    for pattern in b"((a{999}){999}){999}", b"(" * 100000 + b"a", b"(a+" * 40 + b")+" * 40:
        added = b"argspec:lines=%d\nargspec:%s@arg1\n" % (lines + 1, pattern)
        Path("input/info").write_bytes(re.sub(rb"argspec:lines=\d+\n", added, info))
        assert calltrie("report", "input", **BOUNDS).stdout == expected


def test_huge_pattern_is_refused():
    Path("input").write_bytes(version_1())
    assert "too large a regular expression" in refusal("report", "-F", "((a{999}){999}){999}", "input")
    assert "work" in calltrie("report", "-F", "^(w)+[a-z]{1,99}[a-z]{1,99}[a-z]{0,99}$", "input").stdout


def test_huge_list_of_compiled_functions():
    data = PerfData()
    data.map(7, 0x5000, 0x1000, "//anon", 0x5000)
    data.sample(7, [0x5010])
    os.mkdir("tmp")
    make_sparse("tmp/perf-7.map")
    assert weights(data.write(), "--symfs", ".", **BOUNDS) == {"perf-7.map[+5010]": 1}


def test_embedded_symbols_that_unpack_to_gigabytes():
    program, data = seeds.compiled("program", "tree.c"), PerfData()
    data.sample(1, [map_file(data, program)["main"]])
    block = lzma.compress(bytes(16 << 20), lzma.FORMAT_RAW, filters=[{"id": lzma.FILTER_LZMA2, "preset": 0}])
    start = lzma.compress(b"\0", check=lzma.CHECK_NONE, preset=0)
    Path("packed").write_bytes(start[:12 + 4 * (start[12] + 1)] + block[:-1] * 70)
    run("objcopy", "--strip-all", "--add-section", ".gnu_debugdata=packed", program)
    assert list(weights(data.write(), **BOUNDS).values()) == [1]


def doubling_template(levels):
    """Each argument is a pair of the one before."""
    digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
    return "_Z1fI1AIiiE" + "".join(f"S0_IS{digit}_S{digit}_E" for digit in digits[1:levels]) + "Evv"


def doubling_tuple(levels):
    """The same in Rust, which refers back by an offset in base 62."""
    digits = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
    text, last = "INvC1a1fTllE", len("INvC1a1f")
    for _ in range(levels):
        text, last = text + "T" + f"B{digits[(last - 1) // 62]}{digits[(last - 1) % 62]}_" * 2 + "E", len(text)
    return f"_R{text}E"


@pytest.mark.parametrize("doubling", [doubling_template, doubling_tuple])
def test_name_that_would_take_gigabytes_stays_mangled(doubling):
    data, chain = with_functions([doubling(3), doubling(35)])
    data.sample(1, chain(f"{doubling(3)};{doubling(35)}"))
    names = set(weights(data.write(), "--children", **BOUNDS))
    assert doubling(35) in names and doubling(3) not in names


def test_long_symbol_is_demangled():
    long, deep = "_Z4longI" + "9something" * 600 + "Evv", "_Z4deepI" + "P" * 16000 + "iEvv"
    data, chain = with_functions([long, deep])
    data.sample(1, chain(f"{long};{deep}"))
    assert set(weights(data.write(), "--children")) == {f"void long<{', '.join(['something'] * 600)}>()", deep}


@pytest.mark.parametrize("text, message", [
    ("a" * (65 << 20), "input:1: the line is longer than 64 MB"),
    ("[" + "a:1 @ " * 5000 + "a]:1:1\n", "input:1: the context has more than 4096 frames"),
    ("a:1:1\n" + "".join(" " * depth + "1: a:1\n" for depth in range(1, 4100)), "at most 4096"),
], ids=["line", "context", "inlining"])
def test_profile_past_its_limits(text, message):
    seeds.compiled("program", "profiled.c")
    Path("input").write_text(text)
    assert message in refusal(*f"{seeds.PROFGEN} program --llvm-sample-profile input".split())


def test_program_that_claims_gigabytes_of_code():
    program = seeds.read(seeds.compiled("plain", "profiled.c"))
    segment = program.index(bytes([1, 0, 0, 0, 5, 0, 0, 0]), 64)  # loadable, to be read and run
    Path("input").write_bytes(changed(program, segment + 32, words(3 << 30)))
    assert "input: its code runs past the end" in refusal("profgen", "--binary=input", "--ps=/dev/null", "-o", "-")


def test_code_that_lies_far_apart():
    Path("far.c").write_text('__attribute__((section(".far"), noinline)) int far(int n) { return n + 1; }\n'
                             "int main(int n, char **words) { return far(n); }\n")
    run("clang-19", "-O1", "-g", "-no-pie", "-Wl,--section-start=.far=0x50000000", "-o", "far", "far.c")
    Path("counts").write_text("1\n50000000-50000000:7\n0\n")
    done = calltrie(*f"{seeds.PROFGEN} far --up counts --use-offset=0 --jobs=1".split(), **BOUNDS)
    assert re.match(r"far:\d+:0\n 0: 7", done.stdout)
