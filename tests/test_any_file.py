"""What holds for every input: huge sizes, text as people save it, and paths that lead to something odd."""
import gzip
import os
import re
import resource
import shutil
import zlib
from pathlib import Path

import pytest

from fuzz import seeds
from harness import SANITIZED, calltrie, failure, run
from perf_files import PerfData, map_file, record, weights, words
from test_format import chunk, varints, version_1

SAVED = {
    "crlf": lambda text: text.replace(b"\n", b"\r\n"),
    "mark": lambda text: b"\xef\xbb\xbf" + text,
    "blank lines": lambda text: b"\n" + text.replace(b"\n", b"\n\n"),
    "trailing spaces": lambda text: text.replace(b"\n", b"  \n"),
}


def assert_same_however_saved(path, *command):
    text, expected = Path(path).read_bytes(), calltrie(*command).stdout
    for way, save in SAVED.items():
        Path(path).write_bytes(save(text))
        assert calltrie(*command).stdout == expected, way
    return expected


@pytest.mark.parametrize("name, index", [
    ("xray_log", 1), ("instrumentation_map", 2), ("sample_text", 0), ("sample_text", 1),
    ("profgen_counts", 0), ("profgen_counts", 1), ("profgen_profile", 0), ("profgen_profile", 1)])
def test_text_reads_the_same_however_saved(name, index):
    target = seeds.TARGETS[name]()
    target.lay_out(target.seeds[index])
    assert assert_same_however_saved("input", *target.commands[0].split()).count("\n") > 2


def test_blank_line_within_a_branch_sample_is_named():
    text, command = seeds.sampled_program(), f"{seeds.PROFGEN} program --ps script".split()
    expected = calltrie(*command).stdout
    Path("script").write_bytes(b"\n" + text.replace(b"\n\n", b"  \n\n \n\n"))
    assert calltrie(*command).stdout == expected
    Path("script").write_bytes(SAVED["blank lines"](text))
    assert re.search(r"script:\d+: a blank line stands between", failure(*command))


def jit_samples():
    data = PerfData()
    data.map(7, 0x5000, 0x1000, "//anon", 0x5000)
    data.sample(7, [0x5010])
    Path("tmp").mkdir()
    return data.write()


def test_symbol_lists_read_the_same_however_saved():
    Path("list").write_text("ffffffff81000000 T first\nffffffff81000100 T second\n")
    data = PerfData()
    data.map(-1, 0xffffffff81000000, 1 << 20, "[kernel.kallsyms]")
    data.sample(1, [0xffffffff81000010])
    assert "first" in assert_same_however_saved("list", "report", "--csv", "--kallsyms", "list", data.write())
    recording = jit_samples()
    Path("tmp/perf-7.map").write_text("5000 20 compiled\n")
    assert "compiled" in assert_same_however_saved("tmp/perf-7.map", "report", "--csv", "--symfs", ".", recording)


# ---- Paths in an input. To open a pipe that nobody writes to would block for ever. ----

def replace_by_pipe(path):
    Path(path).unlink(missing_ok=True)
    os.mkfifo(path)


@pytest.mark.parametrize("path", ["tmp/perf-7.map", "build_id_list"])
def test_list_that_is_a_pipe(path):
    data = PerfData()
    data.map(7, 0x5000, 0x1000, "//anon", 0x5000)
    data.map(7, 0x8000, 0x1000, "/gone", build_id="12" * 20)
    data.sample(7, [0x5010, 0x8010])
    Path("tmp").mkdir()
    replace_by_pipe(path)
    assert weights(data.write(), "--symfs", ".", timeout=10) == {"perf-7.map[+5010]": 1}


@pytest.mark.parametrize("path", ["/pipe", "/pipe!/lib.so", "/pipe.apk"])
def test_mapped_file_that_is_a_pipe(path):
    replace_by_pipe(path[1:].split("!")[0])
    data = PerfData()
    data.map(1, 0x5000, 0x1000, path)
    data.sample(1, [0x5010])
    assert list(weights(data.write(), "--symfs", ".", timeout=10).values()) == [1]


@pytest.mark.parametrize("kind", ["split", "split 4", "shared", "link"])
def test_debug_file_that_is_a_pipe(kind):
    Path("a.c").write_text("int main(int count_of_words, char **words) { return 0; }\n")
    split = ["-gsplit-dwarf", "-gdwarf-4" if "4" in kind else "-gdwarf-5"] if "split" in kind else []
    run("gcc", "-g", *split, "-c", "a.c")
    run("gcc", "-Wl,--build-id", "-o", "program", "a.o")
    pipe = Path("a.dwo").resolve()
    if kind == "link":
        pipe.write_text("")
        run("objcopy", "-g", f"--add-gnu-debuglink={pipe}", "program")
    if kind == "shared":
        shutil.copy("program", "twin")
        run("dwz", "-m", pipe, "program", "twin")
    replace_by_pipe(pipe)
    data = PerfData()
    data.sample(1, [map_file(data, Path("program").resolve())["main"] + 1])
    assert "main" in calltrie("report", "--sort", "symbol,srcline", data.write(), timeout=10).stdout
    assert "main()" in calltrie("-a", "--srcline", "./program", timeout=10).stdout
    assert failure("profgen", "--binary", "program", "--ps=-", "-o", "-", input="", timeout=10)


def test_each_file_of_a_folder_may_be_a_pipe():
    target = seeds.uftrace_folder()
    for name in target.files:
        os.rename(name, "aside")
        replace_by_pipe(name)
        done = calltrie(*target.commands[0].split(), status=None, timeout=20)
        assert done.returncode == 0 or done.returncode == 1 and name in done.stderr, done
        os.replace("aside", name)


# ---- Small files that claim much ----

def limit_memory():
    resource.setrlimit(resource.RLIMIT_AS, (400 << 20, 400 << 20))


def refusal(*arguments):
    return failure(*arguments, timeout=20, preexec_fn=None if SANITIZED else limit_memory)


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


HUGE = {
    "block": lambda: version_1()[:16] + chunk(1, varints(1 << 40, 1, 0)),
    "events": lambda: version_1()[:-32] + chunk(2, varints(0, 1 << 40, 1, 0)),
    "attributes": lambda: changed(seeds.some_samples().to_bytes(), 32, words(1 << 60)),
    "identifiers": lambda: changed(seeds.some_samples().to_bytes(), 104 + 120, words(1 << 60)),
    "chain": lambda: with_record(record(9, words(1, 1, 2000, 1, 0, 1, 1 << 60))),
    "pprof": pprof_bomb,
}


@pytest.mark.parametrize("kind", HUGE)
def test_huge_claim_is_refused_in_little_memory(kind):
    Path("input").write_bytes(HUGE[kind]())
    assert refusal("report", "input").startswith("calltrie: input")


@pytest.mark.parametrize("packing", ["zstd", "zlib"])
def test_section_that_claims_to_unpack_to_terabytes(packing):
    seeds.compiled("plain", "profiled.c")
    run("llvm-objcopy-19", f"--compress-debug-sections={packing}", "plain", "packed")
    offset = int(re.search(r"\.debug_info +\w+ +\w+ (\w+)", run("readelf", "-SW", "packed").stdout)[1], 16)
    Path("input").write_bytes(changed(Path("packed").read_bytes(), offset + 8, words(1 << 50)))
    assert "input: its section .debug_info does not unpack" in refusal(
        "profgen", "--binary=input", "--ps=/dev/null", "-o", "-")
