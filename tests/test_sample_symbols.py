"""Where the names of sampled addresses come from, and which files are never believed."""
import os
import random
import re
import shutil
import struct
import zipfile
from pathlib import Path

import pytest

import perf_files
from harness import PROGRAMS, calltrie, run
from perf_files import KERNEL, PerfData, build_id_of, map_file, string, weights

GONE = "/nowhere/lib/split"


@pytest.fixture
def program(build):
    return build("split.c", "-O2", "-g", "-Wl,--build-id")


def sample_heavy(path, **options):
    data = PerfData()
    data.sample(1, [map_file(data, path, **options)["heavy"] + 1])
    return data


def place(source, target):
    Path(target).parent.mkdir(parents=True, exist_ok=True)
    return shutil.copy(source, target)


def test_addresses_in_one_function_are_told_apart(program):
    data = PerfData()
    start = map_file(data, program)["heavy"]
    for step in 1, 2, 3, 2:
        data.sample(1, [start + step], step)
    in_file = int(re.search(r"(\w+) . heavy$", run("nm", program).stdout, re.M)[1], 16)
    assert weights(data.write()) == {"heavy": 8}
    assert weights(key="vaddr_in_file") == {hex(in_file + 1): 1, hex(in_file + 2): 4, hex(in_file + 3): 3}
    calltrie("export", "--format=pprof", "-o", "profile")
    assert sorted(weights("profile", key="vaddr_in_file").values()) == [1, 3, 4]


@pytest.mark.parametrize("flags", ["-fuse-ld=bfd", "-fuse-ld=lld", "-fuse-ld=mold", "-fcf-protection -Wl,-z,ibtplt"])
def test_layouts_and_plt(build, flags):
    path = build("split.c", "-O2", "-Wl,--build-id", *flags.split(), compiler="clang")
    data = sample_heavy(path)
    main = run("objdump", "-d", "--disassemble=main", path).stdout
    data.sample(1, [0x7f0000000002 + int(re.search(r"call +(\w+) <fork[@$]", main)[1], 16)], 2)
    assert weights(data.write()) == {"heavy": 1, "fork@plt": 2}


@pytest.mark.parametrize("target, options", [
    (f"root{GONE}", "--symfs root"), ("root/split", "--symfs root"), ("any/where/renamed", "--symdir any"),
    ("listed/a/b", "--symfs listed"), (".debug/.build-id/{0}/{1}/elf", ""),
])
def test_search(program, target, options):
    identity, home = build_id_of(program), {"env": {**os.environ, "HOME": os.getcwd()}}
    sample_heavy(program, recorded_as=GONE).write()
    assert re.fullmatch(r"split\[\+\w+\]", *weights(**home))
    place(program, target.format(identity[:2], identity[2:]))
    if "listed" in target:
        Path("listed/build_id_list").write_text(f"0x{identity}=a/b\r\n")
    assert weights(*options.split(), **home) == {"heavy": 1}


@pytest.mark.parametrize("way", ["debuglink", "build-id", "minidebuginfo", "debug-file-alone", "dynsym"])
def test_stripped(build, program, way):
    program = build("split.c", "-O2", "-rdynamic", "-Wl,--build-id") if way == "dynsym" else program
    identity, stripped = build_id_of(program), place(program, f"root{GONE}")
    run("objcopy", "--only-keep-debug", program, "split.debug")
    run("strip", stripped)
    if way == "debuglink":
        run("objcopy", "--add-gnu-debuglink", place("split.debug", "root/nowhere/lib/split.debug"), stripped)
    elif way == "build-id":
        place("split.debug", f"root/usr/lib/debug/.build-id/{identity[:2]}/{identity[2:]}.debug")
    elif way == "minidebuginfo":
        run("xz", "split.debug")
        run("objcopy", "--add-section", ".gnu_debugdata=split.debug.xz", stripped)
    elif way == "debug-file-alone":
        place("split.debug", stripped)
    assert weights(sample_heavy(program, recorded_as=GONE).write(), "--symfs", "root") == {"heavy": 1}


