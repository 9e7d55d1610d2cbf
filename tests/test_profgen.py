"""profgen against llvm-profgen, on samples of programs that are built here."""
import re
import shutil
import subprocess

import pytest

from branching import PROBES, record_script
from harness import CALLTRIE, PROGRAMS, calltrie, run

FLAT = "--csspgo-preinliner=0 --gen-cs-nested-profile=0 --csprof-merge-cold-context=0"
PLAIN = "--ignore-stack-samples"
# Without discriminators or recursion, by lines, so that llvm-profgen's faults with those (see below) do not show.
BUILDS = {
    "lines": ("profiled.c", "clang", "-DNO_RECURSION"),
    "probes": ("profiled.c", "clang", PROBES),
    "c++ probes": ("profiled.cc", "clang", PROBES),
    "recursive lines": ("profiled.c", "clang"),
    "discriminators": ("profiled.c", "clang", "-fdebug-info-for-profiling", "-funique-internal-linkage-names"),
    "flow-sensitive": ("profiled.c", "clang", "-fdebug-info-for-profiling", "-mllvm", "-enable-fs-discriminator"),
    "flow-sensitive probes": ("profiled.c", "clang", PROBES, "-mllvm", "-enable-fs-discriminator"),
    "split functions": ("profiled.c", "clang", PROBES, "-fbasic-block-sections=all", "-fuse-ld=lld-19"),
    "gcc": ("profiled.c", "gcc"),
    "c++ gcc": ("profiled.cc", "gcc", "-gdwarf-4"),
    "lto": ("profiled.c", "gcc", "-flto", "-no-pie"),
    "mold": ("profiled.c", "clang", PROBES, "-fuse-ld=mold"),
    "lld": ("profiled.c", "clang", PROBES, "-fuse-ld=lld-19", "-Wl,--compress-debug-sections=zstd"),
    "zlib": ("profiled.c", "gcc", "-gz", "-gdwarf64"),
}


@pytest.fixture(scope="module")
def sampled(build, tmp_path_factory):
    """sampled(name) is a build, and the text of its samples."""
    made = {}

    def sample(name, *more):
        if (name, more) not in made:
            source, compiler, *flags = BUILDS[name]
            binary = build(source, "-O2", "-g", *flags, *more, compiler=compiler)
            rounds = "10000" if source.endswith(".cc") else "60000"
            made[name, more] = binary, record_script(binary, tmp_path_factory.mktemp("sampled") / "script", rounds)
        return made[name, more]

    return sample


def both(binary, *flags):
    words = [f"--binary={binary}", "--format=text", "-o", "-", *" ".join(map(str, flags)).split()]
    return calltrie("profgen", *words).stdout, run("llvm-profgen-19", *words).stdout


def assert_same(binary, *flags):
    ours, theirs = both(binary, *flags)
    assert ours.count("\n") > 10
    assert ours == theirs
    return ours


@pytest.mark.parametrize("name", ["lines", "probes"])
@pytest.mark.parametrize("flags", [
    "", PLAIN, FLAT, "--skip-symbolization", f"--skip-symbolization --use-offset=0 {PLAIN}",
    "--skip-symbolization --use-first-loadable-segment-as-base",
    f"{PLAIN} --fill-zero-for-all-funcs --update-total-samples",
    f"{PLAIN} --trim-cold-profile --profile-summary-cold-count=500 --show-density",
    f"{PLAIN} --use-dwarf-correlation",
    f"{FLAT} --infer-missing-frames=0 --compress-recursion=0", f"{FLAT} --compress-recursion=1 --update-total-samples",
    f"{FLAT} --max-search-depth=0", "--csspgo-preinliner=0",
    "--csspgo-preinliner=false --generate-merged-base-profiles",
    "--csspgo-preinliner=0 --gen-cs-nested-profile=0 --csprof-max-cold-context-depth=2"
    " --profile-summary-cutoff-hot=500000",
    "--csspgo-preinliner=0 --trim-cold-profile --profile-summary-hot-count=2000",
    "--gen-cs-nested-profile=0 --trim-cold-profile --profile-summary-hot-count=2000",
    "--use-context-cost-for-preinliner=0 --sample-profile-inline-growth-limit=2 --sample-profile-inline-limit-min=10",
    "--csspgo-replay-preinline", "--sample-profile-hot-inline-threshold=1 --sample-profile-cold-inline-threshold=20",
    "--sort-profiled-scc-member=0 --sample-profile-inline-limit-max=300",
])
def test_flags(sampled, name, flags):
    binary, script = sampled(name)
    assert_same(binary, f"--perfscript={script}", flags)


@pytest.mark.parametrize("name", BUILDS)
def test_builds(sampled, name):
    binary, script = sampled(name)
    assert_same(binary, f"--perfscript={script}", PLAIN)
    assert_same(binary, f"--perfscript={script}", "--skip-symbolization")
    if PROBES in BUILDS[name]:
        assert_same(binary, f"--perfscript={script}")
        assert_same(binary, f"--perfscript={script}", FLAT, "--csprof-max-context-depth=2")


