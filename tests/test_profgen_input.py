"""profgen on samples that are odd, damaged or written by hand."""
import random
import re

import pytest

from branching import PROBES, record_script, symbols_of
from harness import PROGRAMS, calltrie, failure, run

FLAT = ("--csspgo-preinliner=0", "--gen-cs-nested-profile=0", "--csprof-merge-cold-context=0")


@pytest.fixture(scope="module")
def binary(build):
    return build("profiled.c", "-O2", "-g", "-no-pie", PROBES, compiler="clang")


@pytest.fixture(scope="module")
def script(binary, tmp_path_factory):
    return record_script(binary, tmp_path_factory.mktemp("sampled") / "script", "30000")


def profile_of(binary, *flags, **options):
    return calltrie("profgen", "--binary", binary, "--format=text", "-o", "-", *flags, **options)


def test_text_as_people_save_it(binary, script, tmp_path):
    for flag, text in (("--ps", script.read_text()),
                       ("--up", profile_of(binary, "--ps", script, "--skip-symbolization").stdout),
                       ("--llvm-sample-profile", profile_of(binary, "--ps", script, *FLAT).stdout)):
        (tmp_path / "usual").write_text(text)
        (tmp_path / "other").write_bytes(b"\xef\xbb\xbf" + text.replace("\n", " \r\n").rstrip().encode())
        assert profile_of(binary, flag, "other").stdout == profile_of(binary, flag, "usual").stdout != ""
        (tmp_path / "wide").write_text(text, encoding="utf-16")
        assert "UTF-8" in failure("profgen", "--binary", binary, flag, "wide", "-o", "out")
    assert profile_of(binary, "--ps=-", input=script.read_text()).stdout == profile_of(binary, "--ps", script).stdout


def test_any_number_of_jobs_gives_the_same(binary, script, tmp_path):
    text = script.read_text()
    text *= 1 + (2 << 20) // len(text)
    # A line longer than a worker's share, a bad one, and a last one with no end.
    (tmp_path / "long").write_text(text + "#" * 700000 + "\n 0x1/0x2/ 0x3/\n" + text.rstrip())
    (tmp_path / "twice").write_text(text * 2)
    results = [profile_of(binary, "--ps=long", f"--jobs={jobs}") for jobs in (1, 2, 4)]
    results.append(profile_of(binary, "--ps=-", input=(tmp_path / "long").read_text()))
    assert {done.stdout for done in results} == {profile_of(binary, "--ps=twice").stdout}
    bad_line = text.count("\n") + 2
    assert all(f":{bad_line}: this line cannot be read in full; 1 such" in done.stderr for done in results)


def test_flag_syntax(binary, script, tmp_path):
    (tmp_path / "flags").write_text(f"-perfscript {script}\r\n-csspgo-preinliner=1 --csspgo-preinliner=false\n")
    assert profile_of(binary, "@flags").stdout == profile_of(binary, "--ps", script, "--csspgo-preinliner=0").stdout
    for flag, message in (("--compress-recursion=-2", "--compress-recursion"), ("--format=xml", "extbinary"),
                          ("--outptu=x", "not an option"), ("--show-disassembly-only", "not supported"),
                          ("--profile-summary-cutoff-hot=1000000", "less than"), ("--format=binary", "probes")):
        assert message in failure("profgen", "--binary", binary, "--ps", script, "-o", "out", flag)
    assert not (tmp_path / "out").exists()


def test_inputs_that_do_not_mix(binary, script):
    words = ["profgen", "--binary", binary, "-o"]
    calltrie(*words, "contexts", "--ps", script, "--skip-symbolization")
    calltrie(*words, "plain", "--ps", script, "--skip-symbolization", "--ignore-stack-samples")
    assert "plain:1: counts with and without" in failure(*words, "out", "--up=contexts", "--up=plain")
    assert "does not go with samples" in failure(*words, "out", "--up=plain", "--ps", script)


def test_failure_keeps_the_earlier_profile(binary, script, build, tmp_path):
    (tmp_path / "out").write_text("earlier")
    (tmp_path / "empty").write_text("no samples here\n")
    (tmp_path / "elsewhere").write_text(" 10 0x10/0x20/P/-/-/0\n")
    for path, source, message in ((binary, "empty", "no branch samples"), (binary, "absent", "No such file"),
                                  (binary, "elsewhere", "no sample is in its code"),
                                  (script, script, "not an ELF file"),
                                  (build("profiled.c", "-O2"), script, "compile it with -g")):
        assert message in failure("profgen", "--binary", path, "--ps", source, "-o", "out")
    assert (tmp_path / "out").read_text() == "earlier"
    assert "is an input" in failure("profgen", "--binary", binary, "--ps", "empty", "-o", "empty")