def test_another_build_is_never_used(build, program):
    sample_heavy(program, recorded_as=Path(place(program, "prog")).resolve()).write()
    place(build("split.c", "-O0", "-Wl,--build-id"), "prog")
    for options in ([], ["--symdir", "."], ["--symfs", "/"]):
        done = calltrie("report", *options)
        assert "prog[+" in done.stdout and f"the recorded one is {build_id_of(program)}" in done.stderr


def test_without_a_build_id_only_an_unchanged_local_file_is_used(program):
    data = sample_heavy(program, recorded_as=Path(place(program, "prog")).resolve(), build_id="")
    assert "not known to be from this machine" in calltrie("report", data.write()).stderr
    assert weights("--symfs", "/") == {"heavy": 1}
    data.features[4] = string(os.uname().release)
    assert weights(data.write()) == {"heavy": 1}
    os.utime("prog", (0, os.stat("perf.data").st_mtime + 1))
    done = calltrie("report")
    assert "prog[+" in done.stdout and "changed since" in done.stderr


@pytest.mark.parametrize("names_member", [False, True])
def test_library_in_an_apk(program, names_member):
    with zipfile.ZipFile("base.apk", "w") as archive:
        archive.writestr("classes.dex", bytes(5000), zipfile.ZIP_DEFLATED)
        archive.write(program, "lib/x86_64/libsplit.so")
    member = "/base.apk!/lib/x86_64/libsplit.so"
    data = PerfData()
    start = 0 if names_member else Path("base.apk").read_bytes().index(b"\x7fELF")
    data.map(1, 0x10000, 0x10000, member if names_member else "/base.apk", start)
    data.sample(1, [0x10001 + perf_files.symbols_of(program)["heavy"]])
    assert weights(data.write(), "--symfs", ".", key="dso,symbol") == {(member, "heavy"): 1}


def test_jit_map():
    data = PerfData()
    data.map(7, 0x5000, 0x1000, "//anon", 0x5000)
    for address in (0x5010, 0x5110, 0x5300):
        data.sample(7, [address])
    Path("tmp").mkdir()
    Path("tmp/perf-7.map").write_text("5100 80 old\n0x5000 0x20 JS:*run a@b.js:1\n\n5100 40 new\r\n")
    assert weights(data.write(), "--symfs", ".") == {"JS:*run a@b.js:1": 1, "new": 1, "perf-7.map[+5300]": 1}


def test_kernel_from_vmlinux_and_from_the_cache():
    Path("k.s").write_text(".globl _text\n_text: .skip 64\n.type work,@function\nwork: .skip 64\n.size work,64\n")
    run("gcc", "-nostdlib", "-static", f"-Wl,-Ttext={KERNEL:x},-e,_text,--build-id", "-o", "vmlinux", "k.s")
    identity, data = build_id_of("vmlinux"), PerfData()
    data.map(-1, KERNEL + (1 << 24), 1 << 20, "[kernel.kallsyms]_text", KERNEL + (1 << 24), identity)
    data.sample(1, [KERNEL + (1 << 24) + 70])
    assert weights(data.write(), "--vmlinux", "vmlinux") == {"work": 1}
    names = [(0, "_text"), (64, "work"), (64, "alias"), (128, "_etext"), (-4096, "early\t[module]")]
    Path("list").write_text("".join(f"{KERNEL + offset:x} T {name}\n" for offset, name in names))
    place("list", f"root/.debug/.build-id/{identity[:2]}/{identity[2:]}/kallsyms")
    assert weights("--symfs", "root") == {"work": 1}


