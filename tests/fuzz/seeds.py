"""Small inputs for each parser, and the commands that read them. Making them writes files in the working folder."""
import gzip
import itertools
import lzma
import random
import re
import shutil
import zipfile
from dataclasses import dataclass, field
from pathlib import Path

import perf_files
import xray_logs
from branching import PROBES, record_script
from harness import PROGRAMS, calltrie, run
from perf_files import PerfData, record, with_functions, words
from test_format import version_1
from test_sample_text import FOLDED, SCRIPT

NEXT_FILE = b"\n=next file=\n"  # as in target.c
VALUE = "%"  # as in target.c
OUTPUTS = ["graph", "stack", "info", "html -o -", "export --format=pprof -o -", "export --format=callgrind"]
TRACE_VIEWS = ["report -k", "replay -k", "account -k", "convert -k -f yaml", "export -k --format=perfetto -o -",
               *OUTPUTS]
SAMPLE_VIEWS = ["report", "report -g --children", "report -b", "export --format=perfscript", *OUTPUTS]
PROFGEN = "profgen --format=text -o - --binary"


@dataclass
class Target:
    seeds: list
    commands: list  # the others run only if the first succeeds
    files: list = field(default_factory=lambda: ["input"])  # what a seed is written to

    def lay_out(self, seed):
        for name, content in zip(self.files, seed.split(NEXT_FILE)):
            Path(name).write_bytes(content)


def on_input(views):
    """Threads slow the fuzzer down, so only one command gets them."""
    return [f"{view} --jobs=1 input" for view in views] + ["report -k --jobs=2 input"]


def read(path):
    return Path(path).read_bytes()


def compiled(name, source, *flags, compiler="clang-19"):
    run(compiler, "-O2", "-g", "-pthread", "-Wl,-z,noseparate-code", "-o", name, PROGRAMS / source, *flags)
    return Path(name).resolve()


def some_samples(**options):
    data, chain = with_functions(["main", "parse", "_ZN3lex4nextEv"], **options)
    data.fork(2, 1)
    for weight, path in enumerate(["main;parse", "main;parse;_ZN3lex4nextEv", "main"], 1):
        branches = words(2, *chain("main;parse"), 0, *chain("parse;main"), 0)
        data.sample(1 + weight % 2, chain(path), weight, tail=branches if data.fields & perf_files.BRANCHES else b"")
        data.end_round()
    data.exit(2)
    return data


def packed_samples():
    data = some_samples()
    plain = b"".join(data.records)
    data.records = [record(81, bytes.fromhex("28b52ffd0000") + (len(plain) << 3).to_bytes(3, "little") + plain)]
    return data


def xray_records():
    return xray_logs.random_records(random.Random(1), threads=2, length=8)


def pprof_bytes():
    calltrie("export", "-o", "profile.pb.gz", some_samples().write("for-pprof"))
    return read("profile.pb.gz")


def own_format():
    seeds, program = [version_1()], compiled("tree", "tree.c", compiler="gcc")
    for options in [], ["-a"]:
        calltrie("record", *options, program)
        seeds.append(read("calltrie.data"))
    return Target(seeds, on_input(TRACE_VIEWS))


def own_summary():
    calltrie("record", "--summary", compiled("tree", "tree.c", compiler="gcc"))
    return Target([read("calltrie.data")], on_input(["report", "account", *OUTPUTS]))


def perf_data():
    branches = some_samples(fields=perf_files.USUAL | perf_files.BRANCHES)
    program = compiled("tree", "tree.c")
    calltrie("sample", "-F", "500", "-o", "sampled", compiled("profiled", "profiled.c"), "5000")
    stacks = PerfData(fields=perf_files.USUAL | perf_files.REGISTERS | perf_files.STACK, registers=0x1c0)
    main = perf_files.map_file(stacks, program)["main"]
    stacks.sample(1, [main], tail=words(2, 0x7010, 0x7000, main, 32, *[main + 9] * 4, 32))
    made = [some_samples(events=((1, 0), (1, 1))), packed_samples(), branches, stacks]
    return Target([data.to_bytes() for data in made] + [branches.to_pipe(), read("sampled")], on_input(SAMPLE_VIEWS))


def xray_log():
    records = xray_records()
    seeds = [xray_logs.basic(records, frequency=10**9), xray_logs.yaml(records)]
    return Target(seeds + [xray_logs.flight(records, version) for version in (1, 3, 5)], on_input(TRACE_VIEWS))


