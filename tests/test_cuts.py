"""An input that is cut off anywhere gives a part of the whole result, or an error that names it."""
import os
import re
from collections import Counter, defaultdict
from pathlib import Path

import pytest

from fuzz import seeds
from fuzz.seeds import PROFGEN
from harness import SANITIZED, calltrie

CUTS = int(os.environ.get("CALLTRIE_CUTS", 7 if SANITIZED else 20))  # of each input; a large number tries every one


def is_nameless(name):
    return bool(re.fullmatch(r"<[0-9a-f]+>|#?\d+|.*\[\+[0-9a-f]+\]|\[unknown\]", name))


def agree(names, whole_names):
    """A cut may cost a function its name, but must not give it another."""
    return len(names) == len(whole_names) and all(
        name == whole or is_nameless(name) for name, whole in zip(names, whole_names))


def events_by_task(text):
    tasks = defaultdict(list)
    for way, task, name, time in re.findall(r"(?m)^\[\d+\] (==>|<==) (\d+)/\d+: ip \((.*)\), time \((.*)\)", text):
        tasks[task].append((way, time, name))
    return tasks


def check_events(part, whole):
    whole = events_by_task(whole)
    assert whole
    for task, events in events_by_task(part).items():
        assert [event[:2] for event in events] == [event[:2] for event in whole[task][:len(events)]]
        assert agree([event[2] for event in events], [event[2] for event in whole[task][:len(events)]])


def stacks_in(text):
    return [(stack.split(";"), int(weight)) for stack, weight in re.findall(r"(?m)^(.*) (\d+)$", text)]


def check_stacks(part, whole):
    """A stack may also lack its outer callers."""
    part, whole = stacks_in(part), stacks_in(whole)
    assert whole and sum(weight for _, weight in part) <= sum(weight for _, weight in whole)
    for stack, weight in part:
        assert weight <= sum(own for other, own in whole if agree(stack, other[-len(stack):])), stack


def counts_in(text):
    """Of a profile or of ranges, by the lines that each stands under."""
    counts, above = Counter(), []
    for line in text.splitlines():
        depth = len(line) - len(line.lstrip())
        above = [(own, name) for own, name in above if own < depth]
        place = tuple(name for _, name in above)
        if counted := re.fullmatch(r" *([\d.]+|[0-9a-f>-]+): ?(\d+)( .*)?", line):
            counts[place, counted[1]] = int(counted[2])
        above.append((depth, re.sub(r"(:\d+)+$", "", line.strip())))
    return +counts


def check_counts(part, whole):
    assert counts_in(whole) and counts_in(part) <= counts_in(whole)


def check_lines(part, whole):
    assert set(part.splitlines()) <= {*whole.splitlines(), "[]"}


def check_outcome(part, whole):
    assert part == whole


FOLDED = "export -k --format=folded"
PLAIN = "--csspgo-preinliner=0 --gen-cs-nested-profile=0 --trim-cold-profile=0 --csprof-merge-cold-context=0"
CHECKS = {
    "own_format": ("replay --flat input", check_events),
    "own_summary": (f"{FOLDED} input", check_stacks),
    "xray_log": ("replay --flat -k input", check_events),
    "uftrace_folder": ("replay --flat --no-sched input", check_events),
    "perf_data": (f"{FOLDED} input", check_stacks),
    "sample_text": (f"{FOLDED} input", check_stacks),
    "pprof": (f"{FOLDED} input", check_stacks),
    "elf_symbols": (f"{FOLDED} --symfs . perf.data", check_stacks),
    "symbol_lists": (f"{FOLDED} --symfs . perf.data", check_stacks),
    "instrumentation_map": ("extract -s input", check_lines),
    "profgen_script": (f"{PROFGEN} program --ps input --skip-symbolization --ignore-stack-samples", check_counts),
    "profgen_recording": (f"{PROFGEN} program input --skip-symbolization", check_counts),
    "profgen_counts": (f"{PROFGEN} program --up input {PLAIN}", check_counts),
    "profgen_profile": (f"{PROFGEN} program --llvm-sample-profile input {PLAIN}", check_counts),
    "profgen_binary": (f"{PROFGEN} input --up counts", check_outcome),
    "profgen_package": (f"{PROFGEN} program --dwp input --up counts --use-dwarf-correlation", check_outcome),
}


def ends_within_a_line(content):
    """Nothing tells such a text from one whose last line was saved without its end."""
    return not re.search(b"[\0-\x08]", content) and not content.endswith(b"\n")


@pytest.mark.parametrize("name", CHECKS)
def test_cut_input(name):
    target, (command, check) = seeds.TARGETS[name](), CHECKS[name]

    def attempt(path, content, expected):
        path.write_bytes(content)
        done = calltrie(*command.split(), status=None, timeout=20)
        print(path, len(content), done.stderr)
        if done.returncode:
            # Where nothing is left that could be used, profgen names the program.
            assert done.returncode == 1 and re.search("(?m)^calltrie: .*(input|program)", done.stderr)
            assert "cut off" in done.stderr or not content.startswith(b"\x7fELF") or len(content) < 64
        elif ends_within_a_line(content):
            if b"\n" in content:
                attempt(path, content[:content.rindex(b"\n") + 1], expected)
        else:
            check(done.stdout, expected)

    for seed in target.seeds:
        target.lay_out(seed)
        expected = calltrie(*command.split()).stdout
        check(expected, expected)
        for path in map(Path, target.files):
            whole = path.read_bytes()
            for size in *range(0, len(whole), len(whole) // CUTS + 1), *range(64, len(whole))[:1]:
                attempt(path, whole[:size], expected)
            path.write_bytes(whole)