def test_tail_calls_are_put_back(sampled):
    binary, script = sampled("probes")
    chain = re.compile(r"passes_on_twice:\d+ @ passes_on:\d+ @ leaf]")
    assert chain.search(assert_same(binary, f"--ps={script}", FLAT))
    assert not chain.search(assert_same(binary, f"--ps={script}", FLAT, "--infer-missing-frames=0"))


@pytest.mark.parametrize("flags", ["", "--sample-period=1000", "--leading-ip-only", "--perf-event=first:u",
                                   "--perf-events=first:u,second --leading-ip-only --sample-period=7"])
def test_samples_without_stacks(sampled, tmp_path, flags):
    binary, script = sampled("discriminators")
    lines = []
    for number, line in enumerate(line for line in script.read_text().splitlines() if line[:1] in ("P", " ")):
        ip = line.split("/")[1][2:]
        event = ("first:u", "second", "third")[number % 3]
        lines.append(line if line[0] == "P" else f"{number % 5 + 1}\n {event}: {ip:>16}{line}")
    (tmp_path / "script").write_text("\n".join(lines) + "\n")
    assert_same(binary, "--perfscript=script", flags)


@pytest.mark.parametrize("name, flags", [("lines", ""), ("lines", PLAIN), ("probes", PLAIN)])
def test_unsymbolized_input(sampled, tmp_path, name, flags):
    binary, script = sampled(name)
    (tmp_path / "counts").write_text(assert_same(binary, f"--perfscript={script} --skip-symbolization", flags))
    assert_same(binary, "--unsymbolized-profile=counts")


def test_unsymbolized_contexts_with_probes(sampled):
    """llvm-profgen crashes on these."""
    binary, script = sampled("probes")
    calltrie("profgen", "--binary", binary, "--ps", script, "--skip-symbolization", "-o", "counts")
    assert calltrie("profgen", "--binary", binary, "--up", "counts", "--format=text", "-o", "-").stdout == \
        assert_same(binary, f"--ps={script}")


@pytest.mark.parametrize("name", ["lines", "probes"])
@pytest.mark.parametrize("form", ["text", "extbinary"])
def test_profile_as_input(sampled, name, form):
    binary, script = sampled(name)
    calltrie("profgen", "--binary", binary, "--ps", script, f"--format={form}", *FLAT.split(), "-o", "flat")
    assert_same(binary, "--llvm-sample-profile=flat")


def described(path, has_symbols):
    """All that LLVM reads in a binary profile. Asked for symbols that are not there, it crashes."""
    commands = ["merge --text -o -", "show --show-sec-info-only",
                "show --detailed-summary --function=x" + " --show-prof-sym-list" * has_symbols]
    texts = [run("llvm-profdata-19", *command.split(), "--sample", path).stdout for command in commands]
    # llvm-profgen leaves this flag off hashed names, so that clang finds no static function; see test_pgo.py.
    return [text.replace("fixlenmd5,uniq", "fixlenmd5") for text in texts]


@pytest.mark.parametrize("name, flags", [
    ("probes", ""), ("probes", FLAT), ("probes", "--use-md5"), ("probes", f"{PLAIN} --populate-profile-symbol-list"),
    ("lines", "--generate-merged-base-profiles"), ("flow-sensitive", PLAIN), ("discriminators", PLAIN),
    ("lines", f"{PLAIN} --format=binary")])
def test_binary_forms(sampled, tmp_path, name, flags):
    binary, script = sampled(name)
    words = [f"--binary={binary}", f"--perfscript={script}", *flags.split()]
    run("llvm-profgen-19", *words, "-o", "theirs")
    # Through a pipe, where llvm-profgen cannot write.
    (tmp_path / "ours").write_bytes(subprocess.run([CALLTRIE, "profgen", *words, "-o", "-"], check=True,
                                                   capture_output=True).stdout)
    assert described("ours", "symbol" in flags) == described("theirs", "symbol" in flags)
    if "md5" not in flags:
        again = ["profgen", "--binary", binary, "--format=text", *FLAT.split(), "-o", "-", "--llvm-sample-profile"]
        assert calltrie(*again, "ours").stdout == calltrie(*again, "theirs").stdout != ""


@pytest.mark.parametrize("compiler, flags, packer", [
    ("clang-19", "-gsplit-dwarf", None), ("clang-19", "-gsplit-dwarf=single", None),
    ("clang-19", "-gsplit-dwarf", "llvm-dwp-19"), ("gcc", "-gsplit-dwarf", None),
    ("gcc", "-gsplit-dwarf -gdwarf-4", "dwp")])