def uftrace_folder():
    program = compiled("tour", "uftrace_tour.c", "-pg", "-O0", "-fno-builtin", compiler="gcc")
    run("uftrace", "record", "-d", "input", "-a", "--srcline", "-T", "odd@read=page-fault", program, "values")
    for library in Path("input").glob("l[id]*"):
        library.unlink()
    files = sorted(map(str, Path("input").iterdir()))
    return Target([NEXT_FILE.join(map(read, files))], on_input(TRACE_VIEWS), files)


def sample_text():
    return Target([FOLDED.encode(), SCRIPT.encode()], on_input(SAMPLE_VIEWS))


def pprof():
    packed = pprof_bytes()
    return Target([packed, gzip.decompress(packed)], on_input(SAMPLE_VIEWS))


def instrumentation_map():
    Path("work.c").write_text("int leaf(int n) { return n + 1; }\nint work(int n) { return leaf(n) * 2; }\n")
    run("clang-19", "-g", "-fxray-instrument", "-fxray-instruction-threshold=1", "-fPIC", "-c", "work.c")
    run("gcc", "-shared", "-nostdlib", "-Wl,-z,noseparate-code,-z,norelro", "-o", "work", "work.o")
    xray_logs.saved(xray_logs.basic(xray_records()))
    seeds = [read("work"), read("work.o"), calltrie("extract", "-s", "work").stdout.encode()]
    return Target(seeds, ["account -k -m input log", "extract -s input"])


def elf_symbols():
    program, data = compiled("program", "profiled.c", "-Wl,--build-id=none"), PerfData(
        fields=perf_files.USUAL | perf_files.REGISTERS | perf_files.STACK, registers=0x1c0)
    data.map(1, 0x10000, 0x10000, "/input")
    for address in range(0x10400, 0x11000, 0x61):
        data.sample(1, [address], tail=words(2, 0x7010, 0x7000, address, 64, *[address + 0x55] * 8, 64))
    with zipfile.ZipFile("packed", "w") as archive:
        archive.write(program, "lib.so")
    data.map(1, 0x30000, 0x10000, "/input!/lib.so")
    data.sample(1, [0x30800], tail=words(0, 0))
    data.write()
    run("objcopy", "--only-keep-debug", "--strip-debug", program, "symbols")
    Path("symbols.xz").write_bytes(lzma.compress(read("symbols"), check=lzma.CHECK_NONE))
    run("objcopy", "--strip-all", "--add-section", ".gnu_debugdata=symbols.xz", program, "embedding")
    seeds = [program, compiled("by-gcc", "profiled.c", "-gdwarf-4", compiler="gcc"), "packed", "embedding"]
    return Target(list(map(read, seeds)), ["report --symfs . -g --sort symbol,srcline perf.data"])


def symbol_lists():
    kernel = "ffffffff81000000 T _text\nffffffff81000100 t second\nffffffffc0000000 t third\t[module]\n"
    data = PerfData()
    data.map(-1, 0xffffffff81000000, 1 << 20, "[kernel.kallsyms]_text", 0xffffffff81000000, build_id="12" * 20)
    data.map(7, 0x5000, 0x1000, "//anon", 0x5000)
    data.map(7, 0x8000, 0x1000, "/gone", build_id="34" * 20)
    data.sample(7, [0xffffffff81000010, 0xffffffff81000110, 0xffffffffc0000010, 0x5010, 0x5030, 0x8010])
    data.write()
    cache = Path(".debug/.build-id/12", "12" * 19)
    for folder in cache, Path("tmp"):
        folder.mkdir(parents=True, exist_ok=True)
    lists = {f"{cache}/kallsyms": kernel, "tmp/perf-7.map": "5000 20 compiled\n0x5020 0x20 JS:*other a.js:1\n",
             "build_id_list": f"0x{'34' * 20}=gone\n"}
    return Target([NEXT_FILE.join(text.encode() for text in lists.values())], [
        "report --symfs . --children perf.data", f"report --symfs . --kallsyms {cache}/kallsyms perf.data"], [*lists])


def option_values():
    calltrie("record", "-a", "--srcline", compiled("tree", "tree.c", "-O0", compiler="gcc"))
    seeds = ["main@depth=2,time=1.5us,color=red;^a.*@libc,if:arg1>=0x10,backtrace", "1us~2ms", "tree.c@hide", "1,2",
             "main@arg1/i32,arg2/s,fparg1/80,arg3/x64%rdi,arg4/t16%stack+2", "main@retval/f", "main@read=page-fault"]
    filters = "-T", "-F", "-C", "-L", "-r", "-t", "--tid", "--match=glob -N"
    reading = [f"replay {option} {VALUE}" for option in filters]
    planning = [f"plan {option} {VALUE} tree" for option in ("-A", "-R", "-T", "-P")]
    return Target([seed.encode() for seed in seeds], ["info", f"report --weight {VALUE}", *reading, *planning])