def test_odd_samples_are_counted_and_named(build, tmp_path):
    binary = build("branches.c", "-O2", "-g", "-no-pie", PROGRAMS / "branches.S")
    at = symbols_of(binary)

    def sample(stack, *branches):
        frames = "".join(f"\t{at.get(frame, frame):x}\n" for frame in stack)
        return frames + "".join(f" 0x{at.get(a, a):x}/0x{at.get(b, b):x}/P/-/-/0 " for a, b in branches) + "\n\n"

    loop = ("inner_branch", "inner_start")
    (tmp_path / "script").write_text("".join([
        sample(["inner_start"], loop, loop),
        sample(["leaf_return"], ("direct_call", "counted_leaf")),
        sample(["spin"], loop) * 2,
        sample(["inner_start", "inner_branch"], loop),
        sample(["inner_start"], loop, ("direct_jump", "after_direct_jump")),
        sample(["inner_start"], loop, ("direct_jump", 0x10)),
        sample(["inner_start"], ("leaf_return", "inner_start")),
        "\t401000\n"]))
    done = profile_of(binary, "--ps=script", "--skip-symbolization", "--show-detailed-warning")
    for warning in (r"\(3/8\) of samples were taken in a prologue", r"\(1/8\) of samples have their stack cut",
                    r"\(1/3\) of ranges run backward", r"\(1/3\) of ranges have one end outside",
                    r"\(1/8\) of branches return to where", "no mmap event", "cut off in the middle",
                    f"2 at 0x{at['spin']:x}"):
        assert len(re.findall(warning, done.stderr)) == 1, done.stderr
    assert re.findall(r"^ +\w+-\w+:(\d+)", done.stdout, re.M) == ["1"]


@pytest.mark.parametrize("seed", range(3))
def test_shuffled_samples_agree(binary, script, tmp_path, seed):
    """Stacks that do not fit their branches, branches that are missing, and code outside the binary."""
    chance = random.Random(seed)
    mappings, samples = [], []
    for block in script.read_text().split("\n\n")[:-1]:
        lines = block.split("\n")
        mappings += [line for line in lines if line.startswith("PERF")]
        samples.append(([line for line in lines if line.startswith("\t")], lines[-1].split()))
    text = "\n".join(mappings) + "\n"
    for stack, branches in chance.sample(samples, 300):
        callers = chance.choice([stack, chance.choice(samples)[0]])[1:]
        stack = stack[:1] + [frame for frame in callers if chance.random() < 0.9]
        branches = [branch for branch in branches if chance.random() < 0.95]
        text += "\n".join(stack) + "\n " + "  ".join(branches) + "\n\n"
    (tmp_path / "script").write_text(text)
    for flags in ["--skip-symbolization"], []:
        assert profile_of(binary, "--ps=script", *flags).stdout == run(
            "llvm-profgen-19", f"--binary={binary}", "--ps=script", "--format=text", "-o", "-", *flags).stdout


def test_damaged_files_never_crash(binary, script, tmp_path):
    chance = random.Random(1)
    calltrie("profgen", "--binary", binary, "--ps", script, *FLAT, "-o", "extbinary")
    calltrie("profgen", "--binary", binary, "--ps", script, "--format=text", "-o", "text")
    calltrie("profgen", "--binary", binary, "--ps", script, "--skip-symbolization", "-o", "counts")
    (tmp_path / "script").write_text(script.read_text()[:30000])
    cases = [(tmp_path / name, 0, None, ["--binary", binary, flag]) for name, flag in (
        ("extbinary", "--llvm-sample-profile"), ("text", "--llvm-sample-profile"), ("counts", "--up"),
        ("script", "--ps"))]
    for offset, size in re.findall(r"\.(?:debug_\w+|pseudo_probe\w*|symtab) +\w+ +\w+ (\w+) (\w+)",
                                   run("readelf", "-SW", binary).stdout):
        cases.append((binary, int(offset, 16), int(size, 16), ["--up=counts", "--binary"]))
    statuses = set()
    for path, start, size, flags in cases:
        for _ in range(12):
            data = bytearray(path.read_bytes())
            for _ in range(chance.randint(1, 6)):
                at = start + chance.randrange(size or len(data))
                data[at] = chance.choice([0, 0x80, 0xff, chance.randrange(256)])
            is_cut = not size and chance.random() < 0.5
            (tmp_path / "damaged").write_bytes(data[:chance.randrange(len(data))] if is_cut else data)
            statuses.add(calltrie("profgen", *flags, "damaged", "-o", "out", status=None, timeout=20).returncode)
    assert statuses == {0, 1}