def test_split_dwarf(tmp_path, compiler, flags, packer):
    """The profile is that of the same code with its DWARF in one piece."""
    profiles = []
    for name, own in ("whole", ""), ("split", flags):
        run(compiler, "-O2", "-g", *own.split(), "-c", "-o", f"{name}.o", PROGRAMS / "profiled.c")
        run(compiler, "-Wl,--build-id=0x0123456789abcdef", "-o", name, f"{name}.o")
        if name == "whole":
            record_script(tmp_path / name, tmp_path / "script", "60000")
        elif packer:
            run(packer, "-e", name, "-o", "split.dwp")
            (tmp_path / "split.dwo").unlink()
        profiles.append(calltrie("profgen", "--binary", name, "--ps=script", "--format=text", "-o", "-").stdout)
    assert profiles[0] == profiles[1] != ""
    for path in "split.o", "split.dwo", "split.dwp":
        (tmp_path / path).unlink(missing_ok=True)
    assert "which is missing" in calltrie("profgen", "--binary=split", "--ps=script", "-o", "out", status=1).stderr


def test_debug_binary(sampled):
    binary, script = sampled("probes")
    run("objcopy", "--only-keep-debug", binary, "debug")
    run("objcopy", "--strip-debug", binary, binary.name)
    assert assert_same(binary.name, f"--ps={script} --debug-binary=debug") == assert_same(binary, f"--ps={script}")


# ---- Where llvm-profgen is wrong ----

def head_sum(profile, function):
    return sum(int(head) for head in re.findall(rf"^(?:\[.* @ |\[|){function}\]?:\d+:(\d+)$", profile, re.M))


def test_recursion_keeps_its_entries(sampled):
    """llvm-profgen loses those of a recursive context when it merges that into the function's own profile."""
    binary, script = sampled("recursive lines")
    flat = both(binary, f"--ps={script}", FLAT)[0]
    ours, theirs = both(binary, f"--ps={script} --gen-cs-nested-profile=0 --sample-profile-inline-limit-max=0",
                        "--sample-profile-inline-limit-min=0")
    assert head_sum(ours, "walks") == head_sum(flat, "walks") > head_sum(theirs, "walks")


def test_entries_stay_with_their_context(sampled):
    """llvm-profgen counts them under the call's packed discriminator, and the body under its base."""
    binary, script = sampled("discriminators")
    ours, theirs = both(binary, f"--ps={script}", FLAT)
    entered_without_body = re.compile(r"^\[main:[\d.]+ @ \w+\]:0:[1-9]", re.M)
    assert entered_without_body.search(theirs) and not entered_without_body.search(ours)
    assert head_sum(ours, "leaf") == head_sum(theirs, "leaf") > 0


def test_binary_is_known_by_build_id(sampled, tmp_path):
    binary, script = sampled("probes")
    shutil.copy(binary, "renamed")
    for flag, path in ("--ps", script), ("--pd", f"{script}.data"):
        words = ["profgen", flag, path, "--format=text", "-o", "-", "--binary"]
        assert calltrie(*words, "renamed").stdout == calltrie(*words, binary).stdout != ""
    assert "another build" in calltrie(*words, sampled("lines")[0], status=1).stderr


def test_each_process_has_its_own_address(sampled, tmp_path):
    binary, _ = sampled("probes")
    calltrie("sample", "-F", "2000", "--burst=32", "sh", "-c", f"{binary} 40000 & {binary} 40000; wait")
    script = calltrie("export", "--format=perfscript").stdout
    lines = script.splitlines()
    mappings = sorted({line for line in lines if line.endswith(str(binary))})
    assert len({line.split()[2] for line in mappings}) == 2
    (tmp_path / "repeated").write_text(script)
    # As perf prints it: each mapping once, and then the samples of both processes in turn.
    (tmp_path / "once").write_text("\n".join(mappings + [line for line in lines if "PERF_RECORD" not in line]))
    assert both(binary, "--ps=once")[0] == assert_same(binary, "--ps=repeated") != both(binary, "--ps=once")[1]

    def branch_count(*flags):
        counts = calltrie("profgen", "--binary", binary, "calltrie.data", "--skip-symbolization", "-o", "-", *flags)
        return sum(map(int, re.findall(r"->\w+:(\d+)", counts.stdout)))

    parts = [branch_count("--pid", line.split()[1].split("/")[0]) for line in mappings]
    assert min(parts) > 0 and sum(parts) == branch_count()


def test_recording_is_read_like_its_text(sampled, tmp_path):
    binary, script = sampled("probes")
    # Its stacks are right even in a prologue, so no sample is left out. That is so for text without stacks too.
    (tmp_path / "bare").write_text("\n".join(line for line in script.read_text().splitlines() if line[:1] != "\t"))
    ours = calltrie("profgen", "--binary", binary, "--perfdata", f"{script}.data", PLAIN, "--format=text", "-o", "-")
    assert ours.stdout == both(binary, "--ps=bare")[0] != ""


def test_inputs_merge(sampled, tmp_path):
    binary, script = sampled("probes")
    (tmp_path / "twice").write_text(script.read_text() * 2)
    merged = calltrie("profgen", "--binary", binary, "--ps", script, "--ps", script, "--format=text", "-o", "-").stdout
    assert merged == assert_same(binary, "--ps=twice")