def patch_planner():
    small = ("-Wl,--build-id=none,-z,norelro", "-fno-inline")
    Path("classes.cc").write_text("""
        struct pair { double a; long b; }; enum class kind { one, two };
        struct base { virtual ~base() {} virtual pair get(kind k, const char *, float f) { return {f, (long)k}; } };
        int main(int n, char **) {
            try { switch (n) { case 0: return 9; case 1: throw 1; case 2: n *= 3; case 3: n += 7; case 4: n ^= 5; } }
            catch (int) { n++; }
            return (int)(new base)->get(kind(n), "", 1).b;
        }""")
    seeds = [compiled("plain", "tree.c", *small, compiler="gcc"),
             compiled("counted", "tree.c", *small, "-pg", "-no-pie", "-fcf-protection", compiler="gcc"),
             compiled("roomy", "tree.c", *small, "-fpatchable-function-entry=5"),
             compiled("classes", Path("classes.cc").resolve(), *small, compiler="g++")]
    return Target(list(map(read, seeds)), ["plan input", "plan -a -l input"])


def sampled_program(*flags):
    """Returns a few samples as text. The files `program` and `script.data` stay."""
    program = compiled("program", "profiled.c", "-no-pie", PROBES, *flags)
    text = record_script(program, Path("script"), "50000").read_text()
    mappings = "".join(re.findall(r"(?m)^PERF.*program\n", text))
    blocks = [re.sub(r"(?m)^PERF.*\n", "", block) + "\n\n" for block in text.split("\n\n")[:-1]]

    def is_of_use(block):
        """Not so if it was taken in a prologue, for one."""
        done = calltrie(*f"{PROFGEN} program --ps -".split(), input=mappings + block, status=None)
        return len(done.stdout.splitlines()) > 10

    random.Random(1).shuffle(blocks)
    Path("script").write_text(mappings + "".join(itertools.islice(filter(is_of_use, blocks), 6)))
    return read("script")


def profile(*flags):
    calltrie(*f"{PROFGEN} program --ps script".split(), *flags, "-o", "made")
    return read("made")


def profgen_script():
    return Target([sampled_program()], [f"{PROFGEN} program --ps input {flag}" for flag in (
        "--show-density", "--ignore-stack-samples", "--use-dwarf-correlation")])


def profgen_recording():
    sampled_program()
    calltrie("sample", "-F", "4000", "--burst=64", "--branch-depth=8", "-o", "short", "./program", "20000")
    return Target([read("short")], [f"{PROFGEN} program input"])


def profgen_counts():
    sampled_program()
    seeds = [profile("--skip-symbolization"), profile("--skip-symbolization", "--ignore-stack-samples")]
    return Target(seeds, [f"{PROFGEN} program --up input"])


def profgen_profile():
    sampled_program()
    flat = ("--csspgo-preinliner=0", "--gen-cs-nested-profile=0")
    seeds = [profile(), profile(*flat), profile("--format=extbinary"), profile("--format=extbinary", *flat),
             profile("--format=binary", "--use-dwarf-correlation", "--ignore-stack-samples")]
    return Target(seeds, [f"{PROFGEN} program --llvm-sample-profile input --format={form}"
                          for form in ("text", "extbinary", "gcc")])


def profgen_binary():
    sampled_program()
    profile("--skip-symbolization")
    shutil.copy("made", "counts")
    run("llvm-objcopy-19", "--compress-debug-sections=zstd", "program", "packed")
    return Target([read("program"), read("packed")], [
        f"{PROFGEN} input --up counts", f"{PROFGEN} input --up counts --use-dwarf-correlation",
        f"{PROFGEN} input --ps script"])


def profgen_package():
    seeds = []
    for version in 4, 5:
        sampled_program("-gsplit-dwarf", f"-gdwarf-{version}")
        run("llvm-dwp-19", "-e", "program", "-o", "package")
        profile("--skip-symbolization", "--dwp=package")
        shutil.copy("made", "counts")
        seeds.append(NEXT_FILE.join([read("package"), read("program")]))
    return Target(seeds, [f"{PROFGEN} program --dwp input --up counts --use-dwarf-correlation"], ["input", "program"])


TARGETS = {make.__name__: make for make in (
    own_format, own_summary, perf_data, xray_log, uftrace_folder, sample_text, pprof, instrumentation_map,
    elf_symbols, symbol_lists, option_values, patch_planner,
    profgen_script, profgen_recording, profgen_counts, profgen_profile, profgen_binary, profgen_package)}