def test_a_long_list_of_the_kernels_symbols():
    """Its anchor comes late, some addresses have hundreds of names, and the modules follow in no order."""
    rng, data, identity = random.Random(1), PerfData(), "ab" * 20
    data.map(-1, KERNEL, 1 << 24, "[kernel.kallsyms]_text", KERNEL, identity)
    own = [f"{offset:016x} A per_cpu{offset}" for offset in range(3000)] + [f"{KERNEL:x} T _text"]
    modules, expected = [], {}
    for number in range(1, 6000):
        address, suffix = KERNEL + 64 * number, "\t[module]" * (number > 5000)
        names = [f"f{number}"] + [f"alias{i}" for i in range(rng.choice([0] * 200 + [2] * 40 + [150]))]
        lines = [f"{address:x} d data"] * (number % 7 == 0) + [f"{address:x} t {name}{suffix}" for name in names]
        (modules.append if suffix else own.append)("\n".join(lines))
        if number < 5999:
            expected[names[0] + suffix.replace("\t", " ")] = address
    rng.shuffle(modules)
    for address in rng.sample(2 * list(expected.values()), 2 * len(expected)):
        data.sample(1, [address + rng.choice([0, 1, 63])])
    Path("list").write_text("".join(line + "\n" for line in own + modules))
    place("list", f"root/.debug/.build-id/{identity[:2]}/{identity[2:]}/kallsyms")
    assert weights(data.write(), "--symfs", "root") == weights("--kallsyms", "list") == dict.fromkeys(expected, 2)


def test_names_in_a_large_file():
    names = [f"f{number}" + "x" * number for number in range(0, 900, 3)]
    Path("large.s").write_text("".join(f".type {name},@function\n{name}: .skip {size}\n.size {name},{size}\n"
                                       for name, size in zip(names, [9 << 20] + [5, 300] * 150)))
    run("gcc", "-nostdlib", "-static", "-Wl,-e,0,--build-id", "-o", "large", "large.s")
    data = PerfData()
    addresses = map_file(data, Path("large").resolve())
    for name in names:
        data.sample(1, [addresses[name]])
        data.sample(1, [addresses[name] + 4])
    assert weights(data.write()) == dict.fromkeys(names, 2)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_inlined_frames_and_lines_are_those_of_llvm_symbolizer(build, compiler):
    path, data = build("split.c", "-O2", "-g", "-Wl,--build-id", compiler=compiler), PerfData()
    base = map_file(data, path)["burn"] - perf_files.symbols_of(path)["burn"]
    addresses = re.findall(r"(?m)^ +(\w+):", run("objdump", "-d", "--disassemble=burn", path).stdout)
    expected = set()
    for address in addresses:
        data.sample(1, [base + int(address, 16)])
    answers = run("llvm-symbolizer-19", "-e", path, *(f"0x{address}" for address in addresses)).stdout
    for address, answer in zip(addresses, answers.split("\n\n")):
        expected |= {(f"0x{address}", name, line) for name, line in re.findall(r"(.+)\n.*/(.+):\d+", answer)}
    assert {"spin", "now", "burn"} == {name for _, name, _ in expected}
    assert set(weights(data.write(), "--inline", "--children", key="vaddr_in_file,symbol,srcline")) == expected
    assert list(weights()) == ["burn"] == list(weights("-L", "split.c"))
    assert not weights("-L", "other.c")


@pytest.mark.parametrize("flags", ["-fomit-frame-pointer", "-mbranch-protection=pac-ret",
                                   "-fno-asynchronous-unwind-tables -fno-unwind-tables -fomit-frame-pointer -g"])
def test_arm64_stack(flags):
    run("clang-19", "--target=aarch64-linux-gnu", "-O2", "-nostdlib", "-static", "-fuse-ld=lld", "-Wl,--build-id",
        *flags.split(), "-o", "prog", PROGRAMS / "arm64_stack.c")
    run("sh", "-c", "qemu-aarch64 -cpu max ./prog > dump")
    dump = Path("dump").read_bytes()
    data = PerfData(arch="aarch64", fields=perf_files.USUAL | perf_files.REGISTERS | perf_files.STACK,
                    registers=(1 << 33) - 1)
    map_file(data, Path("prog").resolve(), base=0)
    size = struct.pack("<Q", len(dump) - 33 * 8)
    data.sample(1, struct.unpack_from("<Q", dump, 32 * 8),
                tail=perf_files.words(2) + dump[:33 * 8] + size + dump[33 * 8:] + size)
    done = calltrie("graph", data.write())
    assert re.findall(r"\(1\) (\w+)$", done.stdout, re.M) == ["_start", "outer", "sized", "sized", "sized", "leaf"]
    assert not done.stderr
